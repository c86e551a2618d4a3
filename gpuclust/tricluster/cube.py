"""Cubes with labelled axes, from a demand series or a fleet."""

from __future__ import annotations

import calendar
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..backend.protocol import Array
from ..fleet.axis import Axis, read_axis
from ..fleet.quality import by_meter
from ..fleet.readings import as_readings, refuse_cells, refuse_repeated_ids
from ..fleet.resample import MONDAY, WEEK
from ..fleet.screening import find_false_readings, usual_peak_for
from ..fleet.steps import DAY, SHORT_WEEKDAYS, clock_name
from ..memory import host_budget, require
from .scores import AXES, as_cube_values

LISTED = 8  # labels of an axis in a description
CELL_BYTES = 48  # the cube, its scaled and shuffled copies, and the search's counts


@dataclass(frozen=True)
class Cube:
    """Values of shape (instances, attributes, layers), with NaN where there is none.

    `names` say what the axes count, and `labels` name each index. `cycle` is a day in instances,
    and `slope_scale` the default for searching it. `false_readings` counts, by meter, the readings
    that became NaN.
    """

    values: Array
    names: tuple[str, str, str]
    labels: tuple[list[str], list[str], list[str]]
    cycle: int = 0
    slope_scale: float | str = 1.0
    false_readings: dict[Any, int] = field(default_factory=dict)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.array(self.values, dtype, copy=copy)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of `values`."""
        return self.values.shape

    def describe(self, indices: tuple[Array, ...]) -> str:
        """Write a tricluster as "15th 05:00 to 16th 05:30; Jul, Oct; 2015, 2017, 2018"."""
        parts = []
        for axis, (own, labels, name) in enumerate(zip(indices, self.labels, self.names)):
            if axis == 0 and own[-1] - own[0] == len(own) - 1:
                parts.append(f"{labels[own[0]]} to {labels[own[-1]]}")
            elif len(own) > LISTED:
                parts.append(f"{len(own):,} {name}")
            else:
                parts.append(", ".join(labels[k] for k in own))
        return "; ".join(parts)


def as_cube(cube: Any) -> Cube:
    """Label a plain array by its positions."""
    values = as_cube_values(cube)
    if isinstance(cube, Cube):
        return replace(cube, values=values)
    first, second, third = (list(map(str, range(length))) for length in values.shape)
    return Cube(values, AXES, (first, second, third))


def _clocks(axis: Axis, offset: int) -> list[str]:
    seconds = range(offset, DAY, axis.seconds) if axis.seconds < DAY else ()
    return [f" {clock_name(s)}" for s in seconds] or [""]


def _ordinal(day: int) -> str:
    return f"{day}{'th' if day // 10 == 1 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"


def _dated(table: Any, screen: bool) -> tuple[Array, Axis, Any, dict[Any, int]]:
    """Return the true readings in time order, their axis, the ids, and the false ones by meter."""
    fleet = as_readings(table)
    axis, order = read_axis(fleet.steps, fleet.matrix.shape[1])
    readings = fleet.matrix.take(order, axis=1)
    ids = pd.RangeIndex(len(readings)) if fleet.ids is None else fleet.ids
    if np.isinf(readings).any():
        refuse_cells(fleet, np.isinf(fleet.matrix), "Correct it, or leave the cell empty (NaN).")
    false = find_false_readings(readings, usual_peak_for(screen))
    readings[false.rows, false.columns] = np.nan
    counts = false.counts(len(readings))
    return readings, axis, ids, by_meter(ids, counts, counts > 0)


def _gather(readings: Array, places: Array, n_places: int) -> Array:
    """Spread each row over `n_places`. The two passes of a repeated hour are averaged."""
    job, remedy = (
        f"A cube of {len(readings) * n_places:,} cells",
        "Take a shorter span, or longer steps.",
    )
    require(CELL_BYTES * len(readings) * n_places, host_budget(None), job, remedy)
    cells, (_, firsts) = (
        np.full((len(readings), n_places), np.nan),
        np.unique(places, return_index=True),
    )
    cells[:, places[firsts]] = readings[:, firsts]
    for step in np.setdiff1d(np.arange(len(places)), firsts):
        cells[:, places[step]] = (cells[:, places[step]] + readings[:, step]) / 2
    return cells


def demand_cube(demand: pd.Series, *, screen: bool = True) -> Cube:
    """Arrange one series as slot of the month by month by year, by the wall clock.

    Parameters
    ----------
    demand : Series on a DatetimeIndex
        With regular steps that divide a day. Absent dates, such as 30 February, become NaN.
    screen : bool
        Whether false readings, such as 999999 in a home's demand, become NaN too.

    Examples
    --------
    >>> from gpuclust.datasets import load_france
    >>> cube = demand_cube(load_france())
    >>> cube.shape, cube.labels[0][682]
    ((1488, 12, 9), '15th 05:00')
    """
    if not isinstance(demand, pd.Series):
        raise TypeError(f"expected a Series on a DatetimeIndex, not {type(demand).__name__}")
    readings, axis, _, false_readings = _dated(demand.to_frame().T, screen)
    if axis.wall is None or not axis.seconds or DAY % axis.seconds:
        raise ValueError("a demand cube needs dated, regular steps of a day or a part of one")
    stamps, n_daily = pd.DatetimeIndex(axis.wall.astype("datetime64[s]")), DAY // axis.seconds
    years = range(stamps.year.min(), stamps.year.max() + 1)
    slots = (stamps.day.to_numpy() - 1) * n_daily + axis.wall % DAY // axis.seconds
    shape = 31 * n_daily, 12, len(years)
    places = np.ravel_multi_index((slots, stamps.month - 1, stamps.year - years[0]), shape)
    clocks = _clocks(axis, axis.wall[0] % axis.seconds)
    names = [_ordinal(day) + clock for day in range(1, 32) for clock in clocks]
    labels = names, list(calendar.month_abbr)[1:], list(map(str, years))
    values = _gather(readings, places, int(np.prod(shape))).reshape(shape)
    return Cube(values, ("slots", "months", "years"), labels, n_daily, 1.0, false_readings)


def _periods(axis: Axis, by: str | int | None) -> tuple[Array, list[str], str, list[str]]:
    """Return each step's place, the slots' labels, what a period is called, and their labels."""
    if isinstance(by, int | np.integer) and by >= 2:
        periods = [str(k + 1) for k in range(-(-len(axis.names) // by))]
        return np.arange(len(axis.names)), list(map(str, range(by))), "cycles", periods
    if axis.wall is None:
        raise ValueError("the steps have no regular dates. Say how many make a layer, as in by=96")
    by = by or ("year" if axis.seconds == 0 else "day" if axis.seconds < DAY else "week")
    if by == "year" and axis.seconds == 0:
        year, month = (axis.calendar[field].to_numpy() for field in ("year", "month"))
        years = list(map(str, range(year[0], year[-1] + 1)))
        return 12 * (year - year[0]) + month - 1, list(calendar.month_abbr)[1:], "years", years
    length = {"day": DAY, "week": WEEK}.get(str(by), 0)
    if not 0 < axis.seconds < length or DAY % axis.seconds:
        raise ValueError(
            f"by= must be 'day', 'week' or a number of steps that suits these, not {by!r}"
        )
    start = axis.wall.min() - (axis.wall.min() - MONDAY) % length
    days = SHORT_WEEKDAYS if by == "week" else [""]
    slots = [
        (day + clock).strip()
        for day in days
        for clock in _clocks(axis, axis.wall[0] % axis.seconds)
    ]
    dates = np.arange(start, axis.wall.max() + 1, length).astype("datetime64[s]")
    return (
        (axis.wall - start) // axis.seconds,
        slots,
        f"{by}s",
        np.datetime_as_string(dates, "D").tolist(),
    )


def fleet_cube(fleet: Any, by: str | int | None = None, *, screen: bool = True) -> Cube:
    """Arrange a fleet as slot by meter by day or week. Its scores do not depend on the unit.

    A meter's day or week that never varies is made NaN, since flat curves agree perfectly.

    Parameters
    ----------
    fleet : DataFrame or array of shape (meters, steps)
    by : "day", "week" or a number of steps, optional
        One layer. By default a day for shorter steps, a week for days and a year for months.
    screen : bool
        Whether false readings, such as 999999 in a home, become NaN.

    Examples
    --------
    >>> from gpuclust.datasets import make_fleet
    >>> fleet_cube(make_fleet(100, 48 * 14, step="30min"), by="week").shape
    (336, 100, 2)
    """
    readings, axis, ids, false_readings = _dated(fleet, screen)
    refuse_repeated_ids(ids)
    places, slots, name, periods = _periods(axis, by)
    cells = _gather(readings, places, len(slots) * len(periods)).reshape(
        len(readings), len(periods), len(slots)
    )
    cells[np.fmin.reduce(cells, axis=2) == np.fmax.reduce(cells, axis=2)] = np.nan
    meters = list(map(str, ids))
    cycle = DAY // axis.seconds if by == "week" else 0
    names, labels = ("slots", "meters", name), (slots, meters, periods)
    return Cube(cells.transpose(2, 0, 1), names, labels, cycle, "auto", false_readings)
