"""Filling a distance matrix, through a small buffer if the kernels cannot write to it directly."""

from __future__ import annotations

import numpy as np

from ..backend.protocol import Array, Backend, DeviceArray, Formula, Series, Tile, row_offset
from ..compiling import compiled

BAND_BYTES = 256_000_000  # the largest buffer; a larger one is no faster


def n_pairs(n_meters: int) -> int:
    """Return the length of the condensed matrix."""
    return int(n_meters) * (int(n_meters) - 1) // 2


@compiled
def _unfold(condensed: Array, square: Array) -> None:
    size = len(square)
    for top in range(0, size, 16):  # sixteen rows at a time, so that the mirror image is cheap
        for column in range(top, size):
            for row in range(top, min(top + 16, column)):
                place = (row * (2 * size - row - 3) >> 1) - 1 + column
                square[row, column] = square[column, row] = condensed[place]


def square_form(condensed: Array, n_meters: int) -> Array:
    """Unfold a condensed matrix, without the second that importing SciPy's function takes."""
    square = np.zeros((n_meters, n_meters), condensed.dtype)
    _unfold(condensed, square)
    return square


def fill_matrix(
    backend: Backend,
    formula: Formula,
    rows: Series,
    columns: Series | None,
    out: DeviceArray,
    spare_bytes: int,
) -> None:
    """Fill the flat `out`: condensed if there are no `columns`, else row by row.

    The buffer takes at most `spare_bytes`, or one row if that is more.
    """
    condensed, dtype = columns is None, formula.weights.dtype
    columns = rows if columns is None else columns
    n_rows, width = len(rows.meters) - condensed, len(columns.meters)
    if out.size == 0:
        return
    if backend.holds(out) and out.dtype == dtype:
        backend.distances(formula, rows, columns, Tile(0, n_rows, 0, width, width, condensed), out)
        return

    def first_place(row: int) -> int:
        return row_offset(row, width, condensed) + (row + 1) * condensed

    room = min(max(min(spare_bytes, BAND_BYTES) // dtype.itemsize, width), out.size)
    buffer, top = backend.empty(room, dtype), 0
    while top < n_rows:
        left = (top + 1) * condensed
        bottom = min(top + room // (width - left), n_rows)
        start, stop = first_place(top), first_place(bottom)
        tile = Tile(top, bottom, left, width, width, condensed, start)
        backend.distances(formula, rows, columns, tile, buffer)
        band = buffer[: stop - start]
        out[start:stop] = band if backend.holds(out) else backend.download(band)
        top = bottom
