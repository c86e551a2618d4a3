"""The clusters between two rounds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...backend.protocol import Array, Edges, Series
from ...compiling import compiled
from ...distance.bounds import mean_row
from ...distance.space import Space
from ...threads import map_threads, spans
from ..tree import roots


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
        is_large = self.sizes > depth
        if not is_large.any():
            return np.empty(0, np.intp)
        return np.flatnonzero(is_large.take(edges.first) | is_large.take(edges.second))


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
        for rows, out in zip(space.host, squares[: 1 + space.metric.uses_shapes]):
            _spread(rows, members, starts[span[0] : span[1] + 1], np.empty(space.n_steps), out)

    n_clusters = len(starts) - 1
    map_threads(measure, spans(0, n_clusters, (n_clusters << 21) // space.host.values.size))
    amounts = 2 * space.metric.gain * np.sqrt(squares[0] / space.n_steps)
    return amounts + space.metric.shape_weight * squares[1]


def first_members(merges: Edges, n_meters: int) -> Array:
    """Return, for each meter, the first member of the cluster that `merges` put it in."""
    parents = np.arange(n_meters, dtype=np.int32)
    parents[merges.second] = merges.first
    return roots(parents)


def gather_clusters(space: Space, merges: Edges) -> Clusters:
    """Return the clusters that `merges` leave, in the order of their first members."""
    owners = first_members(merges, space.n_meters)
    members = np.argsort(owners).astype(np.int32)
    owners = owners[members]
    starts = np.flatnonzero(np.diff(owners, prepend=-1, append=space.n_meters)).astype(np.int32)
    sizes = np.diff(starts)
    if sizes.max() > 2:
        remoteness = _remoteness(space, members, starts)
        largest = np.repeat(np.maximum.reduceat(remoteness, starts[:-1]), sizes)
        members = members[np.argsort(owners - remoteness / (2 * largest + 1e-300))]
    return Clusters(members, space.listing(members), starts[:-1], sizes, owners[starts[:-1]])
