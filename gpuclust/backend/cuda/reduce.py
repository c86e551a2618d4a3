"""Launching kernels/reduce.cu on distances that stay in a buffer on the device.

The buffer costs eight bytes of traffic a pair, and lets one reduction serve every metric.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..protocol import Array, DeviceArray, Edges, Formula, Series, areas, sides
from .modules import Tiles, c_type, kernel
from .tile import MAX_GRID, fill_tiles

WARP = 32
WARP_SHARE = 2048  # distances that a warp takes of the largest tile


def _fill_buffer(
    xp: Any, buffer_bytes: int, formula: Formula, rows: Series, columns: Series, rectangles: Array
) -> tuple[DeviceArray, Tiles]:
    """Compute as many of the first rectangles as fit, and at least one."""
    dtype, ends = formula.weights.dtype, np.cumsum(areas(rectangles[:MAX_GRID]))
    count = max(int(np.searchsorted(ends, buffer_bytes // dtype.itemsize, "right")), 1)
    some = rectangles[:count]
    origins = some[:, 1].astype(np.int64) * sides(some)[1] + some[:, 2] - ends[:count]
    # A power of two, so that CuPy's pool can hand the same block out again.
    size = max(min(1 << int(ends[count - 1]).bit_length(), buffer_bytes // dtype.itemsize), ends[0])
    buffer, tiles = xp.empty(int(size), dtype), Tiles(some, origins)
    fill_tiles(xp, formula, rows, columns, tiles, buffer)
    return buffer, tiles


def _reduce(xp: Any, name: str, buffer: DeviceArray, tiles: Tiles, *arguments: Any) -> None:
    grid = len(tiles.origins), min(-(-int(areas(tiles.rectangles).max()) // WARP_SHARE), MAX_GRID)
    launch = kernel(xp, "reduce", f"{name}<{c_type(buffer.dtype)}>")
    launch(grid, (WARP,), (buffer, *tiles.arguments(xp)[:2], *arguments))


def near(
    xp: Any,
    buffer_bytes: int,
    formula: Formula,
    series: Series,
    rectangles: Array,
    height: float,
    capacity: int,
) -> tuple[Edges, int]:
    """See `Backend.near`."""
    buffer, tiles = _fill_buffer(xp, buffer_bytes, formula, series, series, rectangles)
    found = [xp.empty(capacity, dtype) for dtype in (np.int32, np.int32, buffer.dtype)]
    limits = buffer.dtype.type(height), np.int32(capacity)
    while True:
        counter = xp.zeros(1, np.int32)
        _reduce(xp, "near", buffer, tiles, *limits, counter, *found)
        count = int(xp.asnumpy(counter)[0])
        if count <= capacity:
            return Edges(*(xp.asnumpy(column[:count]) for column in found)), len(tiles.origins)
        tiles = tiles.take(slice(max(len(tiles.origins) * capacity // count, 1)))


def farthest(
    xp: Any, buffer_bytes: int, formula: Formula, rows: Series, columns: Series, rectangles: Array
) -> Array:
    """Return each rectangle's largest distance."""
    largest, done = np.empty(len(rectangles), formula.weights.dtype), 0
    while done < len(rectangles):
        buffer, tiles = _fill_buffer(xp, buffer_bytes, formula, rows, columns, rectangles[done:])
        found = xp.zeros(len(tiles.origins), buffer.dtype)
        _reduce(xp, "farthest", buffer, tiles, found)
        largest[done : done + found.size] = xp.asnumpy(found)
        done += found.size
        del buffer  # before the next one is allocated
    return largest
