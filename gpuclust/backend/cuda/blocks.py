"""Launching the kernels that walk over rectangles with tile.cuh's each_block."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...threads import spans
from ..protocol import Array, sides
from ..turns import give_turn
from .device import Device
from .tile import SIDE, Variant

GRID_BLOCKS = 96  # for each multiprocessor: enough that the last to finish keep few others waiting


def count_blocks(rectangles: Array, variant: Variant) -> Array:
    """Return how many of the variant's blocks cover each rectangle."""
    down, across = (-(-side // length) for side, length in zip(sides(rectangles), variant.block))
    return np.multiply(down, across, dtype=np.int64)


def launch_blocks(
    device: Device,
    stem: str,
    function: str,
    variant: Variant,
    max_pairs: int,
    rectangles: Array,
    *arguments: Any,
) -> None:
    """Run a kernel on all the rectangles, in launches of about `max_pairs`.

    The kernel takes the five arguments of each_block, and then `arguments`.
    """
    ends = np.cumsum(count_blocks(rectangles, variant))
    walk = device.upload(rectangles), device.upload(ends), np.int32(len(ends))
    height, width = variant.block
    per_launch = max(max_pairs // (height * width), device.multiprocessors)
    for first, stop in spans(0, int(ends[-1]), per_launch):
        grid = (min(stop - first, max(GRID_BLOCKS * device.multiprocessors, 1)),)
        portion = np.int64(first), np.int64(stop)
        name = f"{function}<{variant}>"
        device.launch(stem, name, grid, (SIDE, SIDE), *walk, *portion, *arguments)
        give_turn()
