"""The merges at a height that more pairs share than fit in memory.

Once no pair is closer, the tie rule lets the first cluster absorb, in order, each later one that
is still within the height; then the next cluster does the same. So each cluster joins the earliest
group that is wholly within its reach, and the edges can stream past without being kept.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...backend.protocol import Array, Edges
from ...compiling import compiled
from ...distance.space import Space
from ...threads import spans
from .clusters import Clusters
from .compare import ALL
from .edges import Search


@compiled
def _join_groups(reach: Array, left: int, groups: Array, sizes: Array, counts: Array) -> None:
    """``reach[k, a]`` says whether the earlier cluster a is in reach of cluster left + k."""
    for k in range(len(reach)):
        for a in range(left + k):
            counts[groups[a]] += reach[k, a]
        chosen = left + k
        for group in range(left + k):
            if group < chosen and 0 < counts[group] == sizes[group]:
                chosen = group
            counts[group] = 0
        groups[left + k] = chosen
        sizes[chosen] += 1


def plateau_merges(
    space: Space, clusters: Clusters, height: float, capacity: int, report: Callable[[float], None]
) -> Edges:
    """Return all merges at `height`. The clusters are in order, and no two are closer than that."""
    n_clusters = len(clusters.first)
    search = Search(space, clusters, ALL)
    groups, sizes, counts = np.zeros((3, n_clusters), np.int32)
    area = min(capacity // 8, space.job_pairs(np.inf) * space.executor.n_workers)
    for left, right in spans(0, n_clusters, min(area // n_clusters, 256)):
        job_area = max(area // (2 * space.executor.n_workers), right - left)
        bands = spans(0, right, job_area // (right - left))
        jobs = [np.array([[top, bottom, left, right]], np.int32) for top, bottom in bands]
        edges = Edges.join(search.edges(jobs, height, job_area))
        reach = np.zeros((right - left, right), np.uint8)
        reach[edges.second - left, edges.first] = 1
        _join_groups(reach, left, groups, sizes, counts)
        report((right / n_clusters) ** 2)
    joined = np.flatnonzero(groups != np.arange(n_clusters))
    heights = np.full(len(joined), height, space.dtype)
    return Edges(clusters.first[groups[joined]], clusters.first[joined], heights)
