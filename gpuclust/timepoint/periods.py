"""Fitting one series, and the tables that follow from the fit."""

from __future__ import annotations

import functools
import numbers
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..backend import Choice
from ..backend.protocol import Array, Backend
from ..cluster.stability import cross_table, rand_index_of
from ..executor import Client, open_executor
from ..fleet.steps import DAY
from .calendar import Calendar, find_step, own_days, wall_seconds
from .cells import Cells, cell_moments, describe_column, find_cells, lined_up
from .consensus import consensus_tree, departures, explained
from .demand import demand_values
from .rules import listing, name_of, rule
from .tree import RegressionTree, fit_tree
from .windows import Series, Thresholds, Trend, Windows, choose_windows


@dataclass(frozen=True)
class Labelling:
    """What turns times into levels: a calendar, or else the caller's own predictors."""

    calendar: Calendar | None
    cells: Cells
    zone: Any

    def codes(self, times: Any, frame: Any) -> list[Array]:
        """Return each predictor's level at some times."""
        if self.calendar is not None:
            if frame is not None:
                raise ValueError("this model was fitted on the calendar, and takes no predictors=")
            return self.calendar.codes(wall_seconds(times, self.zone))
        if frame is None:
            raise ValueError("this model was fitted with predictors=, so it needs them here too")
        frame = lined_up(frame, times).rename(columns=str)
        if lacking := [p.name for p in self.cells.predictors if p.name not in frame]:
            raise ValueError(f"predictors= lacks the column '{lacking[0]}'")
        return [p.codes(frame[p.name]) for p in self.cells.predictors]


def make_labelling(
    times: Any, frame: Any, country: str | None, calendar: Any, month: bool, timezone: str | None
) -> tuple[Labelling, Array]:
    """Return the cells of some times, and those times by the wall clock."""
    zone = timezone or getattr(times, "tz", None)
    try:
        wall, made = wall_seconds(times, zone), None
    except KeyError:
        raise ValueError(f"timezone= must be a name such as 'Europe/Paris', not {zone!r}") from None
    if frame is None:
        made = Calendar(find_step(wall), country, own_days(calendar), bool(month))
        predictors, codes = made.predictors, made.codes(wall)
    elif country is not None or calendar is not None or month:
        raise ValueError(
            "predictors= replaces the calendar, so country=, calendar= and month= would be "
            "ignored. Add your columns to those of gpuclust.calendar_predictors instead"
        )
    else:
        columns = list(lined_up(frame, times).items())
        predictors = [describe_column(*column) for column in columns]
        codes = [predictor.codes(column) for predictor, (_, column) in zip(predictors, columns)]
    return Labelling(made, find_cells(predictors, codes), zone), wall


def check_cp(cp: Any) -> float:
    """Check a `cp=` argument."""
    if not isinstance(cp, numbers.Real) or not 0 <= float(cp) <= 1:
        raise ValueError(f"cp must be a number from 0 to 1, not {cp!r}")
    return float(cp)


def _window_name(start: int, last: int) -> str:
    first_day, last_day = (str(np.datetime64(int(wall // DAY), "D")) for wall in (start, last))
    if first_day[5:] == "01-01" and last_day[5:] == "12-31":
        return "-".join(dict.fromkeys([first_day[:4], last_day[:4]]))
    return f"{first_day} to {last_day}"


@dataclass(frozen=True)
class Periods:
    """A fit. `moments` is window by cell, each from its `origins`; `daily` has days and means."""

    labelling: Labelling
    windows: Windows
    names: list[str]
    origins: Array
    moments: Array
    trees: list[RegressionTree]
    consensus: RegressionTree
    daily: tuple[Array, Array]
    false_rows: Array  # the positions of the false readings

    @functools.cached_property
    def cell_labels(self) -> Array:
        """The cluster of each cell."""
        return self.consensus.labels(self.labelling.cells.codes)

    @property
    def note(self) -> str:
        """How the windows came about."""
        years, count = self.windows.years, len(self.trees)
        if count == 1:
            return "One tree was fitted to the whole series, so no windows were compared."
        length = f" of {years:g} year{'s' * (years != 1)}" if years else ""
        verdict = "has no marked trend" if self.windows.trend_free else "still has a marked trend"
        return f"The trees of {count} windows{length} were merged. Within them, demand {verdict}."

    @functools.cached_property
    def clusters(self) -> pd.DataFrame:
        """Each cluster's name, rule, share of the rows and mean demand."""
        cells, tree, (counts, sums, _) = (
            self.labelling.cells,
            self.consensus,
            self.moments.transpose(2, 0, 1),
        )
        n_rows, totals = (
            np.bincount(self.cell_labels, own.sum(axis=0), tree.n_leaves)
            for own in (counts, sums + counts * self.origins[:, None])
        )
        boxes = [tree.boxes[leaf] for leaf in tree.leaves]
        columns: dict[str, Any] = {
            "name": [name_of(box, cells) for box in boxes],
            "rule": [rule(box, cells) for box in boxes],
        }
        columns |= {"share": n_rows / n_rows.sum(), "mean": totals / n_rows}
        return pd.DataFrame(columns).rename_axis("cluster")

    @functools.cached_property
    def window_table(self) -> pd.DataFrame:
        """Each window's rows, mean and leaves, and how well the consensus serves it."""
        rows = []
        for tree, moments in zip(self.trees, self.moments):
            own = tree.labels(self.labelling.cells.codes)
            agreement = rand_index_of(cross_table(self.cell_labels, own, moments[:, 0]))
            r2, shared = explained(own, moments), explained(self.cell_labels, moments)
            rows.append(
                (
                    int(tree.figures[0, 0]),
                    tree.figures[0, 1],
                    tree.n_leaves,
                    r2,
                    r2 - shared,
                    agreement,
                )
            )
        columns = ["rows", "mean", "leaves", "r2", "r2_lost", "agreement"]
        return pd.DataFrame(rows, pd.Index(self.names, name="window"), columns)

    @property
    def trend_table(self) -> pd.DataFrame:
        """The test of every window of every length that was tried."""
        return pd.DataFrame(self.windows.trends, columns=Trend._fields)

    @functools.cached_property
    def exceptions(self) -> pd.DataFrame:
        """Where windows depart from the consensus, in words and in parts."""
        cells, rows = self.labelling.cells, []
        for found in departures(cells, self.moments, self.trees, self.consensus):
            name, when = name_of(found.box, cells), [self.names[k] for k in found.windows]
            words = rule(found.box, cells)
            subject = (
                f"{name[0].upper()}{name[1:]} ({words})" if name else f"The times with {words}"
            )
            s = "s" * name.endswith("daytime")
            change = (
                f"split{s} off from"
                if found.joins is None
                else f"join{s} cluster {found.joins} from"
            )
            text = f"{subject} {change} cluster {found.cluster} in {listing(when)}"
            rows.append(
                (text, words, found.cluster, found.joins, when, float(np.mean(found.shares)))
            )
        columns = ["text", "rule", "cluster", "joins", "windows", "share"]
        return pd.DataFrame(rows, columns=columns).astype({"joins": "Int64"})


def _sum_windows(backend: Backend, parts: list[Series], n_cells: int) -> list[tuple[Array, Array]]:
    return [cell_moments(part.demand[None], part.cells, n_cells, backend) for part in parts]


def fit_periods(
    demand: pd.Series,
    predictors: Any = None,
    *,
    cp: float = 0.02,
    window: Any = "auto",
    thresholds: tuple[float, ...] = Thresholds(),
    backend: Choice = None,
    client: Client = None,
    screen: bool = True,
    **calendar: Any,
) -> Periods:
    """Fit a tree to each window, and merge them. `calendar` is as for `make_labelling`."""
    cp = check_cp(cp)
    values, false_rows = demand_values(demand, screen)
    labelling, wall = make_labelling(demand.index, predictors, **calendar)
    cells, rows = labelling.cells, np.flatnonzero(values == values)
    rows = rows[np.argsort(wall[rows], kind="stable")]
    series = Series(wall[rows], values[rows], cells.of_row[rows])
    windows = choose_windows(series, window, Thresholds(*thresholds), labelling.zone)
    if windows.trend_free is False and isinstance(window, str):
        warnings.warn(
            "demand has a marked trend even within a year; using windows of one year", stacklevel=3
        )
    parts = [
        part
        for edges in zip(windows.edges, windows.edges[1:])
        if len((part := series.between(*edges)).wall)
    ]
    with open_executor(backend, client) as executor:
        (sums,) = executor.map(_sum_windows, [parts], cells.codes.shape[1])
    origins, moments = (np.concatenate(own) for own in zip(*sums))
    trees = [fit_tree(cells, own, origin, cp) for own, origin in zip(moments, origins)]
    names = [_window_name(part.wall[0], part.wall[-1]) for part in parts]
    consensus = consensus_tree(cells, moments, trees)
    return Periods(
        labelling,
        windows,
        names,
        origins,
        moments,
        trees,
        consensus,
        series.daily_means(),
        false_rows,
    )
