"""Launching kernels/tile.cu and, for many ranks, kernels/select.cu before it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..batches import batches
from ..protocol import DeviceArray, Formula, Kind, Series, Tile, sides
from ..turns import give_turn
from .device import Device
from .modules import c_type
from .placement import Tiles, kernel_weights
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

    @property
    def block(self) -> tuple[int, int]:
        """The rows and columns of pairs that a block of threads computes together."""
        return SIDE * self.rows, SIDE * self.columns


def selects_first(formula: Formula, n_steps: int) -> bool:
    """Say whether there are too many ranks for the tile kernel to select them itself."""
    if formula.kind == Kind.THRESHOLD:
        return len(formula.weights) < n_steps
    return formula.weights.nbytes > NETWORK_BYTES


def is_self_contained(formula: Formula, n_steps: int) -> bool:
    """Say whether one thread can compute a distance in its registers, in a single kernel."""
    return not (formula.kind.warps or selects_first(formula, n_steps))


def choose_variant(formula: Formula, n_steps: int, most: int = 4) -> Variant:
    """Give a thread as many pairs as its registers hold, up to `most` rows and columns."""
    r, size = len(formula.weights), formula.weights.itemsize
    real, block, state = c_type(formula.weights.dtype), 4, 4
    if formula.kind == Kind.RANKED and not selects_first(formula, n_steps):
        block = min(max(4, 1 << int(math.log2(1.5 * r))), 128 // size)
        amount, state = f"Network<{real}, {r}, {block}>", r + 2
    elif formula.kind == Kind.THRESHOLD:
        amount = f"Excess<{real}, {str(selects_first(formula, n_steps)).lower()}>"
    else:
        amount = f"{('Euclidean', 'Correlation', 'Summed')[formula.kind]}<{real}>"
    return _fitted(amount, n_steps, size, block, state, most)


def bound_variant(formula: Formula, n_steps: int) -> Variant:
    """Return the variant that computes RDPC's lower bound."""
    amount = f"LowerBound<{c_type(formula.weights.dtype)}, {len(formula.weights)}, {n_steps}>"
    return _fitted(amount, n_steps, formula.weights.itemsize, block=4, state=4, most=4)


def _fitted(amount: str, n_steps: int, size: int, block: int, state: int, most: int) -> Variant:
    """Fit an amount that takes `block` steps at a time, and keeps `state` floats for a pair."""
    for rows, columns in ((4, 4), (4, 2), (2, 2), (2, 1), (1, 1)):
        registers = (rows * columns * state + (columns + 1) * block) * size // 4
        if registers <= 140 and rows <= most:
            break
    stage = -(-n_steps // block) * block
    longest = MAX_SHARED_BYTES // (2 * SIDE * (rows + columns) * size) - 16 // size
    if stage > longest:
        stage = min(1 << int(math.log2(longest)), 256 // size)
    return Variant(amount, n_steps, rows, columns, stage)


def _select(
    device: Device,
    formula: Formula,
    rows: Series,
    columns: Series,
    tiles: Tiles,
    weights: DeviceArray,
    out: DeviceArray,
) -> None:
    r, dtype = len(formula.weights), formula.weights.dtype
    template = f"{c_type(dtype)}, {rows.values.shape[1]}"
    height, width = (int(side.max()) for side in sides(tiles.rectangles))
    grid, per_launch, extra = (min(width, 256), min(height, 64)), MAX_GRID, []
    if formula.kind == Kind.THRESHOLD:
        name = f"rth_largest<{template}>"
    else:
        size, room = 1 << (r - 1).bit_length(), 1
        if size * dtype.itemsize > SELECT_SHARED_BYTES:
            grid = min(width, 32), min(height, SORTING_BLOCKS // 32)
            per_launch = min(SORTING_BLOCKS // math.prod(grid), len(tiles.origins))
            room = math.prod(grid) * per_launch * size
        name = f"ranked_sum<{template}, {size}>"
        extra = [weights, device.empty(room, dtype)]
    readings = rows.values, rows.meters, columns.values, columns.meters
    for start in range(0, len(tiles.origins), per_launch):
        some = tiles.take(slice(start, start + per_launch))
        arguments = *readings, *some.arguments(device), np.int32(r), *extra, out
        device.launch("select", name, (*grid, len(some.origins)), (SELECT_THREADS,), *arguments)


def _launches(device: Device, formula: Formula, variant: Variant, tiles: Tiles) -> list[Tiles]:
    """Divide tiles among launches that are short, yet give each multiprocessor something to do."""
    block = variant.block
    affordable = device.launch_steps(formula.weights.dtype) // formula.worst_work(variant.n_steps)
    least = device.multiprocessors * math.prod(block)
    if selects_first(formula, variant.n_steps):  # which takes most of the time, a block to a pair
        least = device.busy_pairs
    found = batches(tiles.rectangles, max(affordable, least), block, tiles.condensed)
    return [tiles.batch(owners, rectangles) for owners, rectangles in found]


def fill_tiles(
    device: Device, formula: Formula, rows: Series, columns: Series, tiles: Tiles, out: DeviceArray
) -> None:
    """Write the distances of at most `MAX_GRID` tiles, none of them empty, into `out`."""
    if formula.kind.warps:
        fill_warped(device, formula, rows, columns, tiles, out)
        return
    n_steps, weights = rows.values.shape[1], kernel_weights(device, formula)
    is_small = np.minimum(*sides(tiles.rectangles)) <= SIDE
    for small in map(bool, np.unique(is_small)):
        variant = choose_variant(formula, n_steps, most=1 if small else 4)
        launches = _launches(device, formula, variant, tiles.take(is_small == small))
        for n_done, some in enumerate(launches, start=1):
            if selects_first(formula, n_steps):
                _select(device, formula, rows, columns, some, weights[0], out)
            height, width = (int(side.max()) for side in sides(some.rectangles))
            across = -(-width // (SIDE * variant.columns))
            down = -(-height // (SIDE * variant.rows))
            grid = across, down, len(some.origins)
            arguments = *rows, *columns, *some.arguments(device), *weights, out
            device.launch("tile", f"distances<{variant}>", grid, (SIDE, SIDE), *arguments)
            give_turn(n_done / len(launches))


def distances(
    device: Device, formula: Formula, rows: Series, columns: Series, tile: Tile, out: DeviceArray
) -> None:
    """Write the distances of a tile into `out`."""
    if tile.column_stop <= tile.column_start:
        return  # CuPy would turn an empty grid into one block
    for top in range(tile.row_start, tile.row_stop, MAX_GRID * SIDE):
        band = top, min(top + MAX_GRID * SIDE, tile.row_stop), tile.column_start, tile.column_stop
        rectangles, origins = np.array([band], np.int32), np.array([tile.origin], np.int64)
        tiles = Tiles(rectangles, origins, tile.width, tile.condensed)
        fill_tiles(device, formula, rows, columns, tiles, out)
