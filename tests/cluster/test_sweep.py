"""Complete linkage without the matrix, under budgets that force many rounds."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuclust as gc
from gpuclust.cluster.complete import budget, chain, compare, edges, finish, settle, sweep
from gpuclust.distance import bounds, screen, tiling

from .. import naive
from ..support import merges_of, peer_linkage, readings, real_fleet, run_python, same_merges


def forced(X, capacity, dense_clusters, **parameters):
    """Run with tiny blocks and batches, so that a few hundred meters meet every branch.

    Patch only what Python reads: numba would freeze a patched constant into its disk cache.
    """
    with pytest.MonkeyPatch.context() as patch:
        plan = budget.Plan(capacity, dense_clusters)
        patch.setattr("gpuclust.cluster.linkage.plan_memory", lambda *_: plan)
        patch.setattr(screen, "BLOCK", 4)
        patch.setattr(screen, "WINDOW", 3)
        patch.setattr(edges, "PROBE", 2)
        patch.setattr(sweep, "LOOK", 3)
        patch.setattr(compare, "LARGE", 4)
        patch.setattr(settle, "TRIAL_STEPS", 100)
        patch.setattr(tiling, "PIECE_STEPS", 1)
        patch.setattr(tiling, "PIECE_WIDTH_STEPS", 1)
        patch.setattr(chain, "BATCH", 50)
        patch.setattr(finish, "BATCH", 500)
        return gc.linkage(X, **parameters)


def oracle(X, **parameters):
    """The greedy tree on rows in lexicographic order."""
    return naive.greedy_complete_linkage(gc.cdist(X, X, backend="cpu", **parameters))


def in_order(X):
    return X[np.lexsort(X.T[::-1])]


SORTS = {
    "smooth": lambda rng, n: readings(n, 36, rng),
    "levels": lambda rng, n: rng.lognormal(0, 2, (n, 1)) + 0.01 * rng.normal(size=(n, 36)),
    "flat": lambda rng, n: rng.integers(0, 40, (n, 1)) * np.ones(36),
    "whole": lambda rng, n: rng.poisson(rng.choice([0.05, 0.5, 20], (n, 1)), (n, 36)) * 1.0,
    "plateau": lambda rng, n: rng.integers(0, 2, (n, 36)) * 1.0,
    "spikes": lambda rng, n: np.eye(36)[rng.integers(36, size=n)] * rng.integers(1, 9, (n, 1)),
    "copies": lambda rng, n: readings(n, 36, rng)[rng.integers(n // 3 + 1, size=n)],
}


@settings(max_examples=150)
@given(
    sort=st.sampled_from(list(SORTS)),
    n_meters=st.integers(2, 300),
    seed=st.integers(0, 1000),
    offset=st.sampled_from([0, 0, 1e4, 1e7]),
    metric=st.sampled_from(["rdpc", "rdpc", "rdpc", "correlation", "euclidean"]),
    alpha=st.sampled_from([0, 0.01, 0.2, 1]),
    weights=st.sampled_from(["uniform", "increasing", "decreasing", (0.01, 5, 0.1, 9)]),
    dtype=st.sampled_from(["float32", "float64"]),
    capacity=st.sampled_from([64, 300, 5000]),
    dense_clusters=st.sampled_from([1, 7, 60]),
)
def test_equals_the_greedy_oracle(
    sort, n_meters, seed, offset, capacity, dense_clusters, **parameters
):
    X = in_order(SORTS[sort](np.random.default_rng(seed), n_meters) + offset)
    if parameters["metric"] != "rdpc":
        del parameters["alpha"], parameters["weights"]
    if parameters["dtype"] == "float32":
        X = in_order(
            X.astype(np.float32)
        )  # or float64 might be chosen, and narrowed by cdist alone
    assert merges_of(forced(X, capacity, dense_clusters, **parameters)) == oracle(X, **parameters)


@pytest.mark.parametrize("sort", SORTS)
@pytest.mark.parametrize("parameters", [{"metric": "dtw"}, {"metric": "gak", "sigma": 5}], ids=str)
def test_warping_equals_the_greedy_oracle(sort, parameters):
    X = in_order(SORTS[sort](np.random.default_rng(0), 120).astype(np.float32))
    for capacity, dense_clusters in ((64, 1), (5000, 20)):
        tree = forced(X, capacity, dense_clusters, **parameters)
        assert same_merges(tree, gc.cdist(X, X, **parameters))
        assert np.array_equal(tree, gc.linkage(X, **parameters))


@pytest.mark.parametrize(("sort", "alpha"), [("smooth", 0.2), ("plateau", 1)])
@pytest.mark.pitfall(11)
def test_every_back_end_gives_one_tree(backend, sort, alpha):
    # The emulator checks a whole block of threads for each tiny rectangle, which takes minutes.
    is_emulated = backend.info.device.startswith("emulator")
    n_meters, *plan = (36, 160, 7) if is_emulated else (70, 600, 9)
    X = in_order(SORTS[sort](np.random.default_rng(0), n_meters))
    assert merges_of(forced(X, *plan, alpha=alpha, backend=backend)) == oracle(X, alpha=alpha)


@pytest.mark.parametrize(("n_steps", "weights"), [(777, "uniform"), (600, "increasing")])
def test_long_series(n_steps, weights):
    X, parameters = in_order(readings(120, n_steps)), {"p": 0.5, "weights": weights}
    assert merges_of(forced(X, 300, 12, **parameters)) == oracle(X, **parameters)


def test_a_height_that_merges_nothing_is_raised(monkeypatch):
    monkeypatch.setattr(sweep.HeightSample, "height", lambda *_, **__: 0.0)
    X = in_order(readings(60, 36))
    assert merges_of(forced(X, 300, 5)) == oracle(X)


def test_a_metric_without_bounds(monkeypatch):
    monkeypatch.setattr(bounds, "_HAS_AMOUNT", ())
    monkeypatch.setattr(bounds, "_HAS_SHAPE", ())
    X = in_order(readings(200, 36))
    assert merges_of(forced(X, 300, 20)) == oracle(X)


@pytest.mark.parametrize("source", ["generated", "london_monthly_2013.csv.gz"])
@pytest.mark.parametrize("alpha", [0.2, 0.002])
def test_heights_equal_fastclusters(source, alpha, monkeypatch):
    X = gc.datasets.make_fleet(4000) if source == "generated" else real_fleet(source)
    rounds, one_round = [], sweep._round
    monkeypatch.setattr(sweep, "_round", lambda *a: rounds.append(1) or one_round(*a))
    tree = gc.linkage(X, alpha=alpha, memory=X.shape[0] * (8 * X.shape[1] + 330))
    assert len(rounds) >= 5
    known = peer_linkage(gc.pdist(X, alpha=alpha), "complete")
    assert np.array_equal(tree[:, 2], known[:, 2])
    assert np.array_equal(tree, gc.linkage(X, alpha=alpha))


def test_thousands_of_zero_identical_and_constant_meters():
    X = readings(9000, 12)
    X[:3000], X[3000:5000], X[5000:8000] = 0, X[-1], X[5000:8000, :1]
    # Without the amount, all 6,000 constant meters are at distance 0: 18 million ties.
    tree = gc.linkage(X, alpha=0, memory="8MB")
    rest = peer_linkage(gc.pdist(X[7999:], alpha=0), "complete")
    assert np.array_equal(tree[:, 2], np.append(np.zeros(7999), rest[:, 2]))


@pytest.mark.pitfall(1)
def test_a_fleet_past_32_bit_indices_keeps_to_its_budget():
    X = gc.datasets.make_fleet(66_000, 12).to_numpy()
    gc.linkage(X[:3000])  # compiling allocates too
    tracemalloc.start()
    try:
        tree = gc.linkage(X, memory="60MB", backend="cpu")
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()
    assert np.array_equal(tree, gc.linkage(X))
    naive.check_sampled_merges(X, tree, np.random.default_rng(0), count=8, largest=300)


def test_one_tree_for_any_number_of_threads(cpu_only):
    code = """
import hashlib, gpuclust as gc
print(hashlib.sha256(gc.linkage(gc.datasets.make_fleet(9000), alpha="auto")).hexdigest())
"""
    assert run_python(code, NUMBA_NUM_THREADS="1") == run_python(code, NUMBA_NUM_THREADS="5")


@pytest.mark.parametrize("method", ["complete", "single"])
def test_progress_rises_to_one(method):
    reports = []
    gc.linkage(readings(3000, 12), method, progress=reports.append)
    fractions = [report.fraction for report in reports]
    assert fractions == sorted(fractions)
    assert (reports[0], reports[-1]) == ((0, None, 3000), (1, 0, 1))
