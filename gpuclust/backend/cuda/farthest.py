"""Launching kernels/farthest.cu."""

from __future__ import annotations

import math

import numpy as np

from ..protocol import Array, Formula, Series, areas
from ..turns import give_turn
from . import reduce
from .blocks import count_blocks, launch_blocks
from .device import WARP, Device
from .placement import kernel_weights
from .tile import choose_variant, is_self_contained

THREADS = 128
THREAD_SIDE = 2  # clusters come in all sizes, so larger blocks would hold too much padding
WARP_COST = 3  # of a pair that a warp reads from global memory, in pairs of a block
WARP_PAIRS = 2048  # a warp with more would keep the whole launch waiting


def farthest(
    device: Device, formula: Formula, rows: Series, columns: Series, rectangles: Array, limit: float
) -> Array:
    """Return each rectangle's largest distance, or a lower bound of it above `limit`."""
    n_steps, dtype = rows.values.shape[1], formula.weights.dtype
    if not is_self_contained(formula, n_steps):
        return reduce.farthest(device, formula, rows, columns, rectangles)
    variant = choose_variant(formula, n_steps, THREAD_SIDE)
    max_pairs = device.launch_steps(dtype) // formula.worst_work(n_steps)
    common = *rows, *columns, *kernel_weights(device, formula)
    n_pairs, largest = areas(rectangles), np.empty(len(rectangles), dtype)
    padded = count_blocks(rectangles, variant) * math.prod(variant.block)
    is_small = (WARP_COST * n_pairs < padded) & (n_pairs <= WARP_PAIRS)

    if len(chosen := np.flatnonzero(~is_small)):
        found = device.zeros(len(chosen), dtype)
        large = rectangles.take(chosen, axis=0)
        launch_blocks(
            device, "farthest", "farthest_by_blocks", variant, max_pairs, large, *common, found
        )
        largest[chosen] = device.download(found)
    if len(chosen := np.flatnonzero(is_small)):
        found = device.empty(len(chosen), dtype)
        small = device.upload(rectangles.take(chosen, axis=0))
        name = f"farthest_by_warps<{variant.amount}, {n_steps}>"
        cost = WARP_COST * max(int(n_pairs[chosen].mean()), WARP)
        for start, stop in device.portions(len(chosen), WARP, max_pairs // cost):
            grid = (-(-(stop - start) * WARP // THREADS),)
            portion = np.int32(start), np.int32(stop)
            arguments = *common, small, *portion, dtype.type(limit), found
            device.launch("farthest", name, grid, (THREADS,), *arguments)
            give_turn()
        largest[chosen] = device.download(found)
    return largest
