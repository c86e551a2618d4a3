"""Small jobs that must give the same result on the device and on the CPU, for every kernel.

They leave partial blocks, and are small enough for the emulator and for compute-sanitizer.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import gpuclust as gc
from gpuclust.backend.protocol import Array, Backend, Edges, Formula, Series
from gpuclust.cluster.complete.clusters import gather_clusters
from gpuclust.cluster.complete.compare import PROBE
from gpuclust.cluster.complete.edges import Search
from gpuclust.distance.metrics import PAPER_ALPHA, Measure
from gpuclust.distance.precision import FLOAT32, FLOAT64
from gpuclust.distance.prepare import prepare, upload
from gpuclust.distance.space import Space
from gpuclust.executor import Executor
from gpuclust.tricluster.scores import ALL_TERMS

from .jobs import SIGMA, cell_inputs, fleet, triclusters

type Compute = Callable[[Backend], Array]

RDPC, DTW = Measure("rdpc", PAPER_ALPHA), Measure("dtw")


class Check(NamedTuple):
    """`compute` must launch `kernel`, and agree with the CPU: in every bit, or to a `tolerance`."""

    kernel: str  # as "file.cu: function"
    name: str
    compute: Compute
    in_quick: bool = False
    tolerance: float = 0.0

    @property
    def source(self) -> str:
        """The kernel's file. The checks of one file share a process."""
        return self.kernel.partition(":")[0]


def _pdist(n_meters: int, n_steps: int, **parameters: Any) -> Compute:
    return lambda backend: gc.pdist(fleet(n_meters, n_steps), backend=backend, **parameters)


def _cdist(rows: tuple[int, int], columns: tuple[int, int], **parameters: Any) -> Compute:
    return lambda backend: gc.cdist(fleet(*rows), fleet(*columns), backend=backend, **parameters)


def _in_short_launches(compute: Compute) -> Compute:
    """Run as if the pairs were so expensive that each launch can only take the least possible."""

    def hurried(backend: Backend) -> Array:
        backend = copy.copy(backend)
        backend.job_steps = 1
        return compute(backend)

    return hurried


def _rectangles(
    backend: Backend, dtype: np.dtype[Any], n_steps: int, measure: Measure
) -> tuple[Formula, Series, Array]:
    metric = measure.on(n_steps)
    series = upload(backend, prepare(fleet(90, n_steps), metric, dtype))
    spans = (0, 1), (1, 23), (23, 90)
    rectangles = np.array([(*down, *across) for down in spans for across in spans], np.int32)
    return metric.formula(dtype), series, rectangles


def _sorted(edges: Edges) -> Array:
    return np.column_stack(edges)[np.lexsort(edges[:2])]


def _near(dtype: np.dtype[Any], n_steps: int = 36, measure: Measure = RDPC) -> Compute:
    def compute(backend: Backend) -> Array:
        height = 40.0 if n_steps <= 36 else 2.0
        return _sorted(
            backend.near(*_rectangles(backend, dtype, n_steps, measure), height, 90 * 90)[0]
        )

    return compute


def _probed(dtype: np.dtype[Any]) -> Compute:
    """The edges of a round of complete linkage, between clusters of 1 to 18 similar meters."""

    def compute(backend: Backend) -> Array:
        readings, metric = fleet(90, 36), RDPC.on(36)
        order = np.argsort(readings.mean(axis=1))
        space = Space(Executor(backend), metric, prepare(readings, metric, dtype, order))
        owners = np.repeat(np.arange(15), [1, 1, 18, 2, 3, 9, 1, 17, 4, 5, 8, 2, 6, 12, 1])
        firsts = np.searchsorted(owners, owners)
        joined = np.flatnonzero(firsts != np.arange(90))
        clusters = gather_clusters(space, Edges(firsts[joined], joined, np.zeros(len(joined))))
        found = Search(space, clusters, PROBE).edges([np.array([[0, 15] * 2], np.int32)], 90.0, 225)
        return _sorted(Edges.join(found))

    return compute


def _farthest(dtype: np.dtype[Any], n_steps: int = 36, measure: Measure = RDPC) -> Compute:
    def compute(backend: Backend) -> Array:
        formula, series, rectangles = _rectangles(backend, dtype, n_steps, measure)
        floors = np.zeros(len(rectangles), dtype)
        return backend.farthest(formula, series, series, rectangles, floors, np.inf)

    return compute


def _tricluster_terms(dtype: str) -> Compute:
    def compute(backend: Backend) -> Array:
        cube, population = triclusters(5, 50, dtype)
        return backend.tricluster_terms(backend.upload(cube), population, ALL_TERMS)

    return compute


def _cell_sums(dtype: str) -> Compute:
    def compute(backend: Backend) -> Array:
        readings, origins, cells, out = cell_inputs(5, 700, dtype)
        backend.cell_sums(readings, origins, cells, out)
        return out

    return compute


TILE = "tile.cu: distances"
RTH_LARGEST = "select.cu: rth_largest"
RANKED_SUM = "select.cu: ranked_sum"
WARPED = "warp.cu: warped"
BY_BLOCKS = "farthest.cu: farthest_by_blocks"
BY_WARPS = "farthest.cu: farthest_by_warps"
TRICLUSTER = "tricluster.cu: tricluster_terms"

CHECKS = [
    Check(TILE, "RDPC, 36 steps", _pdist(83, 36), in_quick=True),
    Check(TILE, "RDPC, a thin tile", _cdist((5, 36), (83, 36))),
    Check(TILE, "RDPC, float64", _pdist(70, 36, dtype="float64")),
    Check(TILE, "RDPC, 365 steps", _pdist(37, 365, weights="decreasing")),
    Check(TILE, "RDPC, all steps", _pdist(70, 301, p=1)),
    Check(TILE, "Euclidean", _pdist(70, 53, metric="euclidean")),
    Check(TILE, "correlation", _pdist(70, 301, metric="correlation")),
    Check(RTH_LARGEST, "777 steps", _pdist(9, 777, p=0.5), in_quick=True),
    Check(RTH_LARGEST, "17,520 steps", _pdist(7, 17_520)),
    Check(
        RANKED_SUM, "in shared memory", _pdist(9, 132, p=0.99, weights="increasing"), in_quick=True
    ),
    Check(
        RANKED_SUM, "in global memory", _pdist(4, 4200, p=1, weights="decreasing", dtype="float64")
    ),
    Check(WARPED, "DTW", _pdist(23, 53, metric="dtw")),
    Check(WARPED, "DTW, resumed", _in_short_launches(_pdist(23, 53, metric="dtw")), in_quick=True),
    Check(WARPED, "DTW in a band", _cdist((19, 67), (35, 72), metric="dtw", band=5)),
    Check(WARPED, "GAK", _pdist(23, 36, metric="gak", sigma=SIGMA)),
    Check(
        WARPED,
        "GAK, float64, resumed",
        _in_short_launches(_pdist(23, 36, metric="gak", sigma=SIGMA, dtype="float64")),
    ),
    Check("near.cu: candidates", "36 steps", _near(FLOAT32), in_quick=True),
    Check("near.cu: candidates", "365 steps", _near(FLOAT32, 365)),
    Check("near.cu: confirm", "float32", _near(FLOAT32), in_quick=True),
    Check("near.cu: confirm", "float64", _near(FLOAT64)),
    Check("near.cu: probe", "float32", _probed(FLOAT32), in_quick=True),
    Check("near.cu: probe", "float64", _probed(FLOAT64)),
    Check(BY_BLOCKS, "float32", _farthest(FLOAT32), in_quick=True),
    Check(BY_BLOCKS, "float64", _farthest(FLOAT64)),
    Check(BY_WARPS, "36 steps", _farthest(FLOAT32), in_quick=True),
    Check(BY_WARPS, "365 steps", _farthest(FLOAT32, 365)),
    Check("reduce.cu: near", "float32", _near(FLOAT32, 12, DTW), in_quick=True),
    Check("reduce.cu: near", "float64", _near(FLOAT64, 12, DTW)),
    Check("reduce.cu: farthest", "float32", _farthest(FLOAT32, 12, DTW), in_quick=True),
    Check("reduce.cu: farthest", "float64", _farthest(FLOAT64, 12, DTW)),
    # These sums run in another order on each back end, and use each one's own arctangent.
    Check(TRICLUSTER, "float32", _tricluster_terms("float32"), in_quick=True, tolerance=1e-4),
    Check(TRICLUSTER, "float64", _tricluster_terms("float64"), tolerance=1e-11),
    Check("cells.cu: cell_sums", "float32", _cell_sums("float32"), in_quick=True),
    Check("cells.cu: cell_sums", "float64", _cell_sums("float64")),
]
