"""Figures that describe each cluster: Tables 5 and 6 of the RDPC paper, and their equivalents.

As in the paper, they are those of the cluster's mean series.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..backend.protocol import Array
from ..distance.metrics import Measure
from ..distance.precision import FLOAT64
from ..distance.prepare import prepare
from ..fleet.axis import Axis
from ..fleet.export.options import some
from ..fleet.steps import SHORT_WEEKDAYS, clock_name
from ..sampling import evenly
from ..threads import spans

TREND = 0.1  # a year that moves by more has a trend
BATCH_READINGS = 1 << 20
MAX_GRAM = 1500  # meters that give the correlations' deviation, if the series are longer still
SLOTS = {"month": "month", "weekday": "weekday", "time": "clock"}


def members(labels: Array) -> dict[int, Array]:
    """Return the rows of each cluster that has any."""
    order, (clusters, counts) = (
        np.argsort(labels, kind="stable"),
        np.unique(labels, return_counts=True),
    )
    return dict(zip(clusters.tolist(), np.split(order, np.cumsum(counts)[:-1])))


def _batches(rows: Array, n_steps: int) -> list[Array]:
    return [rows[a:b] for a, b in spans(0, len(rows), BATCH_READINGS // n_steps)]


def mean_series(matrix: Array, clusters: dict[int, Array]) -> pd.DataFrame:
    """Return a column for each cluster."""
    sums = {
        cluster: sum(
            matrix[part].sum(axis=0, dtype=np.float64) for part in _batches(rows, matrix.shape[1])
        )
        / len(rows)
        for cluster, rows in clusters.items()
    }
    return pd.DataFrame(sums).rename_axis(columns="cluster")


def _correlations(matrix: Array, rows: Array) -> tuple[float, float]:
    """Return the mean and deviation over pairs of members, without visiting the pairs.

    For centred unit vectors z, the correlations sum to |sum(z)|^2 and their squares to |z'z|^2.
    """
    if len(rows) < 2:
        return np.nan, np.nan
    n_steps, metric = matrix.shape[1], Measure("correlation").on(matrix.shape[1])
    is_short = n_steps <= min(len(rows), MAX_GRAM)
    total, gram = np.zeros(n_steps), np.zeros((n_steps * is_short,) * 2)
    for part in _batches(rows, n_steps):
        shapes = prepare(matrix, metric, FLOAT64, part).shapes
        total += shapes.sum(axis=0)
        if is_short:
            gram += shapes.T @ shapes
    count = len(rows)
    mean = centre = (float(total @ total) - count) / (count * (count - 1))
    if not is_short:
        count = min(count, MAX_GRAM)
        shapes = prepare(matrix, metric, FLOAT64, evenly(rows, count)).shapes
        gram = shapes @ shapes.T
        centre = (float(gram.sum()) - count) / (count * (count - 1))
    n_pairs = count * (count - 1) / 2
    variance = max((float(np.vdot(gram, gram)) - count) / 2 / n_pairs - centre**2, 0)
    return mean, np.sqrt(variance * n_pairs / (n_pairs - 1)) if n_pairs > 1 else np.nan


def slot_name(by: str, slot: int) -> str | int:
    """Write a month as its number, a weekday as "Mon", and a time as "07:30"."""
    if by == "time":
        return clock_name(slot) + (f":{slot % 60:02}" if slot % 60 else "")
    return SHORT_WEEKDAYS[slot] if by == "weekday" else slot


def varying_slots(axis: Axis) -> list[str]:
    """Return those of "month", "weekday" and "time" in which the steps differ."""
    calendar = axis.calendar
    return [
        by for by, field in SLOTS.items() if field in calendar and calendar[field].nunique() > 1
    ]


def by_slot(means: pd.DataFrame, axis: Axis, by: str) -> pd.DataFrame:
    """Return each cluster's mean reading by "month", "weekday" or "time"."""
    known = [name for name, field in SLOTS.items() if field in axis.calendar]
    if by not in known:
        raise ValueError(f"by= must be one of {some(['year', *known])} for these steps, not {by!r}")
    table = means.groupby(axis.calendar[SLOTS[by]]).mean().T
    return table.rename(columns=lambda slot: slot_name(by, slot)).rename_axis(columns=by)


def yearly_changes(means: pd.DataFrame, calendar: pd.DataFrame) -> dict[int, pd.Series]:
    """Compare each column's years with the one before, over the dates that both have."""
    if "year" not in calendar:
        return {}
    dates = calendar["month"] * 32
    if "day" in calendar:
        dates += pd.to_datetime(calendar["day"], unit="D").dt.day
    yearly: dict[Any, pd.DataFrame] = {
        year: part.droplevel(0)
        for year, part in means.groupby([calendar["year"], dates]).mean().groupby(level=0)
    }
    changes = {}
    for year in yearly.keys() & {year + 1 for year in yearly}:
        now, before = yearly[year].align(yearly[year - 1], "inner")
        if len(now) >= (28 if "day" in calendar else 1):
            changes[year] = now.sum() / before.sum().where(before.sum() > 0) - 1
    return changes


def by_year(
    matrix: Array, clusters: dict[int, Array], means: pd.DataFrame, axis: Axis
) -> pd.DataFrame:
    """Return a row for each cluster and year. Undated steps count as one year, "all"."""
    calendar, tables = axis.calendar, {}
    correlations = np.array([_correlations(matrix, rows) for rows in clusters.values()])
    changes = yearly_changes(means, calendar)
    for year, part in means.groupby(calendar.get("year", lambda _: "all")):
        table = part.agg(["count", "sum", "max", "min", "mean", "std"]).T
        table = table.rename(columns={"count": "steps", "sum": "total", "std": "sd"})
        table.insert(0, "meters", [len(rows) for rows in clusters.values()])
        for by in varying_slots(axis):
            slots = by_slot(part, axis, by)
            table[f"peak_{by}"], table[f"trough_{by}"] = slots.idxmax(axis=1), slots.idxmin(axis=1)
        if not varying_slots(axis):
            names = np.array(axis.names, object)
            table["peak_step"], table["trough_step"] = names[part.idxmax()], names[part.idxmin()]
        table["correlation_mean"], table["correlation_sd"] = correlations.T
        change = table["change"] = changes.get(year, np.full(len(table), np.nan))  # type: ignore[arg-type]
        table["trend"] = np.select([change > TREND, change < -TREND], ["up", "down"], "")
        tables[year] = table.astype({"steps": int})
    return pd.concat(tables, names=["year"]).swaplevel().sort_index()


def variance_explained(matrix: Array, clusters: dict[int, Array]) -> tuple[float, float]:
    """Return the share of the variance between meters that lies between the clusters.

    First for the readings, and then for the series as centred unit vectors.
    """
    n_steps, metric = matrix.shape[1], Measure("correlation").on(matrix.shape[1])
    sums, squares = np.zeros((2, len(clusters), n_steps)), np.zeros(2)
    origin = matrix.mean(axis=0, dtype=np.float64)
    for place, rows in enumerate(clusters.values()):
        for part in _batches(rows, n_steps):
            shapes = prepare(matrix, metric, FLOAT64, part).shapes
            for form, series in enumerate((matrix[part] - origin, shapes)):
                sums[form, place] += series.sum(axis=0)
                squares[form] += np.vdot(series, series)
    sizes = np.array([len(rows) for rows in clusters.values()])
    base = np.square(sums.sum(axis=1)).sum(axis=1) / sizes.sum()
    between, total = np.square(sums).sum(axis=2) @ (1 / sizes) - base, squares - base
    amount, shape = np.where(total > 1e-12 * squares, between / np.maximum(total, 1e-300), 0)
    return float(amount), float(shape)
