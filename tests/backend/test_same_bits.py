"""CUDA equals the CPU bit for bit, and both equal the definition."""

import numpy as np
import pytest

import gpuclust as gc
from gpuclust.backend import get_backend
from gpuclust.backend.cuda import tile as cuda_tile
from gpuclust.backend.protocol import Tile, row_offset
from gpuclust.distance.metrics import Measure
from gpuclust.distance.prepare import prepare, upload

from .. import emulator, naive
from ..support import assert_close, awkward_readings, run_python

# (meters, steps, parameters). Together they reach every variant, and each leaves partial tiles.
CASES = [
    (83, 12, {}),
    (83, 36, {}),
    (83, 36, {"weights": "increasing"}),
    (83, 36, {"weights": "decreasing", "alpha": 1}),
    (83, 36, {"weights": [5, 0.1, 2, 1]}),
    (70, 36, {"dtype": "float64"}),
    (70, 53, {"p": 0.2}),
    (70, 53, {"metric": "euclidean"}),
    (70, 301, {"metric": "correlation"}),
    (35, 301, {"metric": "euclidean", "dtype": "float64"}),
    (37, 200, {}),
    (37, 336, {}),
    (37, 365, {"weights": "decreasing"}),
    (19, 700, {}),
    (18, 600, {"p": 0.5, "weights": "increasing"}),
    (18, 777, {"p": 0.5}),
    (7, 777, {"p": 0.99, "dtype": "float64"}),
    (70, 301, {"p": 1}),
    (7, 8760, {}),
    (7, 4200, {"p": 1, "weights": "decreasing", "dtype": "float64"}),
]


@pytest.mark.parametrize(("n_meters", "n_steps", "parameters"), CASES, ids=str)
def test_every_variant(backend, n_meters, n_steps, parameters):
    X = awkward_readings(n_meters, n_steps)
    found = gc.pdist(X, backend=backend, **parameters)
    assert_close(found, naive.pdist(X, **{k: v for k, v in parameters.items() if k != "dtype"}))
    assert found.tobytes() == gc.pdist(X, backend="cpu", **parameters).tobytes()
    assert found[0] == 0


def test_the_cases_reach_every_variant():
    variants = []
    for _, n_steps, given in CASES:
        given = {"metric": "rdpc", "p": 0.1, "weights": "uniform", "dtype": "float32"} | given
        metric = Measure(given["metric"], 0.2, given["p"], given["weights"]).on(n_steps)
        variants.append(cuda_tile.choose_variant(metric.formula(np.dtype(given["dtype"])), n_steps))
    amounts = {variant.amount.split("<")[0] for variant in variants}
    assert amounts == {"Euclidean", "Correlation", "Network", "Summed", "Excess"}
    assert {(v.rows, v.columns) for v in variants} == {(4, 4), (4, 2), (2, 2), (2, 1), (1, 1)}


def test_cdist_equals_pdist_in_both_orders(backend):
    X = awkward_readings(83, 36)
    square = gc.cdist(X, X, backend=backend)
    assert np.array_equal(square, square.T)
    assert np.array_equal(square[np.triu_indices(83, 1)], gc.pdist(X, backend="cpu"))
    assert np.array_equal(square[5:8, 9:], gc.cdist(X[5:8], X[9:], backend=backend))


@pytest.mark.parametrize(
    ("n_meters", "n_steps", "p", "weights"),
    [
        (90, 36, 0.1, "uniform"),
        (37, 200, 0.1, "increasing"),
        (12, 777, 0.5, "uniform"),
        (12, 600, 0.5, "increasing"),
    ],
)
@pytest.mark.parametrize("in_parts", [False, True])
def test_near_and_farthest(backend, n_meters, n_steps, p, weights, in_parts, monkeypatch):
    if in_parts:  # as if pairs were so expensive that no rectangle fits in one call
        monkeypatch.setattr("gpuclust.backend.cpu.tile.CALL_STEPS", 1)
        monkeypatch.setattr(backend, "job_steps", 1)
        monkeypatch.setattr(backend, "busy_pairs", 1)
        monkeypatch.setattr(backend, "multiprocessors", 0, raising=False)
    monkeypatch.setattr(backend, "buffer_bytes", n_meters**2)  # several batches
    X, metric = awkward_readings(n_meters, n_steps), Measure("rdpc", 0.2, p, weights).on(n_steps)
    order = np.random.default_rng(0).permutation(n_meters).astype(np.int32)
    square = gc.cdist(X[order], X[order], p=p, weights=weights, backend="cpu")
    formula = metric.formula(square.dtype)
    series = upload(backend, prepare(X, metric, square.dtype)._replace(meters=order))
    bands = [(0, 1), (1, n_meters // 3), (n_meters // 3, n_meters)]
    rectangles = np.array([(*down, *across) for down in bands for across in bands], np.int32)

    known = np.array([square[a:b, c:d].max() for a, b, c, d in rectangles])
    for floors in (0 * known, np.nextafter(known, 0 * known), 2 * known):
        largest = backend.farthest(formula, series, series, rectangles, floors, np.inf)
        assert np.array_equal(largest, np.maximum(known, floors))

    height, found = float(np.sort(square, axis=None)[int(0.95 * square.size)]), []
    capacity = (n_meters - n_meters // 3) ** 2  # the largest rectangle, and less than all
    while len(rectangles):
        edges, n_done = backend.near(formula, series, rectangles, height, capacity)
        assert len(edges.first) <= capacity
        found, rectangles = found + list(zip(*edges)), rectangles[n_done:]
    assert sorted(found) == [
        (*at, square[at]) for at in zip(*np.nonzero(np.triu(square <= height, 1)))
    ]


@pytest.mark.parametrize("n", [46_342, 65_537, 3_000_000])
@pytest.mark.pitfall(1)
def test_the_last_pair_of_a_large_matrix(backend, n):
    last = n * (n - 1) // 2 - 1
    assert row_offset(np.int32(n - 2), np.int32(n), True) + n - 1 == last
    metric, dtype = Measure("euclidean").on(2), np.dtype(np.float32)
    host = prepare(np.array([[0.0, 0], [3, 4]]), metric, dtype)
    series = upload(backend, host._replace(meters=(np.arange(n) == n - 1).astype(np.int32)))
    for condensed, origin in ((True, last), (False, (n - 2) * n + n - 1)):
        out, tile = backend.empty(1, dtype), Tile(n - 2, n - 1, n - 1, n, n, condensed, origin)
        backend.distances(metric.formula(dtype), series, series, tile, out)
        assert backend.download(out).tolist() == [5]


def test_tiles_taller_than_a_grid(gpu, monkeypatch):
    monkeypatch.setattr(cuda_tile, "MAX_GRID", 2)
    X = awkward_readings(83, 12)
    assert np.array_equal(gc.pdist(X, backend=gpu), gc.pdist(X, backend="cpu"))


def test_device_input_gets_device_output(gpu):
    X = awkward_readings(20, 12)
    for data in (X, X + 1e9):  # the second is computed in float64, and narrowed on the device
        found = gc.pdist(gpu.upload(data), backend=gpu)
        assert gpu.holds(found)
        assert np.array_equal(found.get(), gc.pdist(data, backend="cpu"))
    assert gc.cdist(X[:3], gpu.upload(X), backend=gpu).get().shape == (3, 20)


def test_cupy_input_gets_cupy_trees_and_labels(gpu):
    if isinstance(gpu.xp, emulator.Emulator):
        pytest.skip("needs a GPU: these results are uploaded by CuPy itself")
    X = awkward_readings(20, 12)
    strided = gpu.xp.asfortranarray(gpu.upload(X))
    assert np.array_equal(gc.linkage(strided).get(), gc.linkage(X, backend="cpu"))
    assert gpu.holds(gc.HierarchicalClustering(3).fit(strided).labels_)
    assert gpu.holds(gc.pdist(strided, backend=get_backend("cpu")))


def test_narrower_vectors_and_one_thread_give_the_same_bits(cpu_only):
    code = """
import hashlib, gpuclust as gc
from tests.support import awkward_readings as fleet
cases = (300, 36, 0.1), (37, 200, 0.1), (18, 777, 0.5)
parts = [gc.pdist(fleet(n, steps), p=p) for n, steps, p in cases]
print(hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest())
"""
    assert run_python(code) == run_python(code, NUMBA_CPU_NAME="generic", NUMBA_NUM_THREADS="1")
