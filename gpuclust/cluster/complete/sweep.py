"""The height sweep: rounds of rising height, until few enough clusters are left for a matrix."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np

from ...backend.protocol import Edges
from ...distance.bounds import Sketch, sketch
from ...distance.space import Space
from ...progress import Reporter
from .budget import Plan
from .chain import sparse_merges
from .checkpoint import Checkpoint
from .clusters import gather_clusters
from .edges import find_edges, join
from .finish import dense_merges
from .height import HeightSample
from .plateau import plateau_merges
from .screen import Screen, spatial_order

SAVE_INTERVAL = 30  # seconds between checkpoints after the rounds


def _round(
    space: Space, points: Sketch, merges: Edges, capacity: int, report: Callable[[float], None]
) -> Edges:
    """Extend `merges` by all those up to a new height."""
    clusters = gather_clusters(space, merges)
    sample = HeightSample(space, clusters, capacity)
    guess = sample.height(unscreened=0.3)
    clusters = clusters.take(spatial_order(points, clusters.leaders, guess))
    screen = Screen(points, clusters.leaders)
    height = sample.height(screen.unscreened(guess))
    store = find_edges(space, clusters, screen, height, capacity, report)
    merges, plateau = join([merges, sparse_merges(store.edges, clusters.first)]), store.plateau
    del store
    if plateau == np.inf:
        return merges
    return join(
        [merges, plateau_merges(space, gather_clusters(space, merges), plateau, capacity, report)]
    )


def _share_done(n_clusters: float, n_meters: int, plan: Plan) -> float:
    """Estimate the share of the time that has gone when `n_clusters` are left."""
    rounds = 0.85 * (plan.dense_clusters < n_meters)
    if n_clusters > plan.dense_clusters:
        return rounds * (n_meters - n_clusters) / (n_meters - plan.dense_clusters)
    return 1 - (1 - rounds) * np.log(n_clusters) / np.log(max(plan.dense_clusters, 2))


def complete_merges(
    space: Space, plan: Plan, reporter: Reporter, checkpoint: Checkpoint | None
) -> Edges:
    """Return every merge, named by the two clusters' first members, in no set order."""
    saved = checkpoint.load() if checkpoint else None
    merges = saved or Edges.empty(0, space.dtype)
    left, points = space.n_meters - len(merges.first), None

    def report(share_of_round: float = 0, milestone: bool = False) -> None:
        expected = max(left * (1 - share_of_round / 3), min(left, plan.dense_clusters))
        reporter(_share_done(expected, space.n_meters, plan), left, milestone)

    report(milestone=True)
    while left > plan.dense_clusters:
        points = points or sketch(space)
        merges = _round(space, points, merges, plan.capacity, report)
        left = space.n_meters - len(merges.first)
        if checkpoint:
            checkpoint.save(merges)
        report(milestone=True)

    batches, last_saved = [merges], time.monotonic()
    for batch in dense_merges(space, gather_clusters(space, merges)):
        batches.append(batch)
        left -= len(batch.first)
        if checkpoint and time.monotonic() - last_saved > SAVE_INTERVAL:
            checkpoint.save(join(batches))
            last_saved = time.monotonic()
        report(milestone=left == 1)
    if checkpoint:
        checkpoint.remove()
    return join(batches)
