"""Launching kernels/warp.cu.

A thread aligns a whole pair, so a card is busy only with tens of thousands of pairs at once, and
with long series those take minutes. Such a wave of pairs is therefore spread over many launches,
each of which advances all of its tables by a few strips.
"""

from __future__ import annotations

import numpy as np

from ...threads import spans
from ..protocol import DeviceArray, Formula, Kind, Series, areas, sides
from ..turns import give_turn
from .device import Device
from .modules import c_type
from .placement import Tiles, kernel_weights

THREADS = 128
MAX_BLOCKS = 16  # for each multiprocessor: as many as it can hold


def warp_variant(formula: Formula, n_steps: int, longest: int) -> tuple[str, int]:
    """Return the kernel for columns of `n_steps`, and its strip: even ones, as tall as fit."""
    real, size = c_type(formula.weights.dtype), formula.weights.itemsize
    band = formula.reach(longest)
    if formula.kind == Kind.GAK:
        rule, tallest = f"Gak<{real}>", 48 // size
    else:  # a strip taller than the band would lie mostly outside it
        rule = f"Dtw<{real}, {str(band < longest).lower()}>"
        tallest = min(192 // size, max(band, 8)) if band < longest else 192 // size
    strip = -(-n_steps // -(-n_steps // tallest))
    return f"warped<{rule}, {strip}>", strip


def _row_by_row(tiles: Tiles) -> Tiles:
    """Turn condensed tiles into rows right of the diagonal, so that every thread gets a pair."""
    heights = sides(tiles.rectangles)[0]
    owners = np.repeat(np.arange(len(heights)), heights)
    rows = tiles.take(owners)
    top, bottom, left, right = rows.rectangles.T
    top += np.arange(len(owners)) - (np.cumsum(heights) - heights)[owners]
    bottom[:] = top + 1
    np.maximum(left, bottom, out=left)
    return rows.take(left < right)


def _count_blocks(device: Device, n_pairs: int, block_bytes: int) -> int:
    """Return the size of the grid, when each block needs `block_bytes` for its tables' lines."""
    wanted = min(-(-n_pairs // THREADS), MAX_BLOCKS * device.multiprocessors)
    busy = min(device.busy_pairs // THREADS, wanted)
    n_blocks = device.buffer_bytes // 4 // block_bytes
    if n_blocks < busy:  # long series: the card would idle, so take more of its memory
        n_blocks = max(n_blocks, min(device.free_bytes() // 4 // block_bytes, busy))
    if n_blocks >= wanted:
        return wanted
    if n_blocks > device.multiprocessors:  # all would wait for those with one block more
        return n_blocks - n_blocks % device.multiprocessors
    return max(n_blocks, 1)


def fill_warped(
    device: Device, formula: Formula, rows: Series, columns: Series, tiles: Tiles, out: DeviceArray
) -> None:
    """Write the DTW or GAK distances of tiles, none of them empty, into `out`."""
    if tiles.condensed:
        tiles = _row_by_row(tiles)
    if len(tiles.origins) == 0:
        return
    dtype = formula.weights.dtype
    row_steps = rows.values.shape[1]
    column_steps = columns.values.shape[1]
    longest = max(row_steps, column_steps)
    name, strip = warp_variant(formula, column_steps, longest)
    band = formula.reach(longest)
    ends = np.cumsum(areas(tiles.rectangles))
    n_pairs = int(ends[-1])

    ring = 1 << (2 * band + strip).bit_length()  # a band's part of a line, and its corner
    line_cells = min(ring, row_steps) if strip < column_steps else 1
    line_words = line_cells * (2 if formula.kind == Kind.GAK else 1)
    n_blocks = _count_blocks(device, n_pairs, THREADS * line_words * dtype.itemsize)
    n_threads = n_blocks * THREADS

    # A thread is no faster on a half-empty card, so its share never exceeds that on a busy one.
    thread_steps = device.launch_steps(dtype) // max(n_threads, device.busy_pairs)
    work = formula.work(longest)
    n_strips = -(-column_steps // strip)
    waves = spans(0, n_pairs, n_threads * max(thread_steps // work, 1))
    stages = spans(0, column_steps, strip * max(n_strips * thread_steps // work, 1))

    arguments = (
        *rows,
        *columns,
        *tiles.arguments(device),
        device.upload(ends),
        *map(np.int32, (len(ends), row_steps, column_steps, band)),
        *kernel_weights(device, formula),
        device.empty(n_threads * line_words, dtype),
        np.int32(ring - 1),
        out,
    )
    for first, stop in waves:
        grid = (min(-(-(stop - first) // THREADS), n_blocks),)
        for top, bottom in stages:
            portion = np.int64(first), np.int64(stop), np.int32(top), np.int32(bottom)
            device.launch("warp", name, grid, (THREADS,), *arguments, *portion)
            give_turn((first + (stop - first) * bottom / column_steps) / n_pairs)
