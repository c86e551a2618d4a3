"""report.html for a time-point fit."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..timepoint.periods import Periods
from ..timepoint.rules import rule
from . import timepoint_figures as figures
from .page import render, svg

MAX_ROWS = 60


def _branch(periods: Periods, node: int, condition: str) -> dict[str, Any]:
    """Return a node as nested lists need it. Its condition is that of the split above it."""
    tree, cells = periods.consensus, periods.labelling.cells
    entry = {"condition": condition, "share": tree.figures[node, 0] / tree.figures[0, 0]}
    if (split := tree.splits[node]) < 0:
        return entry | {"cluster": int(np.argmax(tree.leaves == node)), "children": []}
    children = []
    for child in (node + 1, tree.ends[node + 1]):
        box = [own if k == split else np.ones_like(own) for k, own in enumerate(tree.boxes[child])]
        children.append(_branch(periods, child, rule(box, cells)))
    return entry | {"children": children}


def report_page(periods: Periods, source: dict[str, Any]) -> str:
    """Return the page. `source` says how the series was read."""
    names = [predictor.name for predictor in periods.labelling.cells.predictors]
    week = functools.partial(figures.week_map, periods)
    return render(
        "timepoints.html",
        periods=periods,
        source=source,
        predictors=names,
        clusters=periods.clusters.reset_index().to_dict("records"),
        windows=periods.window_table.reset_index().to_dict("records"),
        exceptions=periods.exceptions.to_dict("records")[:MAX_ROWS],
        trends=periods.trend_table.groupby("years")["trends"]
        .agg(["sum", "count"])
        .to_dict("index"),
        root=_branch(periods, 0, "All times"),
        week=svg(week, "Clusters by time of day and weekday") if "weekday" in names else None,
        cp_curve=svg(functools.partial(figures.cp_curve, periods), "The cp curve"),
        series=svg(functools.partial(figures.windows, periods), "Demand, and the windows"),
    )
