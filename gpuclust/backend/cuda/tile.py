"""Launching kernels/tile.cu and, for many ranks, kernels/select.cu before it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..protocol import DeviceArray, Formula, Kind, Series, Tile
from .modules import kernel

SIDE = 16  # threads along each side of a tile block
SELECT_THREADS = 256
SELECT_SHARED_BYTES = 32 * 1024
MAX_SHARED_BYTES = 48 * 1024
MAX_GRID_ROWS = 65_535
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


def c_type(dtype: np.dtype[Any]) -> str:
    """Name a float type in C++."""
    return "float" if dtype.itemsize == 4 else "double"


def selects_first(formula: Formula) -> bool:
    """Say whether there are too many ranks for the tile kernel to select them itself."""
    return formula.kind == Kind.THRESHOLD or formula.weights.nbytes > NETWORK_BYTES


def choose_variant(formula: Formula, n_steps: int) -> Variant:
    """Give a thread as many pairs as its registers hold, and a stage as many steps as fit."""
    r, size = len(formula.weights), formula.weights.itemsize
    real, block, state = c_type(formula.weights.dtype), 4, 4
    if formula.kind == Kind.RANKED and not selects_first(formula):
        block = min(max(4, 1 << int(math.log2(1.5 * r))), 128 // size)
        amount, state = f"Network<{real}, {r}, {block}>", r + 2
    else:
        amount = f"{('Euclidean', 'Correlation', 'Summed', 'Excess')[formula.kind]}<{real}>"
    for rows, columns in ((4, 4), (4, 2), (2, 2), (2, 1), (1, 1)):
        registers = (rows * columns * state + (columns + 1) * block) * size // 4
        if registers <= 140:
            break
    stage = -(-n_steps // block) * block
    longest = MAX_SHARED_BYTES // (2 * SIDE * (rows + columns) * size) - 16 // size
    if stage > longest:
        stage = min(1 << int(math.log2(longest)), 256 // size)
    return Variant(amount, n_steps, rows, columns, stage)


def _tile_arguments(tile: Tile) -> tuple[Any, ...]:
    return *map(np.int32, tile[:-1]), np.int64(tile.origin)


def _select(
    xp: Any, formula: Formula, rows: Series, columns: Series, tile: Tile, weights: Any, out: Any
) -> None:
    r, dtype = len(formula.weights), formula.weights.dtype
    template = f"{c_type(dtype)}, {rows.values.shape[1]}"
    arguments = (rows.values, columns.values, *_tile_arguments(tile), np.int32(r))
    grid = min(tile.column_stop - tile.column_start, 256), min(tile.row_stop - tile.row_start, 64)
    if formula.kind == Kind.THRESHOLD:
        launch = kernel(xp, "select", f"rth_largest<{template}>")
    else:
        size, room = 1 << (r - 1).bit_length(), 1
        if size * dtype.itemsize > SELECT_SHARED_BYTES:
            grid = min(grid[0], 32), min(grid[1], 16)
            room = math.prod(grid) * size
        launch = kernel(xp, "select", f"ranked_sum<{template}, {size}>")
        arguments += (weights, xp.empty(room, dtype))
    launch(grid, (SELECT_THREADS,), (*arguments, out))


def formula_arguments(xp: Any, formula: Formula) -> tuple[Any, ...]:
    """Return the kernels' rank_weights, amount_weight and shape_weight."""
    real = formula.weights.dtype.type
    weights = formula.weights if len(formula.weights) else np.zeros(1, real)
    return xp.asarray(weights), real(formula.amount_weight), real(formula.shape_weight)


def distances(
    xp: Any, formula: Formula, rows: Series, columns: Series, tile: Tile, out: DeviceArray
) -> None:
    """Write the distances of a tile into `out`."""
    if tile.column_stop <= tile.column_start:
        return  # CuPy would turn an empty grid into one block
    variant = choose_variant(formula, rows.values.shape[1])
    launch, weights = kernel(xp, "tile", f"distances<{variant}>"), formula_arguments(xp, formula)
    height, width = SIDE * variant.rows, SIDE * variant.columns
    for start in range(tile.row_start, tile.row_stop, MAX_GRID_ROWS * height):
        stop = min(start + MAX_GRID_ROWS * height, tile.row_stop)
        band = tile._replace(row_start=start, row_stop=stop)
        if selects_first(formula):
            _select(xp, formula, rows, columns, band, weights[0], out)
        grid = -((tile.column_start - tile.column_stop) // width), -((start - stop) // height)
        launch(grid, (SIDE, SIDE), (*rows, *columns, *_tile_arguments(band), *weights, out))
