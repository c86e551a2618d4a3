"""Skipping whole tiles: order the clusters in space, and compare the boxes around their blocks."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterable

import numpy as np

from ..backend.protocol import Array, areas
from ..compiling import compiled
from ..threads import map_threads, n_threads, spans
from .bounds import Sketch

BLOCK = 32  # clusters in a box
MAX_BLOCKS = 1 << 14  # larger fleets get larger blocks, which keeps the host's work linear
WINDOW = 48  # blocks of rows that meet all columns in turn, and so stay in the cache
SPLIT_POINTS = 1 << 14  # that a thread splits at once
SAMPLED_WINDOWS = 100

type Window = tuple[int, int, int, int]  # blocks of rows from and to, and of columns from and to


def block_size(n_clusters: int) -> int:
    """Return the number of clusters in a box."""
    return BLOCK << (max(n_clusters - 1, 0) // (BLOCK * MAX_BLOCKS)).bit_length()


def spatial_order(sketch: Sketch, leaders: Array, height: float, size: int | None = None) -> Array:
    """Order clusters as a kd-tree with leaves of `size` does, splitting what screens best."""
    order, reach = np.arange(len(leaders), dtype=np.int32), sketch.reach(height)
    leaf = size or block_size(len(leaders))
    if sketch.points.shape[1] == 0:
        return order
    points = sketch.points.take(leaders, axis=0)
    # The gap in each coordinate that excludes a pair by itself.
    enough = np.where(np.arange(points.shape[1]) < sketch.n_means, reach, math.sqrt(reach))

    def split(job: tuple[Array, int]) -> int:
        """Split nodes of one length at once, and return the length of their first parts."""
        starts, length = job
        places = starts[:, None] + np.arange(length, dtype=np.int32)
        nodes = order[places]
        sample = points.take(nodes[:, :: length // 64 + 1], axis=0).transpose(0, 2, 1).copy()
        sample.sort()
        trim = sample.shape[2] // 8  # a few outliers make no coordinate worth splitting
        axes = ((sample[..., -1 - trim] - sample[..., trim]) / (enough + 1e-150)).argmax(axis=1)
        half = leaf * (math.ceil(length / leaf) // 2)
        order[places] = np.take_along_axis(
            nodes, points[nodes, axes[:, None]].argpartition(half), 1
        )
        return half

    # Each thread copies its points, and the copies must stay a small part of the fleet.
    n_workers = min(len(order) // (8 * SPLIT_POINTS) + 1, n_threads())
    level = {len(order): [np.zeros(1, np.int32)]}  # the nodes' starts, by their length
    while jobs := [
        (starts, length)
        for length, parts in level.items()
        if length > leaf
        for starts in _in_batches(np.concatenate(parts), SPLIT_POINTS // length)
    ]:
        level = collections.defaultdict(list)
        halves = map_threads(split, jobs, n_workers)
        for (starts, length), half in zip(jobs, halves):
            level[half].append(starts)
            level[length - half].append(starts + half)
    return order


def _in_batches(starts: Array, count: int) -> list[Array]:
    return [starts[first:stop] for first, stop in spans(0, len(starts), count)]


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

    def bands(self) -> list[list[Window]]:
        """Cover the upper triangle of blocks with windows, in lists that share their rows."""
        n_blocks = self._low.shape[1]
        return [
            [(top, bottom, left, right) for left, right in spans(top, n_blocks, 16 * WINDOW)]
            for top, bottom in spans(0, n_blocks, WINDOW)
        ]

    def rectangles(self, windows: Iterable[Window], height: float, max_area: int) -> Array:
        """Return the parts of some windows that may hold pairs within `height`."""
        return np.concatenate([self._in_window(window, height, max_area) for window in windows])

    def _in_window(self, window: Window, height: float, max_area: int) -> Array:
        runs = np.empty((WINDOW * (window[3] - window[2]), 4), np.int32)
        plan = np.array([*window, max(max_area // self.size**2, 1)])
        boxes = self._low, self._high, self._sketch.n_means
        count = _runs(*boxes, self._sketch.reach(height), plan, np.empty(WINDOW), runs)
        return np.minimum(runs[:count] * self.size, self._n_clusters)

    def unscreened(self, height: float) -> float:
        """Return roughly the share of all pairs that lie in rectangles at `height`."""
        windows = [window for band in self.bands() for window in band]
        drawn = np.random.default_rng(0).permutation(len(windows))[:SAMPLED_WINDOWS]
        n_pairs = sum(int(areas(self._in_window(windows[k], height, 1 << 40)).sum()) for k in drawn)
        return min(n_pairs * len(windows) / len(drawn) / (self._n_clusters**2 / 2), 1)
