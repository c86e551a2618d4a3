"""Launching kernels/reduce.cu on distances that stay in a buffer on the device.

The buffer costs eight bytes of traffic a pair, and lets one reduction serve every metric. It is for
those that the faster kernels of near.cu and farthest.cu cannot do.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..protocol import Array, DeviceArray, Formula, Series, areas, sides
from .device import WARP, Device
from .modules import c_type
from .placement import Tiles
from .queue import Queue
from .tile import MAX_GRID, fill_tiles

WARP_SHARE = 2048  # distances that a warp takes of the largest tile


def _fill_buffer(
    device: Device, formula: Formula, rows: Series, columns: Series, rectangles: Array
) -> tuple[DeviceArray, Tiles]:
    """Compute as many of the first rectangles as fit, and at least one."""
    dtype, ends = formula.weights.dtype, np.cumsum(areas(rectangles[:MAX_GRID]))
    room = device.buffer_bytes // dtype.itemsize
    count = max(int(np.searchsorted(ends, room, "right")), 1)
    some = rectangles[:count]
    origins = some[:, 1].astype(np.int64) * sides(some)[1] + some[:, 2] - ends[:count]
    # A power of two, so that CuPy's pool can hand the same block out again.
    size = max(min(1 << int(ends[count - 1]).bit_length(), room), ends[0])
    buffer, tiles = device.empty(int(size), dtype), Tiles(some, origins)
    fill_tiles(device, formula, rows, columns, tiles, buffer)
    return buffer, tiles


def _reduce(device: Device, name: str, buffer: DeviceArray, tiles: Tiles, *arguments: Any) -> None:
    grid = len(tiles.origins), min(-(-int(areas(tiles.rectangles).max()) // WARP_SHARE), MAX_GRID)
    instance = f"{name}<{c_type(buffer.dtype)}>"
    rectangles, origins, *_ = tiles.arguments(device)
    device.launch("reduce", instance, grid, (WARP,), buffer, rectangles, origins, *arguments)


def list_near(
    device: Device, formula: Formula, series: Series, rectangles: Array, height: float, found: Queue
) -> int:
    """Append the pairs within `height` in the first rectangles. Returns how many those were."""
    buffer, tiles = _fill_buffer(device, formula, series, series, rectangles)
    _reduce(device, "near", buffer, tiles, buffer.dtype.type(height), *found.arguments)
    return len(tiles.origins)


def farthest(
    device: Device, formula: Formula, rows: Series, columns: Series, rectangles: Array
) -> Array:
    """Return each rectangle's largest distance."""
    largest, done = np.empty(len(rectangles), formula.weights.dtype), 0
    while done < len(rectangles):
        buffer, tiles = _fill_buffer(device, formula, rows, columns, rectangles[done:])
        found = device.zeros(len(tiles.origins), buffer.dtype)
        _reduce(device, "farthest", buffer, tiles, found)
        device.download(found, largest[done : done + found.size])
        done += found.size
        del buffer  # before the next one is allocated
    return largest
