"""A time-point fit as a file."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from ..archive import write_model_file
from .calendar import Calendar
from .cells import Cells, Predictor
from .periods import Labelling, Periods
from .tree import RegressionTree
from .windows import Trend, Windows

ESTIMATOR = "TimePointClustering"
_TREE_PARTS = "splits", "sides", "figures"


def _zone_text(zone: Any) -> str | int | None:
    """Return a zone's name, or the seconds of a fixed offset."""
    if zone is None or isinstance(zone, str):
        return zone
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    if name is None and zone.utcoffset(None) is None:
        raise ValueError(f"the time zone {zone!r} has no name to save. Fit with timezone=")
    return name or int(zone.utcoffset(None).total_seconds())


def write_periods(periods: Periods, parameters: dict[str, Any], file: BinaryIO) -> None:
    """Write the trees and the sums behind them. `parameters` must be JSON."""
    (calendar, cells), windows = (
        (periods.labelling.calendar, periods.labelling.cells),
        periods.windows,
    )
    trees = [*periods.trees, periods.consensus]
    header = {
        "parameters": parameters,
        "calendar": calendar
        and [calendar.step, calendar.country, list(calendar.days.items()), calendar.by_month],
        "predictors": cells.predictors,
        "zone": _zone_text(periods.labelling.zone),
        "windows": [windows.years, windows.trends, windows.trend_free],
        "names": periods.names,
        "trees": [(len(tree.splits), tree.cp) for tree in trees],
    }
    arrays = {part: np.concatenate([getattr(tree, part) for tree in trees]) for part in _TREE_PARTS}
    arrays |= {"codes": cells.codes, "cells": cells.of_row, "edges": windows.edges}
    arrays |= {"origins": periods.origins, "moments": periods.moments}
    arrays |= {"days": periods.daily[0], "daily_means": periods.daily[1]}
    arrays |= {"false_rows": periods.false_rows}
    write_model_file(file, ESTIMATOR, header, arrays)


def read_periods(header: Any, arrays: Mapping[str, Any]) -> Periods:
    """Rebuild a fit. No compiled code sees its arrays, so using them is check enough."""
    predictors, calendar = [Predictor(*fields) for fields in header["predictors"]], None
    if header["calendar"]:
        step, country, days, by_month = header["calendar"]
        calendar = Calendar(step, country, dict(days), by_month)
    if isinstance(zone := header["zone"], int):
        zone = datetime.timezone(datetime.timedelta(seconds=zone))
    labelling = Labelling(calendar, Cells(predictors, arrays["codes"], arrays["cells"]), zone)
    sizes, cps = zip(*header["trees"])
    parts = [np.split(arrays[part], np.cumsum(sizes)[:-1]) for part in _TREE_PARTS]
    *trees, consensus = (
        RegressionTree(predictors, splits, sides, figures, cp)
        for splits, sides, figures, cp in zip(*parts, cps)
    )
    years, trends, trend_free = header["windows"]
    windows = Windows(arrays["edges"], years, [Trend(*trend) for trend in trends], trend_free)
    sums, daily = (arrays["origins"], arrays["moments"]), (arrays["days"], arrays["daily_means"])
    false_rows = arrays.get("false_rows", np.empty(0, np.intp))
    return Periods(labelling, windows, header["names"], *sums, trees, consensus, daily, false_rows)
