"""Two clusters' distance, over more and more of their members."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...backend.protocol import Array, Edges, areas, sides
from ...distance.bounds import upper_bounds
from ...distance.space import Space
from ...threads import spans
from .clusters import Clusters

# Depths: how many members of each cluster are compared. Only the last is sure to be exact.
PROBE, LOOK, ALL = 16, 48, 1 << 30
LARGE = 512  # members on each side, from which bounding their shells pays


def _farthest_by_shells(
    space: Space, clusters: Clusters, rectangle: Array, floor: Any, limit: float
) -> Any:
    """Return the largest distance in a huge rectangle, skipping parts that cannot pass `floor`."""
    (top, bottom, left, right), members, listing = rectangle, clusters.members, clusters.listing
    size = max(LARGE // 2, (bottom - top + right - left) // 512)
    rows, columns = (np.array(spans(*side, size)) for side in ((top, bottom), (left, right)))
    both = np.concatenate([members[top:bottom], members[left:right]])
    starts = np.cumsum([0, *np.diff(rows).ravel(), *np.diff(columns).ravel()], dtype=np.int32)
    down, across = np.nonzero(upper_bounds(space, both, starts)[: len(rows), len(rows) :] > floor)
    parts, floors = np.hstack([rows[down], columns[across]]), np.full(len(down), floor)
    found = space.farthest(listing, listing, parts.astype(np.int32), floors, limit)
    return found.max(initial=floor)


def deepen(
    space: Space, clusters: Clusters, edges: Edges, seen: int, depth: int, height: float
) -> Array:
    """Return the distances at `depth` of edges known at depth `seen`; if past `height`, roughly."""
    distances, listing = edges.distance.copy(), clusters.listing
    deepest = min(depth, clusters.sizes.max())
    huge_area = 16 * LARGE**2 * max(space.executor.speed, 1)  # the bounds are the host's work
    while seen < deepest:  # in stages, since the outer members often put a pair out of reach
        chosen, seen = clusters.exceed(edges, seen), min(depth, max(16 * seen, LOOK))
        chosen = chosen[distances[chosen] <= height]
        rectangles = clusters.rectangles(edges.first[chosen], edges.second[chosen], seen)
        is_huge = (np.minimum(*sides(rectangles)) >= LARGE) & (areas(rectangles) >= huge_area)
        for edge, huge in zip(chosen[is_huge], rectangles[is_huge]):
            distances[edge] = _farthest_by_shells(space, clusters, huge, distances[edge], height)
        chosen, rectangles = chosen[~is_huge], rectangles[~is_huge]
        distances[chosen] = space.farthest(listing, listing, rectangles, distances[chosen], height)
    return distances


def deeper_edges(
    space: Space, clusters: Clusters, edges: Edges, seen: int, depth: int, height: float
) -> Edges:
    """Return the edges that are still within `height` at `depth`."""
    distances = deepen(space, clusters, edges, seen, depth, height)
    return edges._replace(distance=distances).within(height)
