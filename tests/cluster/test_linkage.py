import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import gpuclust as gc
from gpuclust.fleet import canonical

from .. import naive
from ..support import FLEETS, merges_of, peer_linkage, readings, real_fleet

METHODS = ["complete", "average", "single"]


def sizes(tree, n_clusters):
    return sorted(np.bincount(gc.cut_tree(tree, n_clusters)), reverse=True)


def varying(fleet):
    return fleet[fleet.max(axis=1) > fleet.min(axis=1)]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.pitfall(14)
def test_equals_scipy_without_ties(backend, method):
    X = readings(200, 12)
    tree, known = gc.linkage(X, method, backend=backend), hierarchy.linkage(naive.pdist(X), method)
    assert np.array_equal(tree[:, [0, 1, 3]], known[:, [0, 1, 3]])
    assert np.allclose(tree[:, 2], known[:, 2], rtol=1e-5)


def test_reference_results_of_the_example():
    fleet = varying(gc.datasets.load_example())
    tree = gc.linkage(fleet)
    assert sizes(tree, 7) == [1136, 42, 10, 4, 3, 2, 2]
    assert tree[-3:, 2] == pytest.approx([440.22367385, 527.67628133, 719.42425086], rel=1e-6)
    assert gc.pdist(fleet).sum(dtype=float) == pytest.approx(56_449_820.877, rel=1e-7)
    assert gc.pdist(fleet, dtype=float).sum() == pytest.approx(56_449_820.877, abs=1e-3)
    assert sizes(gc.linkage(fleet / 1000), 7) == [429, 424, 172, 87, 61, 23, 3]


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("london_monthly_2013.csv.gz", [3451, 134, 26, 6, 3, 2, 2]),
        ("ucr_powercons.csv.gz", [235, 125]),
        ("ucr_italypowerdemand.csv.gz", [990, 106]),
        ("swiss_15min_7weeks.parquet", [138, 5]),
    ],
)
def test_reference_results_of_real_fleets(name, known):
    fleet = varying(real_fleet(name))
    if name.startswith("swiss"):
        heating = pd.read_csv(FLEETS / "swiss_heating_labels.csv", index_col=0).iloc[:, 0]
        fleet = fleet[heating.reindex(fleet.index).isin(["heat pump", "electric heating"])]
    assert sizes(gc.linkage(fleet), len(known)) == known


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.pitfall(11)
def test_ties_are_settled_by_the_readings_alone(backend, method):
    X = np.unique(np.random.default_rng(0).integers(0, 2, (90, 12)), axis=0)
    known = gc.linkage(X, method, alpha=1, backend="cpu")
    shuffle = np.random.default_rng(1).permutation(len(X))
    tree = gc.linkage(X[shuffle], method, alpha=1, backend=backend)
    leaves = tree[:, :2] < len(X)
    tree[:, :2][leaves] = shuffle[tree[:, :2][leaves].astype(int)]
    assert merges_of(tree) == merges_of(known)
    if method == "complete":
        assert merges_of(tree) == naive.greedy_complete_linkage(gc.cdist(X, X, alpha=1))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.pitfall(5)
def test_copies_and_multiples_give_a_valid_tree(method):
    X = readings(40, 12)
    assert hierarchy.is_valid_linkage(gc.linkage(np.vstack([X, X, 2 * X]), method, alpha=0))


def test_copies_count_in_average_linkage():
    X = readings(30, 12)[np.arange(100) ** 2 % 30]
    known = peer_linkage(naive.pdist(X).clip(0), "average")
    assert np.allclose(gc.linkage(X, "average")[:, 2], known[:, 2], rtol=1e-5, atol=1e-9)


@pytest.mark.pitfall(13)
def test_a_square_table_is_readings(backend):
    square = squareform(naive.pdist(readings(12, 5)))
    known = hierarchy.linkage(naive.pdist(square), "complete")
    assert np.allclose(gc.linkage(square, backend=backend), known, rtol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_tiny_fleets(method):
    assert gc.linkage(np.ones((1, 12)), method).shape == (0, 4)
    assert gc.linkage(np.ones((2, 12)), method).tolist() == [[0, 1, 0, 2]]
    with pytest.raises(ValueError, match="no meters"):
        gc.linkage(np.empty((0, 12)), method)


def test_refusals_give_the_figures():
    X = readings(200_000, 12)
    with pytest.raises(gc.BudgetError, match=r"Average .* 200,000 meters needs 340 GB.*complete"):
        gc.linkage(X, "average", memory="4GB")
    with pytest.raises(gc.BudgetError, match=r"Single .* needs 180 GB.*budget is 1 GB"):
        gc.linkage(X, "single", memory="1GB")
    with pytest.raises(gc.BudgetError, match=r"200,000 meters with 12 steps needs .* MB.*is 10 MB"):
        gc.linkage(X, memory="10MB")
    with pytest.raises(ValueError, match="complete, average, single, not 'ward'"):
        gc.linkage(X, "ward")


def test_readings_that_the_device_cannot_hold(emulated, monkeypatch):
    monkeypatch.setattr(emulated, "free_bytes", lambda: 1000)
    for function in (gc.linkage, gc.pdist):
        with pytest.raises(gc.BudgetError, match="Holding"):
            function(readings(100, 12), backend=emulated)


def test_cutting_agrees_with_scipy_and_checks_its_input():
    tree = hierarchy.linkage(readings(60, 3), "average")
    for k in (1, 2, 17, 59):
        assert np.array_equal(gc.cut_tree(tree, k), hierarchy.cut_tree(tree, k)[:, 0])
    with pytest.raises(ValueError, match="not a linkage matrix"):
        gc.cut_tree([[0, 4, 1, 2], [1, 3, 2, 3]], 1)


@pytest.mark.parametrize("batch", [1, 1 << 22])
def test_canonical_order_is_lexicographic(batch, monkeypatch):
    monkeypatch.setattr(canonical, "BATCH_READINGS", batch)
    X = np.random.default_rng(0).choice([-1.0, -0.0, 0.0], (3000, 9))
    found = canonical.canonical_order(X)
    assert np.array_equal(found.rows, np.lexsort(X.T[::-1]))
    assert np.array_equal(X[found.distinct], np.unique(X + 0.0, axis=0))
