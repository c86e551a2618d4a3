"""Cutting a series into windows short enough for its trend not to matter."""

from __future__ import annotations

import itertools
import numbers
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..backend.protocol import Array
from ..fleet.steps import DAY
from .calendar import wall_seconds

N_LAGS = 14


class Thresholds(NamedTuple):
    """A window trends if |t| and the trend's share of the variance pass the first two, or the
    share passes the third. A length passes if at most `allowed` of its windows trend."""

    abs_t: float = 3.1
    share: float = 0.02
    large_share: float = 0.10
    allowed: float = 0.2


class Trend(NamedTuple):
    """One window's test."""

    years: float
    window: int
    abs_t: float
    trend_share: float
    trends: bool


class Series(NamedTuple):
    """The rows that have demand, in time order."""

    wall: Array
    demand: Array
    cells: Array

    def between(self, start: int, stop: int) -> Series:
        """Return the rows of a window."""
        rows = slice(*np.searchsorted(self.wall, [start, stop]))
        return Series(*(column[rows] for column in self))

    def daily_means(self) -> tuple[Array, Array]:
        """Return the days that have rows, and their means."""
        days = self.wall // DAY
        starts = np.flatnonzero(np.diff(days, prepend=days[:1] - 1))
        return days[starts], np.add.reduceat(self.demand, starts) / np.diff(
            starts, append=len(days)
        )


def trend_t(means: Array) -> float:
    """Return |t| of the time term in the augmented Dickey-Fuller regression."""
    if len(means) < 4 * N_LAGS or np.ptp(means) == 0:
        return 0.0
    means = (means - means.mean()) / means.std()
    changes = np.lib.stride_tricks.sliding_window_view(np.diff(means), N_LAGS + 1)
    terms = np.column_stack(
        [np.linspace(-1, 1, len(changes)), np.ones(len(changes)), means[N_LAGS:-1], changes[:, :-1]]
    )
    inverse = np.linalg.pinv(terms.T @ terms, hermitian=True)
    weights = inverse @ (terms.T @ changes[:, -1])
    residuals = changes[:, -1] - terms @ weights
    variance = residuals @ residuals / (len(terms) - terms.shape[1]) * inverse[0, 0]
    return float(abs(weights[0]) / np.sqrt(variance)) if variance > 1e-20 else 0.0


def trend_share(part: Series) -> float:
    """Return the share of the variance that a straight line explains beyond the cells' means."""
    if len(part.wall) == 0:
        return 0.0
    counts, demand = np.maximum(np.bincount(part.cells), 1), part.demand - part.demand[0]
    time = (part.wall - part.wall[0]).astype(np.float64)
    time -= (np.bincount(part.cells, time) / counts)[part.cells]
    scale = (time @ time) * len(demand) * demand.var()
    return float((demand @ time) ** 2 / scale) if scale > 0 else 0.0


def _edges(wall: Array, months: int) -> tuple[Array, int]:
    """Return edges every `months` from the first day to past the end, and the full windows."""
    first = np.datetime64(int(wall[0] // DAY), "D")
    month, count = (
        first.astype("datetime64[M]"),
        int((wall[-1] - wall[0]) // (28 * DAY * months)) + 3,
    )
    days = (month + months * np.arange(count)).astype("datetime64[D]") + (first - month)
    edges = days.astype(np.int64) * DAY
    edges = edges[: np.searchsorted(edges, wall[-1], "right") + 1]
    return edges, len(edges) - 1 - int(wall[-1] < edges[-1] - DAY)


def _test(series: Series, edges: Array, years: float, limits: Thresholds) -> list[Trend]:
    trends = []
    for window, (start, stop) in enumerate(itertools.pairwise(edges)):
        part = series.between(start, stop)
        abs_t, share = trend_t(part.daily_means()[1]) if len(part.wall) else 0.0, trend_share(part)
        is_trend = (abs_t > limits.abs_t and share > limits.share) or share > limits.large_share
        trends.append(Trend(years, window, abs_t, share, is_trend))
    return trends


def _passes(trends: list[Trend], limits: Thresholds) -> bool:
    return sum(trend.trends for trend in trends) <= limits.allowed * len(trends) + 1e-9


def _regular(wall: Array, months: int) -> Array:
    """A leftover of under half a window joins the last one."""
    edges, n_full = _edges(wall, months)
    if n_full < 2:
        return edges[[0, -1]]
    is_scrap = 2 * (wall[-1] - edges[-2]) < edges[-1] - edges[-2]
    return np.delete(edges, -2) if is_scrap else edges


class Windows(NamedTuple):
    """Edges in wall-clock seconds, the tests behind them, and whether those found no trend."""

    edges: Array
    years: float | None
    trends: list[Trend]
    trend_free: bool | None


def _automatic(series: Series, limits: Thresholds) -> Windows:
    trends, best = [], 0
    while (cut := _edges(series.wall, 12 * (best + 1)))[1] >= 2:
        trends += (tested := _test(series, cut[0][: cut[1] + 1], best + 1, limits))
        if not _passes(tested, limits):
            break
        best += 1
    years = max(best, 1) if trends else None
    return Windows(
        _regular(series.wall, 12 * max(best, 1)), years, trends, best > 0 if trends else None
    )


def choose_windows(series: Series, window: Any, limits: Thresholds, zone: Any) -> Windows:
    """Follow `window=`: "auto", a length in years, the dates between windows, or None for one."""
    whole, years = series.wall[[0, -1]] + [0, 1], None
    if window is None:
        return Windows(whole, None, [], None)
    if isinstance(window, str) and window == "auto":
        return _automatic(series, limits)
    if isinstance(window, numbers.Real) and 1 / 12 <= (years := float(window)) <= 1000:
        edges = _regular(series.wall, round(12 * float(window)))
    elif isinstance(window, list | tuple | np.ndarray | pd.Index):
        cuts = np.unique(wall_seconds(window, zone, "the dates in window="))
        edges = np.concatenate([whole[:1], cuts[(cuts > whole[0]) & (cuts < whole[1])], whole[1:]])
    else:
        raise ValueError(
            f"window= must be 'auto', years (at least a month), dates or None, not {window!r}"
        )
    trends = _test(series, edges, years or np.nan, limits) if len(edges) > 2 else []
    return Windows(edges, years, trends, _passes(trends, limits) if trends else None)
