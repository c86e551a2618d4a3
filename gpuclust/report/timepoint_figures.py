"""Figures of a time-point fit."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..fleet.steps import DAY
from ..timepoint.periods import Periods
from .page import GREY, INK, axes_or_new, colour, fitted, label_y, spaced_ticks

MAX_POINTS = 600


def week_map(model: Any, ax: Axes | None = None) -> Axes:
    """Plot the commonest cluster at each time of day and weekday."""
    periods: Periods = fitted(model)
    cells, ax = periods.labelling.cells, axes_or_new(ax)
    names = [predictor.name for predictor in cells.predictors]
    if "weekday" not in names:
        raise ValueError("the map needs a predictor named 'weekday'")
    days, weekdays = cells.predictors[names.index("weekday")], cells.codes[names.index("weekday")]
    clocks, times = ["all day"], np.zeros_like(weekdays)
    if "time" in names:
        predictor, times = cells.predictors[names.index("time")], cells.codes[names.index("time")]
        clocks = [*map(str, predictor.levels), "more"][: predictor.n_levels]
    counts = np.zeros((days.n_levels, len(clocks), periods.consensus.n_leaves))
    np.add.at(counts, (weekdays, times, periods.cell_labels), np.bincount(cells.of_row))
    for day, row in enumerate(np.where(counts.any(axis=2), counts.argmax(axis=2), -1)):
        starts = np.flatnonzero(np.diff(row, prepend=-2))
        for start, width in zip(starts, np.diff(starts, append=len(row))):
            if row[start] >= 0:
                ax.broken_barh(
                    [(float(start), width)],
                    (day - 0.46, 0.92),
                    color=colour(row[start]),
                    linewidth=0,
                )
            if row[start] >= 0 and width >= len(row) / 24:
                ax.text(
                    start + width / 2,
                    day,
                    str(row[start]),
                    color="white",
                    ha="center",
                    va="center",
                    fontsize=8,
                )
    ax.set(xlim=(0, len(clocks)), ylim=(days.n_levels - 0.5, -0.5))
    ax.set_yticks(range(len(days.levels)), [*map(str, days.levels)], parse_math=False)
    spaced_ticks(ax, clocks)
    return ax


def cp_curve(model: Any, ax: Axes | None = None) -> Axes:
    """Plot the unexplained variance against the leaves, for each window and for all."""
    periods: Periods = fitted(model)
    ax = axes_or_new(ax)
    for tree in (*periods.trees, periods.consensus):
        table, is_all = tree.cp_table, tree is periods.consensus
        style: Any = (
            {"color": INK, "marker": "o", "markersize": 3}
            if is_all
            else {"color": GREY, "linewidth": 0.6}
        )
        ax.plot(table["n_splits"] + 1, 100 * table["rel_error"], **style)
    ax.set(xlabel="Clusters", ylim=(0, 105))
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    label_y(ax, "Variance left unexplained, %")
    return ax


def windows(model: Any, ax: Axes | None = None) -> Axes:
    """Plot the daily mean demand, with the edges of the windows."""
    periods: Periods = fitted(model)
    (days, means), ax = periods.daily, axes_or_new(ax)
    width = 1 if len(days) <= MAX_POINTS else 7 * -(-len(days) // (7 * MAX_POINTS))
    groups = np.unique((days - days[0]) // width, return_inverse=True)[1]
    xs, ys = (np.bincount(groups, own) / np.bincount(groups) for own in (days - days[0], means))
    ax.plot(xs, ys, color=colour(1), linewidth=0.9)
    for edge in periods.windows.edges[1:-1]:
        ax.axvline(edge / DAY - days[0], color=GREY, linestyle="--", linewidth=0.7)
    spaced_ticks(ax, np.arange(days[0], days[-1] + 1).astype("datetime64[D]").astype(str).tolist())
    label_y(ax, "Mean demand")
    return ax
