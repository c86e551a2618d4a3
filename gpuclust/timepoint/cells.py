"""Predictors as levels, and rows as cells: one for each combination of levels that occurs."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..backend.protocol import Array, Backend
from ..fleet.export.options import some
from ..fleet.steps import DAY, SHORT_WEEKDAYS, clock_name

MAX_BINS = 256
MAX_LEVELS = 5000


class Predictor(NamedTuple):
    """Unordered `levels`; or, if it is numeric, the upper edges of all its bins but the last."""

    name: str
    levels: list[Any]
    is_numeric: bool = False
    is_calendar: bool = False

    @property
    def n_levels(self) -> int:
        """How many codes it has."""
        return len(self.levels) + self.is_numeric

    def codes(self, column: pd.Series) -> Array:
        """Encode a column."""
        if column.hasnans:
            at = column.index[int(column.isna().argmax())]
            raise ValueError(
                f"predictor '{self.name}' is missing at {at}. Fill it, or make 'unknown' a level"
            )
        if self.is_numeric:
            if column.dtype.kind not in "iuf":
                raise ValueError(f"predictor '{self.name}' must be numeric, as it was in the fit")
            return np.searchsorted(self.levels, column.to_numpy(np.float64))
        found = column.astype("category").cat
        known = pd.Index(self.levels, dtype=object).get_indexer(
            pd.Index(_plain(found.categories), dtype=object)
        )
        if ((codes := known[found.codes]) < 0).any():
            raise ValueError(
                f"predictor '{self.name}' has the level '{column.iloc[int(codes.argmin())]}', "
                f"which is not among those of the fit: {some(self.levels)}"
            )
        return codes


def _plain(levels: pd.Index) -> list[Any]:
    """Keep the levels that JSON has, and write the others as text."""
    return [
        level if isinstance(level, str | int | float) else str(level) for level in levels.tolist()
    ]


def clock_names(step: int) -> list[str]:
    """Return the levels of the time of day."""
    return [clock_name(s) for s in range(0, DAY, step)]


def _is_calendars(name: Any, levels: list[Any]) -> bool:
    """Recognise a column of `calendar_predictors`, whose levels can be written as spans."""
    if name == "time":
        return len(levels) > 0 and levels == clock_names(DAY // len(levels))
    return (name, levels) == ("weekday", SHORT_WEEKDAYS) or (name, levels[:1]) == (
        "specialty",
        ["none"],
    )


def describe_column(name: Any, column: pd.Series) -> Predictor:
    """Numbers get ordered splits. Anything else is unordered, a category of integers too."""
    if column.dtype.kind not in "iuf":
        levels = _plain(column.astype("category").cat.categories)
        if len(levels) > MAX_LEVELS:
            raise ValueError(f"predictor '{name}' has {len(levels):,} levels, over {MAX_LEVELS:,}")
        return Predictor(str(name), levels, is_calendar=_is_calendars(name, levels))
    values = column.dropna().to_numpy(np.float64)
    if np.isinf(values).any():
        raise ValueError(f"predictor '{name}' has an infinite value")
    distinct = np.unique(values)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > MAX_BINS:
        quantiles = np.quantile(values, np.arange(1, MAX_BINS) / MAX_BINS, method="lower")
        below = np.intersect1d(below, np.searchsorted(distinct, quantiles))
    return Predictor(str(name), ((distinct[below] + distinct[below + 1]) / 2).tolist(), True)


def lined_up(frame: Any, times: Any) -> pd.DataFrame:
    """Return the predictors' rows for `times`: by stamp, or by position if they have no stamps."""
    frame, times = pd.DataFrame(frame), pd.Index(times)
    if frame.shape[1] == 0 or not frame.columns.is_unique:
        raise ValueError("predictors= needs at least one column, and each name only once")
    if frame.index.equals(times):
        return frame
    if not isinstance(frame.index, pd.DatetimeIndex):
        if len(frame) != len(times):
            raise ValueError(f"predictors= has {len(frame):,} rows for {len(times):,} times")
        return frame
    if not frame.index.is_unique:
        stamp = frame.index[frame.index.duplicated()][0]
        raise ValueError(f"predictors= repeats {stamp}, so it needs the very index of the times")
    if ((rows := frame.index.get_indexer(times)) < 0).any():
        raise ValueError(f"predictors= has no row for {times[int(rows.argmin())]}")
    return frame.iloc[rows]


class Cells(NamedTuple):
    """`codes` has a row for each predictor and a column for each cell. Both arrays are int32."""

    predictors: list[Predictor]
    codes: Array
    of_row: Array


def find_cells(predictors: list[Predictor], codes: list[Array]) -> Cells:
    """Number the cells in order of appearance."""
    keys, size = np.zeros(len(codes[0]), np.int64), 1
    for predictor, own in zip(predictors, codes):
        if size * predictor.n_levels > 2**62:
            keys, size = pd.factorize(keys)[0], len(keys)
        keys, size = keys * predictor.n_levels + own, size * predictor.n_levels
    of_row, distinct = pd.factorize(keys)
    examples = np.empty(len(distinct), np.intp)
    examples[of_row] = np.arange(len(keys))
    return Cells(
        predictors, np.array([own[examples] for own in codes], np.int32), of_row.astype(np.int32)
    )


def cell_moments(
    readings: Array, cells: Array, n_cells: int, backend: Backend
) -> tuple[Array, Array]:
    """Return each row's origin, and its count, sum and sum of squares in each cell, from there.

    Measured from one of the readings, a constant series is exactly zero and no digits are lost.
    """
    origins = readings[:, 0].astype(np.float64)
    for row in np.flatnonzero(np.isnan(origins)):
        origins[row] = readings[row, np.isnan(readings[row]).argmin()]
    origins[~np.isfinite(origins)] = 0
    moments = np.empty((len(readings), n_cells, 3))
    backend.cell_sums(readings, origins, cells, moments)
    return origins, moments
