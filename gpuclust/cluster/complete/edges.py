"""The heavy step: finding every pair of clusters within a height, as independent tile jobs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ...backend.protocol import Array, Backend, Edges, Formula, Series, areas
from ...distance.space import Space
from ...threads import spans
from .clusters import PROBE, Clusters, compare_within
from .screen import Screen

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
        self._room = Edges.empty(capacity, dtype)
        self._count = 0

    @property
    def edges(self) -> Edges:
        """The edges so far."""
        return self._room.take(slice(self._count))

    def add(self, edges: Edges, share_done: float) -> None:
        """Add at most a quarter of the capacity, when about `share_done` of all have been seen."""
        capacity = len(self._room.first)
        while self._count + len(edges.first) > capacity:
            self._sink(int(capacity * min(max(0.8 * share_done, 0.3), 0.7)))
            edges = edges.within(self.height)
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
        self.height = float(np.nextafter(cut, cut.dtype.type(-1))) if cut else -1.0
        if 0 < self.height < np.finfo(cut.dtype).tiny:
            self.height = 0.0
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
    if len(clusters.first) < len(clusters.members):
        unsettled = clusters.exceed(edges, 1)
        probes = clusters.rectangles(edges.first[unsettled], edges.second[unsettled], PROBE)
        members, floors = clusters.listing, edges.distance[unsettled]
        edges.distance[unsettled] = backend.farthest(
            formula, members, members, probes, floors, height
        )
    return edges.within(height), rectangles[n_done:]


def exact_edges(
    space: Space,
    clusters: Clusters,
    leaders: Series,
    jobs: list[Array],
    height: float,
    capacity: int,
) -> Iterator[Edges]:
    """Yield the edges within `height` in the jobs' rectangles; `capacity` a job at a time."""
    while jobs:
        results = space.executor.map(
            _probe, jobs, space.formula, leaders, clusters, height, capacity
        )
        jobs, edges = (
            [left for _, left in results if len(left)],
            join(found for found, _ in results),
        )
        del results
        if clusters.sizes.max() > PROBE:
            edges = compare_within(space, clusters, edges, PROBE, height)
        yield edges


def find_edges(
    space: Space,
    clusters: Clusters,
    screen: Screen,
    height: float,
    capacity: int,
    report: Callable[[float], None],
) -> EdgeStore:
    """Find all pairs of clusters within `height`, or within a lower one if they do not fit."""
    store, leaders = EdgeStore(capacity, height, space.dtype), space.listing(clusters.leaders)
    n_jobs = max(min(JOBS_IN_WAVE * space.backend.n_workers, capacity // (16 * screen.size**2)), 1)
    job_capacity = max(
        min(capacity // (16 * n_jobs), space.backend.job_steps >> 11), screen.size**2
    )
    job_pairs = space.job_pairs(len(clusters.first) ** 2 / 8)
    windows = list(screen.windows())
    jobs: list[Array] = []
    waiting = np.empty((0, 4), np.int32)
    for n_done, window in enumerate(windows, start=1):
        found = screen.rectangles(window, store.height, min(job_capacity // 2, job_pairs))
        waiting = np.concatenate([waiting, found])
        cuts = np.flatnonzero(np.diff(np.cumsum(areas(waiting)) // job_pairs)) + 1
        *full, waiting = np.split(waiting, cuts)
        is_last = n_done == len(windows)
        jobs += [*full, waiting] if is_last and len(waiting) else full
        while len(jobs) >= (1 if is_last else n_jobs) and store.height >= 0:
            wave, jobs = jobs[:n_jobs], jobs[n_jobs:]
            for edges in exact_edges(space, clusters, leaders, wave, store.height, job_capacity):
                store.add(edges.within(store.height), n_done / len(windows))
                report(n_done / len(windows))
        if store.height < 0:
            break
    return store
