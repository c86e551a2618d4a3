"""Launching kernels/tile.cu and, for many ranks, kernels/select.cu before it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..protocol import DeviceArray, Formula, Kind, Series, Tile, sides
from .modules import Tiles, c_type, kernel
from .warp import fill_warped

SIDE = 16  # threads along each side of a tile block
SELECT_THREADS = 256
SELECT_SHARED_BYTES = 32 * 1024
MAX_SHARED_BYTES = 48 * 1024
MAX_GRID = 65_535  # blocks along y and z
SORTING_BLOCKS = 512  # that may each have room in global memory
NETWORK_BYTES = 512  # of ranks that a thread can keep in registers


class Variant(NamedTuple):
    """The template arguments of tile.cuh's Pairs."""

    amount: str
    n_steps: int
    rows: int  # that a thread owns
    columns: int
    stage: int

    def __str__(self) -> str:
        return ", ".join(map(str, self))


def selects_first(formula: Formula, n_steps: int) -> bool:
    """Say whether there are too many ranks for the tile kernel to select them itself."""
    if formula.kind == Kind.THRESHOLD:
        return len(formula.weights) < n_steps
    return formula.weights.nbytes > NETWORK_BYTES


def choose_variant(formula: Formula, n_steps: int, small: bool = False) -> Variant:
    """Give a thread as many pairs as its registers hold, or one if the tiles are `small`."""
    r, size = len(formula.weights), formula.weights.itemsize
    real, block, state = c_type(formula.weights.dtype), 4, 4
    if formula.kind == Kind.RANKED and not selects_first(formula, n_steps):
        block = min(max(4, 1 << int(math.log2(1.5 * r))), 128 // size)
        amount, state = f"Network<{real}, {r}, {block}>", r + 2
    elif formula.kind == Kind.THRESHOLD:
        amount = f"Excess<{real}, {str(selects_first(formula, n_steps)).lower()}>"
    else:
        amount = f"{('Euclidean', 'Correlation', 'Summed')[formula.kind]}<{real}>"
    for rows, columns in ((4, 4), (4, 2), (2, 2), (2, 1), (1, 1)):
        registers = (rows * columns * state + (columns + 1) * block) * size // 4
        if registers <= 140 and not small:
            break
    stage = -(-n_steps // block) * block
    longest = MAX_SHARED_BYTES // (2 * SIDE * (rows + columns) * size) - 16 // size
    if stage > longest:
        stage = min(1 << int(math.log2(longest)), 256 // size)
    return Variant(amount, n_steps, rows, columns, stage)


def _select(
    xp: Any, formula: Formula, rows: Series, columns: Series, tiles: Tiles, weights: Any, out: Any
) -> None:
    r, dtype = len(formula.weights), formula.weights.dtype
    template = f"{c_type(dtype)}, {rows.values.shape[1]}"
    height, width = (int(side.max()) for side in sides(tiles.rectangles))
    grid, per_launch, extra = (min(width, 256), min(height, 64)), MAX_GRID, []
    if formula.kind == Kind.THRESHOLD:
        launch = kernel(xp, "select", f"rth_largest<{template}>")
    else:
        size, room = 1 << (r - 1).bit_length(), 1
        if size * dtype.itemsize > SELECT_SHARED_BYTES:
            grid = min(width, 32), min(height, SORTING_BLOCKS // 32)
            per_launch = min(SORTING_BLOCKS // math.prod(grid), len(tiles.origins))
            room = math.prod(grid) * per_launch * size
        launch = kernel(xp, "select", f"ranked_sum<{template}, {size}>")
        extra = [weights, xp.empty(room, dtype)]
    readings = rows.values, rows.meters, columns.values, columns.meters
    for start in range(0, len(tiles.origins), per_launch):
        some = tiles.take(slice(start, start + per_launch))
        arguments = *readings, *some.arguments(xp), np.int32(r), *extra, out
        launch((*grid, len(some.origins)), (SELECT_THREADS,), arguments)


def fill_tiles(
    xp: Any, formula: Formula, rows: Series, columns: Series, tiles: Tiles, out: DeviceArray
) -> None:
    """Write the distances of at most `MAX_GRID` tiles, none of them empty, into `out`."""
    if formula.kind.warps:
        fill_warped(xp, formula, rows, columns, tiles, out)
        return
    real = formula.weights.dtype.type
    ranks = xp.asarray(formula.weights if len(formula.weights) else np.zeros(1, real))
    weights = ranks, real(formula.amount_weight), real(formula.shape_weight)
    is_small = np.minimum(*sides(tiles.rectangles)) <= SIDE
    for small in map(bool, np.unique(is_small)):
        some = tiles.take(is_small == small)
        variant = choose_variant(formula, rows.values.shape[1], small)
        if selects_first(formula, rows.values.shape[1]):
            _select(xp, formula, rows, columns, some, ranks, out)
        height, width = (int(side.max()) for side in sides(some.rectangles))
        grid = -(-width // (SIDE * variant.columns)), -(-height // (SIDE * variant.rows))
        arguments = *rows, *columns, *some.arguments(xp), *weights, out
        launch = kernel(xp, "tile", f"distances<{variant}>")
        launch((*grid, len(some.origins)), (SIDE, SIDE), arguments)


def distances(
    xp: Any, formula: Formula, rows: Series, columns: Series, tile: Tile, out: DeviceArray
) -> None:
    """Write the distances of a tile into `out`."""
    if tile.column_stop <= tile.column_start:
        return  # CuPy would turn an empty grid into one block
    for top in range(tile.row_start, tile.row_stop, MAX_GRID * SIDE):
        band = top, min(top + MAX_GRID * SIDE, tile.row_stop), tile.column_start, tile.column_stop
        rectangles, origins = np.array([band], np.int32), np.array([tile.origin], np.int64)
        tiles = Tiles(rectangles, origins, tile.width, tile.condensed)
        fill_tiles(xp, formula, rows, columns, tiles, out)
