"""The heavy step: finding every pair of clusters within a height, as independent tile jobs."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...backend.protocol import Array, Backend, Edges, Formula, Series, areas
from ...distance.screen import Screen
from ...distance.space import Space
from ...distance.tiling import job_cuts
from ...threads import spans
from .clusters import Clusters
from .compare import PROBE, deeper_edges

JOBS_IN_WAVE = 16  # for each worker
FILTER_BATCH = 1 << 20


def join(parts: Iterable[Edges]) -> Edges:
    """Concatenate lists of edges."""
    return Edges(*map(np.concatenate, zip(*parts)))


class EdgeStore:
    """All edges seen so far that are within `height`, which sinks when they do not fit.

    If it had to sink past a crowd of equal distances, `plateau` is that distance.
    """

    def __init__(self, capacity: int, height: float, dtype: np.dtype[Any]) -> None:
        self.height, self.plateau = height, np.inf
        self._capacity, self._room = capacity, Edges.empty(0, dtype)
        self._count = 0

    @property
    def edges(self) -> Edges:
        """The edges so far."""
        return self._room.take(slice(self._count))

    def add(self, edges: Edges, share_done: float) -> None:
        """Add at most a quarter of the capacity, when about `share_done` of all have been seen."""
        capacity = self._capacity
        while self._count + len(edges.first) > capacity:
            self._sink(int(capacity * min(max(0.8 * share_done, 0.3), 0.7)))
            edges = edges.within(self.height)
        if (needed := self._count + len(edges.first)) > len(self._room.first):
            # The capacity is often most of the machine's memory, so take it as it is needed.
            old, self._count = self.edges, 0
            self._room = Edges.empty(min(4 * needed, capacity), old.distance.dtype)
            self._append(old)
        self._append(edges)

    def _append(self, edges: Edges) -> None:
        start, self._count = self._count, self._count + len(edges.first)
        for room, column in zip(self._room, edges):
            room[start : self._count] = column

    def _sink(self, target: int) -> None:
        old, self._count = self.edges, 0
        sample = np.sort(old.distance[:: len(old.first) // FILTER_BATCH + 1])
        cut = sample[len(sample) * target // len(old.first)]
        for start, stop in spans(0, len(old.first), FILTER_BATCH):
            batch = old.take(slice(start, stop))
            self._append(batch.take(batch.distance < cut))
        self.height = float(np.nextafter(cut, 0 * cut)) if cut else -1.0
        self.plateau = float(cut) if self._count < target // 2 else np.inf


def _probe(
    backend: Backend,
    rectangles: Array,
    formula: Formula,
    leaders: Series,
    clusters: Clusters,
    height: float,
    capacity: int,
) -> tuple[Edges, Array]:
    """One job. Returns the pairs whose first members are all in reach, and the work left over."""
    edges, n_done = backend.near(formula, leaders, rectangles, height, capacity)
    if len(unsettled := clusters.exceed(edges, 1)):
        probes = clusters.rectangles(edges.first[unsettled], edges.second[unsettled], PROBE)
        members, floors = clusters.listing, edges.distance[unsettled]
        edges.distance[unsettled] = backend.farthest(
            formula, members, members, probes, floors, height
        )
    return edges.within(height), rectangles[n_done:]


class Search(NamedTuple):
    """What the jobs of a round have in common. Distances are taken over `depth` members."""

    space: Space
    clusters: Clusters
    leaders: Series
    depth: int

    def edges(self, jobs: list[Array], height: float, capacity: int) -> Iterator[Edges]:
        """Yield the edges within `height` in the jobs' rectangles; `capacity` a job at a time."""
        space, clusters, leaders, depth = self
        executor = space.executor
        while jobs:
            shared = space.formula, leaders, clusters, height, capacity
            found, left_over = zip(*executor.map(_probe, jobs, *shared))
            jobs, edges = [job for job in left_over if len(job)], join(found)
            del found
            if len(jobs) <= space.backend.n_workers:  # a few leftovers are not worth a journey
                executor = executor.for_work(sum(areas(job).sum() for job in jobs) * space.work)
            yield deeper_edges(space, clusters, edges, PROBE, depth, height)


def _jobs(
    screen: Screen, store: EdgeStore, job_pairs: int, max_area: int
) -> Iterator[tuple[Array, float]]:
    """Yield jobs of about equal work, each with the share of the screen that has been covered."""
    windows, waiting = list(screen.windows()), np.empty((0, 4), np.int32)
    for n_done, window in enumerate(windows, start=1):
        waiting = np.concatenate([waiting, screen.rectangles(window, store.height, max_area)])
        *full, waiting = np.split(waiting, job_cuts(areas(waiting), job_pairs))
        yield from ((job, n_done / len(windows)) for job in full)
    if len(waiting):
        yield waiting, 1.0


def find_edges(
    search: Search, screen: Screen, height: float, capacity: int, report: Callable[[float], None]
) -> EdgeStore:
    """Find all pairs of clusters within `height`, or within a lower one if they do not fit."""
    space, block_area = search.space, screen.size**2
    n_jobs = max(min(JOBS_IN_WAVE * space.executor.n_workers, capacity // (16 * block_area)), 1)
    job_capacity = max(min(capacity // (16 * n_jobs), space.executor.job_steps >> 11), block_area)
    job_pairs = space.job_pairs(len(search.clusters.first) ** 2 / 8)
    store = EdgeStore(capacity, height, space.dtype)
    jobs = _jobs(screen, store, job_pairs, min(job_capacity // 2, job_pairs))
    while store.height >= 0 and (wave := list(itertools.islice(jobs, n_jobs))):
        share_done = wave[-1][1]
        for edges in search.edges([job for job, _ in wave], store.height, job_capacity):
            store.add(edges.within(store.height), share_done)
            report(share_done)
    return store
