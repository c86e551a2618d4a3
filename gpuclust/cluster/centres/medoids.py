"""k-medoids for a fleet of any size: FasterPAM on samples, then refinement over all meters."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...backend.protocol import Array, Backend, Formula, Series, Tile
from ...distance.nearest import nearest_of
from ...distance.space import Space
from ...distance.tiling import tile_distances
from ...threads import spans
from ..profiles import members
from .pam import Table

N_SAMPLES, N_TRIED = 3, 4
MAX_PASSES, LEAST_GAIN = 8, 3e-4
FIRST_JUDGES, FINALISTS, THINNING = 16, 16, 8
TILE_PAIRS = 1 << 19


class Assignment(NamedTuple):
    """Ascending medoids, each meter's nearest one and its distance, and their weighted sum."""

    medoids: Array
    labels: Array
    distances: Array
    cost: float


def _rank(found: Assignment) -> tuple[int, float]:
    """Lower is better: first the most medoids that are their own nearest, then the cost."""
    return -int((found.labels[found.medoids] == np.arange(len(found.medoids))).sum()), found.cost


def _assign(space: Space, counts: Array, medoids: Array) -> Assignment:
    medoids = np.sort(medoids)
    distances, labels = nearest_of(space, space.listing(medoids), space.listing(space.host.meters))
    return Assignment(medoids, labels, distances, float((distances * counts).sum()))


def _draw(
    counts: Array, best: Assignment | None, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return a sample in random order, and how many meters each of its members stands for.

    Half of the chances go by distance to the best medoids so far, so that a few remote meters,
    which can decide a medoid, are not missed. This is priority sampling (Duffield et al., 2007).
    """
    if len(counts) <= size:
        order = rng.permutation(len(counts))
        return order, counts[order]
    chances = counts / counts.sum()
    if best is not None and best.cost > 0:
        chances += counts * best.distances / best.cost
        chances[best.medoids] = np.inf
    waits = rng.random(len(counts)) / chances
    first = np.argpartition(waits, size)[: size + 1]
    sample = rng.permutation(np.sort(first[:size]))
    return sample, counts[sample] / np.minimum(chances[sample] * waits[first[size]], 1)


def _totals(backend: Backend, job: tuple[Series, Series, Array], formula: Formula) -> Array:
    """One job: each candidate's weighted sum of distances to the judges."""
    judges, candidates, weights = job
    width = len(candidates.meters)
    totals = np.zeros(width)
    for top, bottom in spans(0, len(weights), TILE_PAIRS // width):
        tile = Tile(top, bottom, 0, width, width, origin=top * width), (bottom - top) * width
        distances = tile_distances(backend, tile, formula, judges, candidates)
        totals += np.einsum("i,ij->j", weights[top:bottom], distances.reshape(-1, width))
    return totals


def _central(space: Space, counts: Array, now: Assignment, rng: np.random.Generator) -> Array:
    """Return each cluster's most central member, very probably, and never a worse one than now.

    All members are judged by their distances to the same few of them. The best eighth meet four
    times as many, and so on (after Baharav and Tse, 2019). The last round is exact.
    """
    clusters = list(members(now.labels).values())
    running, n_judges, medoids = dict(enumerate(clusters)), FIRST_JUDGES, now.medoids.copy()
    while running:
        jobs, owners, exact = [], [], set()
        for number, candidates in running.items():
            judges, weights = clusters[number], counts[clusters[number]]
            if len(candidates) <= FINALISTS or n_judges >= len(judges):
                candidates = running[number] = np.append(medoids[number], candidates)
                exact.add(number)
            else:
                ends = np.cumsum(weights)
                marks = (np.arange(n_judges) + rng.random(n_judges)) * ends[-1] / n_judges
                judges, weights = judges[np.searchsorted(ends[:-1], marks)], np.ones(n_judges)
            width = max(min(space.job_pairs(np.inf), TILE_PAIRS) // len(judges), 2 * FINALISTS)
            listed = space.listing(judges)
            for start, stop in spans(0, len(candidates), width):
                jobs.append((listed, space.listing(candidates[start:stop]), weights))
                owners.append(number)
        steps = sum(len(job[1].meters) * len(job[2]) for job in jobs) * space.work
        found: dict[int, list[Array]] = {number: [] for number in running}
        for number, part in zip(
            owners, space.executor.for_work(steps).map(_totals, jobs, space.formula)
        ):
            found[number].append(part)
        for number, parts in found.items():
            totals = np.concatenate(parts)
            if number in exact:
                medoids[number] = running.pop(number)[totals.argmin()]
            else:
                kept = max(len(totals) // THINNING, FINALISTS)
                running[number] = running[number][
                    totals <= np.partition(totals, kept - 1)[kept - 1]
                ][:kept]
        n_judges *= THINNING // 2
    return medoids


def _refined(space: Space, counts: Array, now: Assignment, rng: np.random.Generator) -> Assignment:
    for _ in range(MAX_PASSES):
        medoids = _central(space, counts, now, rng)
        if np.array_equal(medoids, now.medoids):
            break
        before, now = now, min(now, _assign(space, counts, medoids), key=_rank)
        if before.cost - now.cost <= LEAST_GAIN * now.cost:
            break
    return now


def find_medoids(
    space: Space,
    counts: Array,
    k: int,
    n_starts: int,
    size: int,
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> Array:
    """Return k ascending rows, or as many as differ. `counts` says how often each row occurs."""
    best: Assignment | None = None
    for n_done in itertools.count(1):  # each finds at least one medoid that was missing
        sample, weights = _draw(counts, best, size, rng)
        is_whole = len(sample) == space.n_meters  # then the table is nearly all of the work
        table = Table(space, sample, (lambda share: report(0.99 * share)) if is_whole else None)
        solutions = {tuple(own.medoids): own for own in table.best_of(weights, k, n_starts, rng)}
        found = [sample[own.medoids] for own in solutions.values()][:N_TRIED]
        if is_whole:
            return np.sort(found[0])
        if best is not None and len(start := np.flatnonzero(np.isin(sample, best.medoids))):
            found.append(sample[table.search(weights, k, rng.random(k + 1), start).medoids])
        del table
        # A sample ranks its solutions poorly, so the fleet does.
        winner = min((_assign(space, counts, medoids) for medoids in found), key=_rank)
        winner = _refined(space, counts, winner, rng)
        best = min(best or winner, winner, key=_rank)
        report(min(n_done / N_SAMPLES, 0.99))
        is_complete = len(best.medoids) == k or n_done > k + N_SAMPLES
        if best.cost == 0 or (n_done >= N_SAMPLES and is_complete):
            break
    assert best is not None
    return best.medoids
