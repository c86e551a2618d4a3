"""The heavy step: finding every pair of clusters within a height, as independent tile jobs."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...backend.protocol import Array, Backend, Edges, Formula, Probes, Series, areas
from ...distance.screen import Screen, Window
from ...distance.space import Space
from ...distance.tiling import job_cuts
from ...threads import n_threads, results_in_step, spans
from .clusters import Clusters
from .compare import PROBE, deeper_edges

JOBS_IN_WAVE = 16  # for each worker
FILTER_BATCH = 1 << 20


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
    probes: Probes | None,
    clusters: Clusters,
    height: float,
    capacity: int,
) -> tuple[Edges, Array]:
    """One job. Returns the pairs whose first members are all in reach, and the work left over."""
    edges, n_done = backend.near(formula, leaders, rectangles, height, capacity, probes)
    if backend.can_probe(formula, leaders.values.shape[1]):
        return edges, rectangles[n_done:]
    if len(unsettled := clusters.exceed(edges, 1)):
        looks = clusters.rectangles(edges.first[unsettled], edges.second[unsettled], PROBE)
        members, floors = clusters.listing, edges.distance[unsettled]
        edges.distance[unsettled] = backend.farthest(
            formula, members, members, looks, floors, height
        )
    return edges.within(height), rectangles[n_done:]


class Search:
    """What the jobs of a round have in common. Distances are taken over `depth` members."""

    def __init__(self, space: Space, clusters: Clusters, depth: int) -> None:
        self.space, self.clusters, self._depth = space, clusters, depth
        self._leaders = space.listing(clusters.leaders)
        self._probes = None
        if clusters.sizes.max() > 1:
            stops = clusters.starts + np.minimum(clusters.sizes, PROBE)
            first_members = space.backend.upload(np.column_stack([clusters.starts, stops]))
            self._probes = Probes(*clusters.listing, first_members)

    def edges(self, jobs: list[Array], height: float, capacity: int) -> Iterator[Edges]:
        """Yield the edges within `height` in the jobs' rectangles; `capacity` a job at a time."""
        space, clusters = self.space, self.clusters
        executor = space.executor
        while jobs:
            shared = space.formula, self._leaders, self._probes, clusters, height, capacity
            found, left_over = zip(*executor.map(_probe, jobs, *shared))
            jobs, edges = [job for job in left_over if len(job)], Edges.join(found)
            del found
            if len(jobs) <= space.backend.n_workers:  # a few leftovers are not worth a journey
                executor = executor.for_work(sum(areas(job).sum() for job in jobs) * space.work)
            yield deeper_edges(space, clusters, edges, PROBE, self._depth, height)


def _jobs(
    screen: Screen, store: EdgeStore, job_pairs: int, max_area: int
) -> Iterator[tuple[Array, float]]:
    """Yield jobs of about equal work, each with the share of the screen that has been covered."""
    bands, waiting, n_waiting = screen.bands(), [], 0

    def screened(band: list[Window]) -> Array:
        # The height only sinks, so one that is out of date costs time and loses no edge.
        return screen.rectangles(band, store.height, max_area)

    n_windows = np.cumsum([len(band) for band in bands])
    # Other threads screen ahead, which keeps a GPU or a cluster from waiting for this one.
    for n_done, found in zip(n_windows, results_in_step(screened, bands, n_threads() // 2 + 1)):
        waiting.append(found)
        n_waiting += int(areas(found).sum())
        if n_waiting >= job_pairs:
            rectangles = np.concatenate(waiting)
            *full, rest = np.split(rectangles, job_cuts(areas(rectangles), job_pairs))
            yield from ((job, n_done / n_windows[-1]) for job in full)
            waiting, n_waiting = [rest], int(areas(rest).sum())
    if n_waiting:
        yield np.concatenate(waiting), 1.0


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
