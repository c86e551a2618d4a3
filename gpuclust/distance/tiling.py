"""Filling a distance matrix, through a small buffer if the kernels cannot write to it directly."""

from __future__ import annotations

from ..backend.protocol import Backend, DeviceArray, Formula, Series, Tile, row_offset

BAND_BYTES = 256_000_000  # the largest buffer; a larger one is no faster


def n_pairs(n_meters: int) -> int:
    """Return the length of the condensed matrix."""
    return int(n_meters) * (int(n_meters) - 1) // 2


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
