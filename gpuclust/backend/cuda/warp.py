"""Launching kernels/warp.cu."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..protocol import DeviceArray, Formula, Kind, Series, areas
from .modules import Tiles, c_type, kernel

THREADS = 128
MAX_BLOCKS = 2048  # enough to fill the largest card twice
LINES_BYTES = 1 << 28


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


def fill_warped(
    xp: Any, formula: Formula, rows: Series, columns: Series, tiles: Tiles, out: DeviceArray
) -> None:
    """Write the DTW or GAK distances of tiles, none of them empty, into `out`."""
    dtype, m, n = formula.weights.dtype, rows.values.shape[1], columns.values.shape[1]
    (name, strip), band = warp_variant(formula, n, max(m, n)), formula.reach(max(m, n))
    ring = 1 << (2 * band + strip).bit_length()  # a band's part of a line, and its corner
    block_words = THREADS * (1 + (formula.kind == Kind.GAK)) * (min(ring, m) if strip < n else 1)
    n_blocks = min(max(LINES_BYTES // (block_words * dtype.itemsize), 1), MAX_BLOCKS)
    across = min(-(-int(areas(tiles.rectangles).mean()) // THREADS), n_blocks)
    grid = across, min(len(tiles.origins), n_blocks // across)
    lines = xp.empty(grid[0] * grid[1] * block_words, dtype)
    terms = xp.asarray(formula.weights if len(formula.weights) else np.zeros(1, dtype))
    sizes = map(np.int32, (len(tiles.origins), m, n, band))
    rule = (
        terms,
        *map(dtype.type, (formula.amount_weight, formula.shape_weight)),
        lines,
        np.int32(ring - 1),
    )
    arguments = *rows, *columns, *tiles.arguments(xp), *sizes, *rule, out
    kernel(xp, "warp", name)(grid, (THREADS,), arguments)
