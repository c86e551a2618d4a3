"""The height sweep: rounds of rising height, until few enough clusters are left for a matrix."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import numpy as np

from ...backend.protocol import Edges
from ...distance.bounds import Sketch, sketch
from ...distance.screen import Screen, block_size, spatial_order
from ...distance.space import Space
from ...progress import Reporter
from .budget import Plan
from .checkpoint import Checkpoint
from .clusters import gather_clusters
from .compare import ALL, LOOK
from .edges import Search, find_edges
from .finish import dense_merges
from .height import HeightSample
from .plateau import plateau_merges
from .settle import settled_merges

ROUNDS_SHARE = 0.8  # of a typical run
MATRIX_SHARE = 0.9  # of a run without rounds
SAVE_INTERVAL = 30  # seconds between checkpoints after the rounds


def _round(
    space: Space, points: Sketch, merges: Edges, capacity: int, report: Callable[[float], None]
) -> Edges:
    """Extend `merges` by all those up to a new height."""
    clusters = gather_clusters(space, merges)
    sample = HeightSample(space, clusters, capacity)
    guess = sample.height(unscreened=0.3)
    size = block_size(len(clusters.first))
    if 16 * space.backend.block_side**2 <= capacity:  # a smaller box would leave threads idle
        size = max(size, space.backend.block_side)
    clusters = clusters.take(spatial_order(points, clusters.leaders, guess, size))
    screen = Screen(points, clusters.leaders, size)
    height = sample.height(screen.unscreened(guess))
    for depth in (LOOK, LOOK, ALL):
        search = Search(space, clusters, depth)
        store = find_edges(search, screen, height, capacity, report)
        found = settled_merges(space, clusters, store.edges, depth, store.height, capacity)
        extended, plateau = Edges.join([merges, found]), store.plateau
        del store
        if plateau < np.inf:
            rest = gather_clusters(space, extended)
            extended = Edges.join(
                [extended, plateau_merges(space, rest, plateau, capacity, report)]
            )
        if len(extended.first) > len(merges.first):
            return extended
        # The height rested on lower bounds; failing that, all that a full store kept did.
        height = max(height, sample.sure_height())
    raise AssertionError("a round with exact edges always merges")


def _share_done(n_clusters: float, n_meters: int, plan: Plan) -> float:
    """Estimate the share of the time that has gone when `n_clusters` are left."""
    rounds, last = ROUNDS_SHARE * (plan.dense_clusters < n_meters), plan.dense_clusters
    if n_clusters <= last:
        return 1 - (1 - rounds) * math.log(n_clusters) / math.log(max(last, 2))
    # Late rounds have few clusters but large ones, so time lies between these two scales.
    linear = (n_meters - n_clusters) / (n_meters - last)
    logarithmic = math.log(n_meters / n_clusters) / math.log(n_meters / last)
    return rounds * (linear + logarithmic) / 2


def complete_merges(
    space: Space, plan: Plan, reporter: Reporter, checkpoint: Checkpoint | None
) -> Edges:
    """Return every merge, named by the two clusters' first members, in no set order."""
    saved = checkpoint.resume(space, "complete") if checkpoint else None
    merges = Edges(**saved) if saved else Edges.empty(0, space.dtype)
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
            checkpoint.save(merges._asdict(), is_finished=left == 1)
        report(milestone=True)
    if left == 1:
        return merges

    batches, last_saved = [merges], time.monotonic()

    def report_matrix(share: float) -> None:
        reporter(MATRIX_SHARE * share, space.n_meters)

    for batch in dense_merges(space, gather_clusters(space, merges), report_matrix):
        batches.append(batch)
        left -= len(batch.first)
        if checkpoint and (left == 1 or time.monotonic() - last_saved > SAVE_INTERVAL):
            checkpoint.save(Edges.join(batches)._asdict(), is_finished=left == 1)
            last_saved = time.monotonic()
        report(milestone=left == 1)
    return Edges.join(batches)
