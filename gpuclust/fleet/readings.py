"""Turning what a caller passes into a plain matrix, or saying what is wrong with it."""

from __future__ import annotations

import decimal
import numbers
import re
from typing import Any, NamedTuple

import numpy as np

from ..backend import to_host
from ..backend.protocol import Array

ID_HEADER = re.compile(
    r"((meter|series|customer|household|site|lcl)[ _-]?)?id|meter|nmi|mpan", re.I
)
_SHAPE = "a table of numbers with one row per meter and one column per step"


class Readings(NamedTuple):
    """A C-ordered float32 or float64 matrix of meters by steps, and a DataFrame's metadata."""

    matrix: Array
    ids: Any = None
    steps: Any = None
    attrs: Any = None

    def take(self, rows: Array) -> Readings:
        """Return some of the meters. Unnamed ones are named by the rows that they had."""
        return Readings(self.matrix[rows], rows if self.ids is None else self.ids[rows], self.steps)

    def meter(self, row: int) -> str:
        """Name a row in a message."""
        return f"row {row}" if self.ids is None else f"meter '{self.ids[row]}'"

    def step(self, column: int) -> str:
        """Name a column in a message."""
        return f"column {column}" if self.steps is None else f"column '{self.steps[column]}'"

    def cell(self, row: int, column: int) -> str:
        """Name a reading in a message."""
        return f"{self.meter(row)} has {self.matrix[row, column]} in {self.step(column)}"


class _NotNumericError(ValueError, TypeError):
    """scikit-learn expects a TypeError here."""


def _from_objects(cells: Readings) -> Array:
    if cells.matrix.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: expected {_SHAPE}")
    for (row, column), value in np.ndenumerate(cells.matrix):
        is_number = isinstance(value, numbers.Real | decimal.Decimal | np.bool_ | None)
        if not is_number or isinstance(value, np.timedelta64):
            raise _NotNumericError(
                f"{cells.step(column)} is not numeric: {cells.meter(row)} has '{value}'. "
                "The argument must be free of strings and hold only numbers: move ids to the "
                "index, and drop other columns that are not readings."
            )
    return cells.matrix.astype(np.float64)


def _from_frame(frame: Any) -> Readings:
    for name in frame.columns:
        if isinstance(name, str) and ID_HEADER.fullmatch(name):
            raise ValueError(f"column '{name}' holds ids, not readings. Use set_index('{name}').")
    dtypes = set(frame.dtypes)
    if all(dtype.kind in "biuf" for dtype in dtypes):
        dtype: Any = np.float32 if dtypes == {np.dtype(np.float32)} else np.float64
    else:
        frame, dtype = frame.astype(object), object
    return Readings(frame.to_numpy(dtype, na_value=np.nan), frame.index, frame.columns, frame.attrs)


def _from_rows(rows: Any) -> Readings:
    if hasattr(rows, "toarray"):
        raise TypeError("sparse input is not supported. Convert it with toarray().")
    if isinstance(rows, np.ma.MaskedArray):
        return Readings(np.ma.filled(rows.astype(np.float64), np.nan))
    if isinstance(rows, list | tuple):
        lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
        if (row := next((k for k, n in enumerate(lengths) if n != lengths[0]), None)) is not None:
            raise ValueError(
                f"row {row} has {lengths[row]} readings and row 0 has {lengths[0]}: "
                f"expected {_SHAPE}"
            )
    matrix = np.asarray(rows)
    # NumPy turns all of a mixed list into text, which would hide the cell at fault.
    return Readings(np.asarray(rows, object) if matrix.dtype.kind == "U" else matrix)


def as_readings(table: Any) -> Readings:
    """Convert an array, DataFrame, CuPy array or list of rows of any order, stride or dtype."""
    is_frame = hasattr(table, "columns") and hasattr(table, "index")
    readings = _from_frame(table) if is_frame else _from_rows(to_host(table))
    matrix = readings.matrix
    if matrix.ndim != 2:
        raise ValueError(f"expected {_SHAPE}, but got shape {matrix.shape}. Reshape your data.")
    if matrix.shape[1] == 0:
        raise ValueError(
            f"expected {_SHAPE}, but got 0 feature(s) (shape={matrix.shape}) while a minimum of 1 "
            "is required."
        )
    if matrix.dtype.kind not in "biuf":
        matrix = _from_objects(readings)
    dtype = np.float32 if matrix.dtype == np.float32 else np.float64
    return readings._replace(matrix=np.require(matrix, dtype, ("C", "A", "E")))


def refuse_cells(readings: Readings, bad: Array, remedy: str) -> None:
    """Raise if the mask `bad` marks any reading, naming the first."""
    if bad.any():
        n_others = int(bad.any(axis=1).sum()) - 1
        others = f" ({n_others:,} other meters are affected too)" if n_others else ""
        first = readings.cell(*divmod(int(bad.argmax()), bad.shape[1])).replace(" nan ", " NaN ")
        raise ValueError(f"{first}{others}. {remedy}")


def complete_readings(table: Any) -> Readings:
    """Like `as_readings`, for the functions, which refuse NaN and inf."""
    readings = as_readings(table)
    remedy = "Fill or drop such meters; the estimators fill gaps themselves."
    refuse_cells(readings, ~np.isfinite(readings.matrix), remedy)
    return readings


def refuse_repeated_ids(ids: Any) -> None:
    """Raise if a pandas index names a meter twice."""
    if not ids.is_unique:
        repeated = ids[ids.duplicated()]
        raise ValueError(
            f"duplicate meter id '{repeated[0]}' ({len(repeated):,} repeated rows in all). "
            "Give each meter one row: merge, rename or drop the repeats."
        )
