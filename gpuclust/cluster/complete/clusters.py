"""The clusters between two rounds, and their exact distances."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...backend.protocol import Array, Edges, Series, sides
from ...compiling import compiled
from ...distance.bounds import mean_row
from ...distance.space import Space
from ...threads import map_threads, spans
from ..tree import roots

PROBE = 16  # members of each cluster that a first look compares
STAGES = 128, 1 << 30  # the same for the later looks
PIECE_STEPS = 1 << 25  # pairs times steps in one rectangle, at most


class Clusters(NamedTuple):
    """Cluster c is ``members[starts[c] : starts[c] + sizes[c]]``, and its lowest row is `first`.

    Members come in order of falling distance from their mean. The early ones thus tend to give
    the largest distances to another cluster, and the earliest stands for the whole.
    """

    members: Array
    listing: Series  # of the members
    starts: Array
    sizes: Array
    first: Array

    def take(self, chosen: Array) -> Clusters:
        """Return some of the clusters, or all in another order."""
        return Clusters(*self[:2], self.starts[chosen], self.sizes[chosen], self.first[chosen])

    @property
    def leaders(self) -> Array:
        """Each cluster's earliest member."""
        return self.members[self.starts]

    def rectangles(self, first: Array, second: Array, depth: int) -> Array:
        """Pair up to `depth` members of each two clusters. The larger fills the vectors' lanes."""
        rectangles = np.empty((len(first), 4), np.int32)
        _pair_up(self.starts, self.sizes, first, second, depth, rectangles)
        return rectangles

    def exceed(self, edges: Edges, depth: int) -> Array:
        """Return the edges, by index, that a look at `depth` members does not settle."""
        return np.flatnonzero(np.maximum(self.sizes[edges.first], self.sizes[edges.second]) > depth)


@compiled
def _pair_up(
    starts: Array, sizes: Array, first: Array, second: Array, depth: int, out: Array
) -> None:
    for k in range(len(out)):
        a, b = first[k], second[k]
        if sizes[a] > sizes[b]:
            a, b = b, a
        out[k, 0], out[k, 1] = starts[a], starts[a] + min(sizes[a], depth)
        out[k, 2], out[k, 3] = starts[b], starts[b] + min(sizes[b], depth)


@compiled
def _spread(rows: Array, members: Array, starts: Array, mean: Array, squares: Array) -> None:
    """Write each member's squared distance from its cluster's mean."""
    for cluster in range(len(starts) - 1):
        start, stop = starts[cluster], starts[cluster + 1]
        if stop - start > 2:
            mean_row(rows, members[start:stop], mean)
            for k in range(start, stop):
                row, total = rows[members[k]], 0.0
                for step in range(len(mean)):
                    total += (row[step] - mean[step]) ** 2
                squares[k] = total


def _remoteness(space: Space, members: Array, starts: Array) -> Array:
    """Roughly, each member's distance from its cluster's mean. It affects speed only."""
    squares = np.zeros((2, len(members)))

    def measure(span: tuple[int, int]) -> None:
        for rows, out in zip(space.host, squares):
            _spread(rows, members, starts[span[0] : span[1] + 1], np.empty(space.n_steps), out)

    n_clusters = len(starts) - 1
    map_threads(measure, spans(0, n_clusters, (n_clusters << 21) // space.host.values.size))
    amounts = 2 * space.metric.gain * np.sqrt(squares[0] / space.n_steps)
    return amounts + space.metric.shape_weight * squares[1]


def gather_clusters(space: Space, merges: Edges) -> Clusters:
    """Return the clusters that `merges` leave, in the order of their first members."""
    parents = np.arange(space.n_meters, dtype=np.int32)
    parents[merges.second] = merges.first
    owners = roots(parents)
    members = np.argsort(owners).astype(np.int32)
    owners = owners[members]
    starts = np.flatnonzero(np.diff(owners, prepend=-1, append=space.n_meters)).astype(np.int32)
    sizes = np.diff(starts)
    if sizes.max() > 2:
        remoteness = _remoteness(space, members, starts)
        largest = np.repeat(np.maximum.reduceat(remoteness, starts[:-1]), sizes)
        members = members[np.argsort(owners - remoteness / (2 * largest + 1e-300))]
    return Clusters(members, space.listing(members), starts[:-1], sizes, owners[starts[:-1]])


def _piece_side(space: Space) -> int:
    """Return the longest side of a rectangle that is still a short job."""
    return 16 * max(int((PIECE_STEPS / space.n_steps) ** 0.5) // 16, 1)


def farthest_in_pieces(
    space: Space, listing: Series, rectangles: Array, floors: Array, limit: float
) -> Array:
    """`Space.farthest` for rectangles of any size."""
    if len(rectangles) == 0 or np.maximum(*sides(rectangles)).max() <= _piece_side(space):
        return space.farthest(listing, listing, rectangles, floors, limit)
    side, (top, bottom, left, right) = _piece_side(space), rectangles.T.astype(np.int64)
    across = -((left - right) // side)
    counts = -((top - bottom) // side) * across
    owner, firsts = np.repeat(np.arange(len(counts)), counts), np.cumsum(counts) - counts
    down, along = np.divmod(np.arange(len(owner)) - firsts[owner], across[owner])
    top, left = top[owner] + down * side, left[owner] + along * side
    pieces = top, np.minimum(top + side, bottom[owner]), left, np.minimum(left + side, right[owner])
    largest = space.farthest(
        listing, listing, np.column_stack(pieces).astype(np.int32), floors[owner], limit
    )
    return np.maximum.reduceat(largest, firsts)


def compare_within(
    space: Space,
    clusters: Clusters,
    edges: Edges,
    seen: int,
    height: float,
    depths: tuple[int, ...] | None = None,
) -> Edges:
    """Look deeper into edges known to `seen` members, and keep those still within `height`.

    The distances end up exact, unless `depths` stops short of the clusters' sizes.
    """
    for depth in depths or STAGES:
        if len(unsettled := clusters.exceed(edges, seen)):
            rectangles = clusters.rectangles(edges.first[unsettled], edges.second[unsettled], depth)
            floors = edges.distance[unsettled]
            found = farthest_in_pieces(space, clusters.listing, rectangles, floors, height)
            edges.distance[unsettled] = found
        edges, seen = edges.within(height), depth
    return edges
