"""Cutting pairs into the tiles that kernels take."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..backend.protocol import Array, Backend, DeviceArray, Formula, Series, Tile, row_offset, sides
from ..compiling import compiled
from ..threads import spans

BAND_BYTES = 256_000_000  # the largest buffer; a larger one is no faster
PIECE_WIDTH_STEPS = 1 << 14  # columns times steps that stay in a cache
PIECE_STEPS = 1 << 25  # pairs times steps in a piece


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


def cut_up(rectangles: Array, n_steps: int, batch: int) -> Iterator[tuple[Array, Array]]:
    """Yield small pieces of the rectangles, `batch` at a time, with the index of each one's own."""
    width = 64 * max(PIECE_WIDTH_STEPS // (64 * n_steps), 1)
    height = max(PIECE_STEPS // (width * n_steps), 16)
    heights, widths = sides(rectangles)
    across = -(-widths // width)
    counts = np.multiply(-(-heights // height), across, dtype=np.int64)
    total, firsts = int(counts.sum()), np.cumsum(counts) - counts
    for start, stop in spans(0, total, batch):
        numbers = np.arange(start, stop)
        if total == len(rectangles):
            yield rectangles[start:stop], numbers
            continue
        owners = np.searchsorted(firsts, numbers, "right") - 1
        pieces = rectangles[owners]
        down, along = np.divmod(numbers - firsts[owners], across[owners])
        for side, place, length in ((0, down, height), (2, along, width)):
            pieces[:, side] += place * length
            pieces[:, side + 1] = np.minimum(pieces[:, side + 1], pieces[:, side] + length)
        order = np.argsort(pieces[:, 2])  # a job then loads its columns once for many rows
        yield pieces[order], owners[order]


def job_cuts(costs: Array, job_cost: int) -> Array:
    """Return where to split a list of work so that each part costs about `job_cost`."""
    return np.flatnonzero(np.diff(np.cumsum(costs) // job_cost)) + 1


def fill_matrix(
    backend: Backend,
    formula: Formula,
    rows: Series,
    columns: Series | None,
    out: DeviceArray,
    spare_bytes: int,
) -> None:
    """Fill the flat `out`: condensed if there are no `columns`, else row by row.

    If the kernels cannot write to `out`, they use a buffer of `spare_bytes`, or of one row.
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
