"""The jobs that are timed, from host arrays to host arrays. Each result is checked by the CPU."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import gpuclust as gc
from gpuclust.backend import get_backend
from gpuclust.backend.cuda import CudaBackend
from gpuclust.backend.protocol import Array, Backend, Population, row_offset
from gpuclust.distance.metrics import Measure
from gpuclust.distance.tiling import n_pairs
from gpuclust.tricluster.scores import MEASURES

from .jobs import SIGMA, cell_inputs, fleet, require_equal, triclusters

LAUNCHES = 16  # the work in a matrix of distances, so that its time is alike on all cards
MAX_METERS = 20_000  # 0.8 GB of distances
MAX_READINGS = 1 << 26  # more take too long to generate
SAMPLE_STEPS, MAX_SAMPLE = 2 * 10**9, 2000  # the work, and the meters, that the CPU repeats
POPULATION = 10_000
TINY_METERS = 24


class Job(NamedTuple):
    """`compute` does `amount` of `unit`, and `verify` raises if its result is wrong.

    `on_one_core` does some of the same work with the CPU's kernel, and returns how much.
    """

    amount: int
    unit: str
    compute: Callable[[Backend], Array]
    verify: Callable[[Array], None]
    on_one_core: Callable[[], int] | None = None


type Builder = Callable[[CudaBackend, bool], Job]  # for a device, and whether to be tiny


class Benchmark(NamedTuple):
    """A job, built only in the process that runs it."""

    name: str
    build: Builder
    in_quick: bool = False


def _repeated_on_cpu(
    amount: int, unit: str, compute: Callable[[Backend], Array], tolerance: float = 0.0
) -> Job:
    def verify(found: Array) -> None:
        require_equal(found, compute(get_backend("cpu")), tolerance)

    return Job(amount, unit, compute, verify)


def _distances(metric: str, n_steps: int, dtype: str = "float32") -> Builder:
    parameters: dict[str, Any] = {"sigma": SIGMA} if metric == "gak" else {}

    def build(device: CudaBackend, tiny: bool) -> Job:
        work = Measure(metric, **parameters).on(n_steps).work(n_steps)
        pairs = max(LAUNCHES * device.launch_steps(np.dtype(dtype)) // work, device.busy_pairs)
        n_meters = min(math.isqrt(2 * pairs), MAX_METERS, MAX_READINGS // n_steps)
        if tiny:
            n_meters = TINY_METERS
        # From float32 readings, a sample is computed in the same precision as the whole fleet.
        readings = fleet(n_meters, n_steps).astype(np.float32)

        def compute(backend: Backend, meters: Array = readings) -> Array:
            return gc.pdist(meters, metric, dtype=dtype, backend=backend, **parameters)

        # The CPU could take many minutes for the whole matrix, so it repeats a sample.
        count = min(math.isqrt(2 * SAMPLE_STEPS // work), n_meters, MAX_SAMPLE)
        sample = np.linspace(0, n_meters - 1, count).astype(int)

        def on_one_core() -> int:
            return len(compute(get_backend("cpu").in_job, readings[sample]))

        def verify(found: Array) -> None:
            places = [
                row_offset(row, n_meters, condensed=True) + sample[position + 1 :]
                for position, row in enumerate(sample)
            ]
            known = compute(get_backend("cpu"), readings[sample])
            require_equal(found[np.concatenate(places)], known)

        return Job(n_pairs(n_meters), "pairs", compute, verify, on_one_core)

    return build


def _linkage(_device: CudaBackend, tiny: bool) -> Job:
    readings = fleet(TINY_METERS if tiny else 100_000, 36)
    return _repeated_on_cpu(
        len(readings), "meters", lambda backend: gc.linkage(readings, backend=backend)
    )


def _medoids(_device: CudaBackend, tiny: bool) -> Job:
    readings = fleet(TINY_METERS if tiny else 1_000_000, 36)

    def compute(backend: Backend) -> Array:
        return gc.KMedoids(7, random_state=0, backend=backend).fit_predict(readings)

    return _repeated_on_cpu(len(readings), "meters", compute)


def _tricluster_scores(measure: str, n_instances: int) -> Builder:
    def build(_device: CudaBackend, tiny: bool) -> Job:
        cube, population = triclusters(8 if tiny else POPULATION, n_instances, "float32")

        uploaded = functools.cache(lambda backend: backend.upload(cube))  # as in a search

        def compute(backend: Backend, chosen: Population = population) -> Array:
            return backend.tricluster_terms(uploaded(backend), chosen, MEASURES[measure])

        def on_one_core() -> int:
            return len(compute(get_backend("cpu").in_job, population.take(slice(2000))))

        job = _repeated_on_cpu(len(population.sizes), "triclusters", compute, tolerance=1e-3)
        return job._replace(on_one_core=on_one_core)

    return build


def _cell_sums(_device: CudaBackend, tiny: bool) -> Job:
    readings, origins, cells, out = cell_inputs(3 if tiny else 10_000, 17_520, "float32")

    def compute(backend: Backend) -> Array:
        moments = np.empty_like(out)
        backend.cell_sums(readings, origins, cells, moments)
        return moments

    return _repeated_on_cpu(readings.size, "readings", compute)


BENCHMARKS = [
    Benchmark("RDPC, 36 steps", _distances("rdpc", 36), in_quick=True),
    Benchmark("RDPC, 365 steps", _distances("rdpc", 365)),
    Benchmark("RDPC, 17,520 steps", _distances("rdpc", 17_520)),
    Benchmark("complete linkage", _linkage, in_quick=True),
    Benchmark("DTW, 36 steps", _distances("dtw", 36)),
    Benchmark("DTW, 365 steps", _distances("dtw", 365)),
    Benchmark("DTW, 17,520 steps", _distances("dtw", 17_520, "float64")),
    Benchmark("GAK, 36 steps", _distances("gak", 36)),
    Benchmark("GAK, 365 steps", _distances("gak", 365)),
    Benchmark("GAK, 1,008 steps", _distances("gak", 1008, "float64")),
    Benchmark("k-medoids", _medoids),
    Benchmark("MSL, 50x2x3", _tricluster_scores("msl", 50)),
    Benchmark("MSL, 500x2x3", _tricluster_scores("msl", 500)),
    Benchmark("TRIQ, 500x2x3", _tricluster_scores("triq", 500)),
    Benchmark("time-point sums", _cell_sums),
]
