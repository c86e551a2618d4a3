"""A round's merges, from edges of which some are only lower bounds.

The exact distance of two large clusters is dear, and most edges never decide a merge. So the chain
runs on the bounds, the edges inside the clusters that it made are computed exactly, and it runs
again. Once all of those were exact to begin with, its merges are the true ones: they had their
true heights, and every rival was at least as far as it seemed.
"""

from __future__ import annotations

import numpy as np

from ...backend.protocol import Array, Edges
from ...distance.space import Space
from ...threads import spans
from .chain import sparse_merges
from .clusters import Clusters, first_members
from .compare import ALL, deepen

TRIAL_STEPS = 15_000  # pair-steps an edge that a trial must hope to save; several may be needed


def settled_merges(
    space: Space, clusters: Clusters, edges: Edges, seen: int, height: float, capacity: int
) -> Edges:
    """Return all merges up to `height`. The edges are known to `seen` members, and are used up."""

    def make_exact(chosen: Array) -> None:
        for start, stop in spans(0, len(chosen), capacity // 16):
            batch = chosen[start:stop]
            found = deepen(space, clusters, edges.take(batch), seen, ALL, height)
            edges.distance[batch] = np.where(found <= height, found, np.inf)

    inexact = clusters.exceed(edges, seen)
    while 2 * len(edges.first) < capacity:  # a trial needs a copy of the edges
        sizes = clusters.sizes[edges.first[inexact]], clusters.sizes[edges.second[inexact]]
        pairs = np.multiply(*sizes, dtype=np.float32).sum()
        if pairs * space.work <= TRIAL_STEPS * space.executor.speed * len(edges.first):
            break
        trial = Edges(edges.first.copy(), edges.second, edges.distance.copy())
        merges = sparse_merges(trial, clusters.first)
        del trial
        owners = first_members(merges, space.n_meters)[clusters.first]
        inside = owners[edges.first[inexact]] == owners[edges.second[inexact]]
        bounds = edges.distance[inexact[inside]]
        make_exact(inexact[inside])
        if np.array_equal(bounds, edges.distance[inexact[inside]]):
            return merges
        inexact = inexact[~inside]
    make_exact(inexact)
    return sparse_merges(edges, clusters.first)
