"""The kernels of near.cu and farthest.cu lose no pair, and keep the far ones on the device."""

import numpy as np
import pytest

import gpuclust as gc
from gpuclust.backend.cuda.near import has_lower_bound
from gpuclust.backend.protocol import Probes
from gpuclust.distance.metrics import Measure
from gpuclust.distance.prepare import prepare, step_order, upload

from ..support import awkward_readings, readings


def prepared(backend, X, dtype="float32", **parameters):
    """Return the formula, the series on the device, and the CPU's square of distances."""
    X = X.astype(dtype)
    given = {"alpha": 0.2} | parameters if "metric" not in parameters else parameters
    metric = Measure(**given).on(X.shape[1])
    square = gc.cdist(X, X, backend="cpu", dtype=dtype, **given)
    series = upload(backend, prepare(X, metric, square.dtype))
    return metric.formula(square.dtype), series, square


def all_near(backend, formula, series, rectangles, height, capacity, probes=None):
    found, rectangles = [], np.array(rectangles, np.int32)
    while len(rectangles):
        edges, n_done = backend.near(formula, series, rectangles, height, capacity, probes)
        assert n_done > 0 and len(edges.first) <= capacity
        found += zip(*edges)
        rectangles = rectangles[n_done:]
    return sorted(found)


def within(square, height):
    return [(*at, square[at]) for at in zip(*np.nonzero(np.triu(square <= height, 1)))]


def spikes():
    """Meters that differ at one step of each group, so that the bound is the distance itself."""
    X = np.full((70, 36), 1000.0)
    X[:, step_order(36)[[0, 12, 20, 28]]] += readings(70, 4)
    return X


def same_shapes():
    """Rounding alone separates the shapes, and the dot product cannot resolve it."""
    return readings(1, 36) * np.linspace(1, 1.001, 70)[:, None]


@pytest.mark.parametrize(
    ("X", "parameters"),
    [
        (spikes(), {"alpha": 1}),
        (spikes(), {"alpha": 1, "weights": "increasing"}),
        (same_shapes(), {"alpha": 1e-9}),
        (awkward_readings(70, 36), {"weights": [5, 0.1, 2, 1]}),
        (awkward_readings(70, 36), {"dtype": "float64"}),
        (awkward_readings(70, 53), {}),
    ],
    ids=["tight", "tight and increasing", "same shapes", "any weights", "float64", "odd length"],
)
def test_the_lower_bound_keeps_a_pair_at_the_very_height(gpu, X, parameters):
    formula, series, square = prepared(gpu, X, **parameters)
    assert has_lower_bound(formula, X.shape[1])
    # Each rectangle is one pair at its own distance; the last is all of them at the median.
    for row in range(0, 60, 3):
        pair, height = [(row, row + 1, row + 1, row + 2)], square[row, row + 1]
        assert all_near(gpu, formula, series, pair, height, 1) == [(row, row + 1, height)]
    height = np.median(square)
    assert all_near(gpu, formula, series, [(0, 70, 0, 70)], height, 4900) == within(square, height)


@pytest.mark.parametrize("parameters", [{}, {"metric": "euclidean"}], ids=str)
@pytest.mark.parametrize("is_cramped", [False, True])
def test_probes_give_the_largest_distance_between_spans(gpu, parameters, is_cramped, monkeypatch):
    X = readings(90, 36)
    formula, series, square = prepared(gpu, X[np.argsort(X.mean(axis=1))], **parameters)
    sizes = np.array([1, 1, 16, 2, 3, 9, 1, 15, 4, 5, 8, 2, 6, 12, 5])
    starts = np.cumsum(sizes) - sizes
    probes = Probes(*series, gpu.upload(np.column_stack([starts, starts + sizes]).astype(np.int32)))
    leaders = series._replace(meters=gpu.upload(starts.astype(np.int32)))
    largest = np.maximum.reduceat(np.maximum.reduceat(square, starts), starts, axis=1)
    height = np.median(largest)
    assert len(within(largest, height)) < len(within(square[np.ix_(starts, starts)], height))
    if is_cramped:  # queues overflow, and each launch does the least that it can
        for name in ("buffer_bytes", "job_steps", "busy_pairs"):
            monkeypatch.setattr(gpu, name, 1)
    rectangles = [(0, 15, left, left + 1) for left in range(15)]
    found = all_near(gpu, formula, leaders, rectangles, height, 15 if is_cramped else 225, probes)
    assert gpu.can_probe(formula, 36) and found == within(largest, height)


def test_rectangles_of_all_sizes_share_a_launch(gpu, monkeypatch):
    monkeypatch.setattr("gpuclust.backend.cuda.blocks.GRID_BLOCKS", 2)  # several to a block
    monkeypatch.setattr(gpu, "multiprocessors", 2)
    formula, series, square = prepared(gpu, awkward_readings(100, 36))
    corners = np.sort(np.random.default_rng(0).choice(101, (30, 2, 2)), axis=2).reshape(30, 4)
    rectangles = corners[(np.diff(corners)[:, ::2] > 0).all(axis=1)].astype(np.int32)
    known = np.array([square[a:b, c:d].max() for a, b, c, d in rectangles])
    assert np.array_equal(
        gpu.farthest(formula, series, series, rectangles, 0 * known, np.inf), known
    )

    limit = np.median(known)
    found = gpu.farthest(formula, series, series, rectangles, 0 * known, limit)
    assert np.where(known > limit, (limit < found) & (found <= known), found == known).all()
