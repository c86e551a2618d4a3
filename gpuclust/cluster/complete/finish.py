"""The last merges, on a matrix of bounds that are made exact only where a merge depends on them.

Clusters are cut into groups, which are shells around their means. Two clusters' distance is exact
once no pair of their groups has an upper bound above it. No pair of groups is computed twice.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...backend.protocol import Array, Edges
from ...compiling import compiled, subroutine
from ...distance.bounds import upper_bounds
from ...distance.space import Space
from ...distance.tiling import Report
from ..tree import roots
from .clusters import Clusters
from .compare import ALL

BATCH = 1 << 26  # matrix entries to visit before Python gets a chance to see Ctrl-C
BINS = 16  # of the histogram that picks out the highest bounds
SAMPLE, SHARE = 2048, 1 / 384  # pairs drawn to find the closest share, which is tightened


class _Matrix(NamedTuple):
    """Bounds on the clusters' distances. A merged cluster lives on in its earlier part's row."""

    lower: Array
    upper: Array
    parents: Array
    nearest: Array
    least: Array  # the lower bound to `nearest` when that was found
    alive: Array  # a list, of which the first `n_alive` count
    bits: Array  # of `lower`: integers order alike, and their minimum vectorises
    masks: Array  # 0 for a living cluster, and else the largest integer, as in the extra last


@subroutine
def _nearest(bits: Array, masks: Array, a: int) -> int:
    """Return the first cluster at the least lower bound from `a`."""
    row, least = bits[a], masks[-1]
    masks[a] = least
    for other in range(len(row)):
        least = min(least, max(row[other], masks[other]))
    b = 0
    while max(row[b], masks[b]) != least:
        b += 1
    masks[a] = 0
    return b


@subroutine
def _merge_rows(bounds: Array, a: int, b: int, alive: Array) -> None:
    own, other = bounds[a], bounds[b]
    for c in alive:
        if other[c] > own[c]:  # writing down a column is the slow part
            own[c] = bounds[c, a] = other[c]


@compiled
def _merge_certain(
    matrix: Any, n_alive: int, waits: Array, chain: Array, merges: Any, batch: int
) -> int:
    """Merge mutual nearest neighbours whose distance is exact. Returns how many merges it made.

    The others' true distances are no lower than their bounds, so they cannot come between. Marks
    in `waits` the clusters whose chains end at a pair that is not exact.
    """
    lower, upper, parents, nearest, least, alive, bits, masks = matrix
    count = depth = work = start = 0
    while n_alive > 1 and start < len(lower) and work < batch:
        if depth == 0:
            if parents[start] != start or waits[start]:
                start += 1
                continue
            chain[0], depth = start, 1
        a = chain[depth - 1]
        b = nearest[a]
        if parents[b] != b or lower[a, b] != least[a]:  # bounds only rise, or else b still holds
            b, work = _nearest(bits, masks, a), work + len(lower)
            nearest[a], least[a] = b, lower[a, b]
        mutual = depth > 1 and chain[depth - 2] == b
        if waits[b] or (mutual and upper[a, b] > lower[a, b]):
            for k in range(depth):
                waits[chain[k]] = True
            depth = 0
        elif not mutual:
            chain[depth], depth = b, depth + 1
        else:
            a, b = min(a, b), max(a, b)
            merges.first[count], merges.second[count], merges.distance[count] = a, b, lower[a, b]
            count, depth, work = count + 1, depth - 2, work + 8 * n_alive
            parents[b], masks[b], kept = a, masks[-1], 0
            for other in alive[:n_alive]:
                alive[kept] = other
                kept += other != b
            n_alive = kept
            _merge_rows(lower, a, b, alive[:n_alive])
            _merge_rows(upper, a, b, alive[:n_alive])
    return count


@compiled
def _inexact_pairs(matrix: Any, n_alive: int, height: float, out: Array) -> int:
    """List the pairs of clusters that may be within `height` and are not exact."""
    lower, upper, alive, count = matrix.lower, matrix.upper, matrix.alive, 0
    for k in range(n_alive):
        a = alive[k]
        for b in alive[k + 1 : n_alive]:
            if lower[a, b] <= height and lower[a, b] < upper[a, b] and count < len(out):
                out[count, 0], out[count, 1], count = a, b, count + 1
    return count


@compiled
def _open_groups(
    matrix: Any,
    pairs: Array,
    bounds: Array,
    groups: Array,
    starts: Array,
    counts: Array,
    out: Array,
) -> int:
    """List pairs of groups to compute for each pair of clusters.

    The highest bounds go first, and twice as many as were computed before, because an early large
    distance rules out most of the rest. A listed pair's bound becomes 0.
    """
    lower, upper, count = matrix.lower, matrix.upper, 0
    for k in range(len(pairs)):
        a, b = pairs[k, 0], pairs[k, 1]
        floor = lower[a, b]
        own, others = groups[starts[a] : starts[a + 1]], groups[starts[b] : starts[b + 1]]
        scale, quota = (BINS - 1) / (np.float64(upper[a, b]) - floor), 2
        for level in range(BINS):
            counts[level] = 0
        for g in own:
            for h in others:
                quota += 2 * (bounds[g, h] == 0)
                if bounds[g, h] > floor:
                    counts[int(min(BINS - 1, (bounds[g, h] - floor) * scale))] += 1
        cut = BINS - 1
        while cut > 0 and quota > counts[cut]:
            quota, cut = quota - counts[cut], cut - 1
        highest = 0.0
        for g in own:
            for h in others:
                if bounds[g, h] > floor and count < len(out):
                    level = int(min(BINS - 1, (bounds[g, h] - floor) * scale))
                    if level > cut or (level == cut and quota > 0):
                        quota -= level == cut
                        out[count, 0], out[count, 1], count = g, h, count + 1
                        bounds[g, h] = bounds[h, g] = 0
                highest = max(highest, bounds[g, h])
        upper[a, b] = upper[b, a] = highest
    return count


class _Groups:
    """The clusters' members, cut into groups, with an upper bound for every two."""

    def __init__(self, space: Space, clusters: Clusters) -> None:
        n_clusters = len(clusters.first)
        size = 16 * -(-space.n_meters // (16 * n_clusters))  # at most twice as many as clusters
        counts = -(-clusters.sizes // size)
        self.firsts = np.cumsum(counts) - counts
        self.owners = np.repeat(np.arange(n_clusters), counts)
        places = np.arange(len(self.owners)) - self.firsts[self.owners]
        starts = clusters.starts[self.owners] + places * size
        starts = np.append(starts, space.n_meters).astype(np.int32)
        self.bounds = upper_bounds(space, clusters.members, starts)
        singles = self.firsts[clusters.sizes == 1]
        self.bounds[np.ix_(singles, singles)] = 0  # their leaders' distance is exact
        self._space, self._rng = space, np.random.default_rng(0)
        self._parts = clusters._replace(starts=starts[:-1], sizes=np.diff(starts))

    def cluster_bounds(self) -> Array:
        """Return an upper bound for every two clusters."""
        by_rows = np.stack([rows.max(axis=0) for rows in np.split(self.bounds, self.firsts[1:])])
        return np.maximum.reduceat(by_rows, self.firsts, axis=1)

    def tighten(self, matrix: _Matrix, n_alive: int) -> None:
        """Raise lower bounds, and lower upper ones, for the closest pairs that are not exact."""
        a, b = matrix.alive[self._rng.integers(n_alive, size=(2, SAMPLE))]
        lower = matrix.lower[a, b]
        inexact = np.sort(lower[(lower < matrix.upper[a, b]) & (a != b)])
        # A fixed share of the pairs pays for the scan that finds them.
        rank = int(SAMPLE * min(SHARE + 2 / n_alive, 1))
        height = float(inexact[rank]) if rank < len(inexact) else np.inf
        pairs, wanted = np.empty((2, int(4 * SHARE * len(self.owners) ** 2) + 1024, 2), np.int32)
        pairs = pairs[: _inexact_pairs(matrix, n_alive, height, pairs)]
        owners = roots(matrix.parents)[self.owners]
        groups = np.argsort(owners, kind="stable")
        starts = np.searchsorted(owners[groups], np.arange(len(matrix.parents) + 1))
        counts = np.empty(BINS, np.int64)
        count = _open_groups(matrix, pairs, self.bounds, groups, starts, counts, wanted)
        first, second = np.ascontiguousarray(wanted[:count].T)
        rectangles = self._parts.rectangles(first, second, ALL)
        floors = matrix.lower[owners[first], owners[second]]
        found = self._space.farthest(self._parts.listing, self._parts.listing, rectangles, floors)
        for pair in ((owners[first], owners[second]), (owners[second], owners[first])):
            np.maximum.at(matrix.lower, pair, found)


def dense_merges(space: Space, clusters: Clusters, report: Report) -> Iterator[Edges]:
    """Yield all remaining merges, by first members, in batches. The clusters are in order.

    If they are single meters, their matrix is most of the work, and `report` follows it.
    """
    n_alive = size = len(clusters.first)
    groups = _Groups(space, clusters) if size < space.n_meters else None
    upper = groups.cluster_bounds() if groups else None
    lower = space.square(space.listing(clusters.leaders), report=None if groups else report)
    parents, nearest, alive, chain = np.tile(np.arange(size), (4, 1))
    least = np.full(size, -1, space.dtype)
    bits = lower.view(f"i{lower.itemsize}")
    masks = np.zeros(size + 1, bits.dtype)
    masks[-1] = np.iinfo(bits.dtype).max
    upper = lower if upper is None else upper
    matrix = _Matrix(lower, upper, parents, nearest, least, alive, bits, masks)
    merges = Edges.empty(size, space.dtype)
    while n_alive > 1:
        waits = np.zeros(size, bool)
        count = _merge_certain(matrix, n_alive, waits, chain, merges, BATCH)
        first, second, heights = merges.take(slice(count))
        n_alive -= count
        yield Edges(clusters.first[first], clusters.first[second], heights.copy())
        if groups and n_alive > 1:
            groups.tighten(matrix, n_alive)
