"""The clusters between two rounds, and their exact distances."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...backend.protocol import Array, Edges, Series, areas, sides
from ...compiling import compiled
from ...distance.bounds import mean_row, upper_bounds
from ...distance.space import Space
from ...threads import map_threads, spans
from ..tree import roots

# Depths: how many members of each cluster are compared.
PROBE, LOOK, ALL = 16, 48, 1 << 30
LARGE = 512  # members on each side, from which bounding their groups pays
PIECE_WIDTH_STEPS = 1 << 14  # columns times steps that stay in a cache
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


def farthest_in_pieces(
    space: Space, listing: Series, rectangles: Array, floors: Array, limit: float
) -> Array:
    """`Space.farthest` for rectangles of any size."""
    width = 64 * max(PIECE_WIDTH_STEPS // (64 * space.n_steps), 1)
    height = max(PIECE_STEPS // (width * space.n_steps), 16)
    heights, widths = sides(rectangles)
    if len(rectangles) == 0 or (heights.max() <= height and widths.max() <= width):
        return space.farthest(listing, listing, rectangles, floors, limit)
    across = -(-widths // width)
    counts = np.multiply(-(-heights // height), across, dtype=np.int64)
    owner = np.repeat(np.arange(len(counts)), counts)
    down, along = np.divmod(
        np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner], across[owner]
    )
    pieces = rectangles[owner]
    for start, steps, length in ((0, down, height), (2, along, width)):
        pieces[:, start] += steps * length
        pieces[:, start + 1] = np.minimum(pieces[:, start + 1], pieces[:, start] + length)
    order = np.argsort(pieces[:, 2])  # a job then loads its columns once for many rows
    largest, owner = floors.copy(), owner[order]
    np.maximum.at(
        largest, owner, space.farthest(listing, listing, pieces[order], floors[owner], limit)
    )
    return largest


def _farthest_by_groups(
    space: Space, clusters: Clusters, rectangle: Array, floor: Any, limit: float
) -> Any:
    """Return the largest distance in a huge rectangle, skipping parts that cannot pass `floor`."""
    (top, bottom, left, right), members, listing = rectangle, clusters.members, clusters.listing
    size = max(LARGE // 2, (bottom - top + right - left) // 512)
    rows, columns = (np.array(spans(*side, size)) for side in ((top, bottom), (left, right)))
    both = np.concatenate([members[top:bottom], members[left:right]])
    starts = np.cumsum([0, *np.diff(rows).ravel(), *np.diff(columns).ravel()], dtype=np.int32)
    down, across = np.nonzero(upper_bounds(space, both, starts)[: len(rows), len(rows) :] > floor)
    parts = np.hstack([rows[down], columns[across]]).astype(np.int32)
    return farthest_in_pieces(space, listing, parts, np.full(len(parts), floor), limit).max(
        initial=floor
    )


def deepen(
    space: Space, clusters: Clusters, edges: Edges, seen: int, depth: int, height: float
) -> Array:
    """Return the distances at `depth` of edges known at depth `seen`; if past `height`, roughly."""
    distances, largest = edges.distance.copy(), min(depth, clusters.sizes.max())
    while seen < largest:  # in stages, since the outer members often put a pair out of reach
        unsettled, seen = clusters.exceed(edges, seen), min(depth, max(16 * seen, LOOK))
        unsettled = unsettled[distances[unsettled] <= height]
        rectangles = clusters.rectangles(edges.first[unsettled], edges.second[unsettled], seen)
        is_huge = (np.minimum(*sides(rectangles)) >= LARGE) & (areas(rectangles) >= 16 * LARGE**2)
        for edge, rectangle in zip(unsettled[is_huge], rectangles[is_huge]):
            distances[edge] = _farthest_by_groups(
                space, clusters, rectangle, distances[edge], height
            )
        unsettled, rectangles = unsettled[~is_huge], rectangles[~is_huge]
        floors = distances[unsettled]
        distances[unsettled] = farthest_in_pieces(
            space, clusters.listing, rectangles, floors, height
        )
    return distances


def deeper_edges(
    space: Space, clusters: Clusters, edges: Edges, seen: int, depth: int, height: float
) -> Edges:
    """Return the edges that are still within `height` at `depth`."""
    return edges._replace(distance=deepen(space, clusters, edges, seen, depth, height)).within(
        height
    )
