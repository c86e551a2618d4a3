"""Skipping whole tiles: order the clusters in space, and compare the boxes around their blocks."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ..backend.protocol import Array, areas
from ..compiling import compiled
from ..threads import spans
from .bounds import Sketch

BLOCK = 32  # clusters in a box
MAX_BLOCKS = 1 << 14  # larger fleets get larger blocks, which keeps the host's work linear
WINDOW = 48  # blocks of rows that meet all columns in turn, and so stay in the cache


def block_size(n_clusters: int) -> int:
    """Return the number of clusters in a box."""
    return BLOCK << (max(n_clusters - 1, 0) // (BLOCK * MAX_BLOCKS)).bit_length()


def spatial_order(sketch: Sketch, leaders: Array, height: float) -> Array:
    """Order clusters as a kd-tree does, always splitting the coordinate that screens best."""
    order, size, reach = np.arange(len(leaders)), block_size(len(leaders)), sketch.reach(height)
    if sketch.points.shape[1] == 0:
        return order
    coordinates = np.ascontiguousarray(sketch.points.take(leaders, axis=0).T)
    # The gap in each coordinate that excludes a pair by itself.
    enough = np.where(np.arange(len(coordinates)) < sketch.n_means, reach, math.sqrt(reach))
    nodes = [order]
    while nodes:
        node = nodes.pop()
        if len(node) > size:
            sample = np.sort(coordinates.take(node[:: len(node) // 64 + 1], axis=1))
            trim = sample.shape[1] // 8  # a few outliers make no coordinate worth splitting
            axis = ((sample[:, -1 - trim] - sample[:, trim]) / (enough + 1e-150)).argmax()
            half = size * (math.ceil(len(node) / size) // 2)
            node[:] = node[coordinates[axis].take(node).argpartition(half)]
            nodes += node[:half], node[half:]
    return order


@compiled
def _runs(
    low: Array, high: Array, n_means: int, reach: float, window: Array, bounds: Array, runs: Array
) -> int:
    """List, for each block of columns, the runs of the window's row blocks that are in reach."""
    (top, bottom, left, right, longest), count = window, 0
    for column in range(left, right):
        n_rows = min(bottom, column + 1) - top
        for k in range(n_rows):
            bounds[k] = 0
        for axis in range(len(low)):
            lows, highs = low[axis, top:], high[axis, top:]
            own_low, own_high = low[axis, column], high[axis, column]
            for k in range(n_rows):
                gap = max(lows[k] - own_high, own_low - highs[k], 0.0)
                bounds[k] = max(bounds[k], gap) if axis < n_means else bounds[k] + gap * gap
        length = longest
        for k in range(n_rows):
            if bounds[k] > reach:
                length = longest
                continue
            if length == longest:
                runs[count, 0], runs[count, 2], runs[count, 3] = top + k, column, column + 1
                count, length = count + 1, 0
            runs[count - 1, 1], length = top + k + 1, length + 1
    return count


class Screen:
    """The boxes around blocks of consecutive clusters' leaders."""

    def __init__(self, sketch: Sketch, leaders: Array, size: int | None = None) -> None:
        self._sketch, self._n_clusters = sketch, len(leaders)
        self.size = size or block_size(len(leaders))
        points, starts = sketch.points.take(leaders, axis=0), np.arange(0, len(leaders), self.size)
        low, high = (
            f.reduceat(points, starts).astype(np.float64) for f in (np.minimum, np.maximum)
        )
        self._low = np.ascontiguousarray((low - sketch.error(low)).T)
        self._high = np.ascontiguousarray((high + sketch.error(high)).T)

    def windows(self) -> Iterator[tuple[int, int, int, int]]:
        """Cover the upper triangle of blocks."""
        n_blocks = self._low.shape[1]
        for top, bottom in spans(0, n_blocks, WINDOW):
            for left, right in spans(top, n_blocks, 16 * WINDOW):
                yield top, bottom, left, right

    def rectangles(self, window: tuple[int, int, int, int], height: float, max_area: int) -> Array:
        """Return the parts of a window that may hold pairs within `height`."""
        runs = np.empty((WINDOW * (window[3] - window[2]), 4), np.int32)
        plan = np.array([*window, max(max_area // self.size**2, 1)])
        boxes = self._low, self._high, self._sketch.n_means
        count = _runs(*boxes, self._sketch.reach(height), plan, np.empty(WINDOW), runs)
        return np.minimum(runs[:count] * self.size, self._n_clusters)

    def unscreened(self, height: float) -> float:
        """Return the share of all pairs that lie in rectangles at `height`."""
        found = (self.rectangles(window, height, 1 << 40) for window in self.windows())
        return min(sum(int(areas(part).sum()) for part in found) / (self._n_clusters**2 / 2), 1)
