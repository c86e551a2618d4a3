"""Dividing rectangles of pairs among kernel calls, so that no call takes long."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ..threads import spans
from .protocol import Array, sides

type Rectangle = tuple[int, int, int, int]  # row start and stop, column start and stop


def cut(rectangle: Rectangle, height: int, width: int, condensed: bool) -> list[Rectangle]:
    """Cover a rectangle with smaller ones; if `condensed`, only its pairs with row < column."""
    row_start, row_stop, column_start, column_stop = rectangle
    return [
        (top, bottom, left, right)
        for top, bottom in spans(row_start, row_stop, height)
        for left, right in spans(max(column_start, (top + 1) * condensed), column_stop, width)
    ]


def batches(
    rectangles: Array, max_pairs: int, block: tuple[int, int], condensed: bool = False
) -> Iterator[tuple[slice, Array]]:
    """Yield the work of one kernel call after another.

    Parameters
    ----------
    rectangles : int32 array of shape (count, 4)
        As in `Backend`.
    max_pairs : int
        The most pairs in a call, unless a single block has more.
    block : (rows, columns)
        The pairs that the kernel computes together. A partial block costs as much as a full one.
    condensed : bool
        Whether only the pairs with row < column are wanted.

    Yields
    ------
    owners : slice
        The rectangles that this call works on.
    batch : int32 array of shape (count, 4)
        Those rectangles. One that is too large for a call comes alone, a part at a time.
    """
    block_height, block_width = block
    max_blocks = max(max_pairs // (block_height * block_width), 1)
    heights, widths = sides(rectangles)
    blocks_down = -(-heights // block_height)
    blocks_across = -(-widths // block_width)
    ends = np.cumsum(np.multiply(blocks_down, blocks_across, dtype=np.int64))
    start = 0
    while start < len(rectangles):
        blocks_before = int(ends[start - 1]) if start else 0
        stop = int(np.searchsorted(ends, blocks_before + max_blocks, "right"))
        if stop > start:
            yield slice(start, stop), rectangles[start:stop]
            start = stop
            continue
        # Square parts read the fewest series, but a flat rectangle needs wider ones to fill a call.
        across = max(math.isqrt(max_pairs) // block_width, max_blocks // int(blocks_down[start]))
        across = min(max(across, 1), int(blocks_across[start]))
        height = max_blocks // across * block_height
        for part in cut(rectangles[start].tolist(), height, across * block_width, condensed):
            yield slice(start, start + 1), np.array([part], np.int32)
        start += 1
