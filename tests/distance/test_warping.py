"""DTW and GAK."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import gpuclust as gc
from gpuclust.backend.cuda import warp

from .. import naive
from ..support import (
    assert_close,
    awkward_readings,
    optional_import,
    readings,
    real_fleet,
    same_merges,
)

# (steps of A, steps of B, parameters). Strips are left partial, and lines wrap around their ring.
CASES = [
    (36, 36, {"metric": "dtw"}),
    (1, 1, {"metric": "dtw"}),
    (53, 72, {"metric": "dtw"}),
    (72, 72, {"metric": "dtw", "band": 0}),
    (72, 72, {"metric": "dtw", "band": 3}),
    (67, 72, {"metric": "dtw", "band": 5}),
    (77, 69, {"metric": "dtw", "band": 8}),
    (53, 53, {"metric": "dtw", "band": 20, "dtype": "float64"}),
    (36, 36, {"metric": "gak", "sigma": 200}),
    (1, 12, {"metric": "gak", "sigma": 200}),
    (53, 35, {"metric": "gak", "sigma": 30}),
    (35, 35, {"metric": "gak", "sigma": 0.01}),
    (17, 17, {"metric": "gak", "sigma": 200, "dtype": "float64"}),
]


@pytest.mark.parametrize(("n", "m", "parameters"), CASES, ids=str)
def test_the_definition_and_the_same_bits(backend, n, m, parameters, monkeypatch):
    monkeypatch.setattr(warp, "MAX_BLOCKS", 1)  # so that a thread takes several pairs
    A, B = awkward_readings(19, n), awkward_readings(35, m)
    B[1] = np.resize(A[0], m)
    found = gc.cdist(A, B, backend=backend, **parameters)
    assert_close(found, naive.cdist(A, B, **{k: v for k, v in parameters.items() if k != "dtype"}))
    assert np.array_equal(found, gc.cdist(B, A, backend="cpu", **parameters).T)
    assert n != m or found[0, 1] == 0


@pytest.mark.filterwarnings("ignore:h5py")
@pytest.mark.parametrize(
    "name", ["london_monthly_2013.csv.gz", "london_daily_2013.parquet", "ucr_powercons.csv.gz", ""]
)
def test_against_tslearn(name):
    metrics = optional_import("tslearn.metrics")
    X = real_fleet(name).to_numpy()[:14] if name else readings(14, 48)
    assert_close(squareform(gc.pdist(X, "dtw")), metrics.cdist_dtw(X))
    banded = metrics.cdist_dtw(X, global_constraint="sakoe_chiba", sakoe_chiba_radius=4)
    assert_close(squareform(gc.pdist(X, "dtw", band=4)), banded)
    sigma = gc.HierarchicalClustering(1, metric="gak").fit(X).sigma_
    assert sigma == pytest.approx(metrics.sigma_gak(X, 2000, random_state=0), rel=0.15)
    assert (
        np.abs(squareform(gc.pdist(X, "gak")) - 1 + metrics.cdist_gak(X, sigma=sigma)).max() < 1e-4
    )


def test_gak_is_stable_on_long_series():
    """The sums over alignments are near 10 ** 3000 here."""
    X = 5 + np.sin(np.arange(4000) / 9 + np.arange(4)[:, None] / 20)
    X[3] = 1e6
    found = gc.pdist(X, "gak", sigma=60)
    assert 0 < found[0] < found[1] < 1 == found[2]
    short = X[:3, :600]  # already past float64's range
    assert np.abs(gc.cdist(short, short, "gak", sigma=9) - naive.gak(short, short, 9)).max() < 1e-4


def test_the_bandwidth_ignores_unit_order_and_form():
    X = readings(40, 12)
    known = squareform(gc.pdist(X, "gak"))
    assert np.array_equal(gc.cdist(X, X, "gak"), known)
    assert np.array_equal(squareform(gc.pdist(X[::-1], "gak"))[::-1, ::-1], known)
    for unit in (1000, 1e-20):
        assert np.allclose(squareform(gc.pdist(X * unit, "gak")), known, atol=1e-5)
    assert gc.pdist(np.ones((3, 5)), "gak").tolist() == [0, 0, 0]
    assert 0 < gc.pdist(np.eye(2, 50), "gak")[0] < 1  # the median gap is 0


@pytest.mark.parametrize(
    "parameters", [{"metric": "dtw", "band": 3}, {"metric": "gak", "sigma": 40}]
)
def test_complete_linkage_without_the_matrix(backend, parameters, monkeypatch):
    monkeypatch.setattr("gpuclust.cluster.complete.budget.DENSE_METERS", 0)
    X = np.unique(readings(700 if backend.info.name == "cpu" else 90, 12).round(), axis=0)
    tree = gc.linkage(X, backend=backend, **parameters)
    assert np.array_equal(tree, gc.linkage(X, backend="cpu", **parameters))
    assert same_merges(tree, squareform(gc.pdist(X, backend="cpu", **parameters)))


@pytest.mark.parametrize("metric", ["dtw", "gak"])
def test_other_linkages_and_saved_models(metric, tmp_path):
    X = readings(600, 12)
    expected = hierarchy.linkage(gc.pdist(X, metric).astype(float), "average")
    assert np.allclose(gc.linkage(X, "average", metric)[:, 2], expected[:, 2])
    model = gc.HierarchicalClustering(30, metric=metric).fit(X)
    model.save(tmp_path / "model.npz")
    assert np.array_equal(gc.load(tmp_path / "model.npz").predict(X[::3]), model.labels_[::3])


def test_pairs_at_gaks_largest_distance_keep_their_true_order(backend):
    X = np.repeat([[1.0], [1000], [1100]], 5, axis=0) + readings(15, 12) / 1000
    assert (gc.cdist(X[:5], X[5:], "gak", sigma=1) == 1).all()
    given = {"metric": "gak", "sigma": 1, "backend": backend}
    assert gc.KMedoids(3, **given).fit(X).predict(X[[-1]] + 500).tolist() == [2]
    tree = gc.HierarchicalClustering(2, **given).fit(X)
    assert tree.labels_.tolist() == [0] * 5 + [1] * 10 and tree.linkage_[-1, 2] == 1
    assert tree.assign(X[[-1]] + 500)[["cluster", "distance"]].to_numpy().tolist() == [[1, 1]]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"metric": "dtw", "band": 1}, "band=1 is too narrow: A has 5 steps and B has 8.*least 3"),
        ({"metric": "dtw", "band": -1}, "band must be a whole number"),
        ({"metric": "dtw", "band": 0.1}, "band must be a whole number"),
        ({"metric": "gak", "sigma": 0}, "sigma, the bandwidth, must be a positive"),
        ({"metric": "gak", "sigma": np.nan}, "sigma, the bandwidth, must be a positive"),
        ({"metric": "gak", "band": 3}, "band is a parameter of the metric dtw, not of gak"),
        ({"metric": "dtw", "alpha": 0.5}, "alpha is a parameter of the metric rdpc, not of dtw"),
        ({"metric": "euclidean", "weights": [1]}, "weights is a parameter of the metric rdpc"),
        ({"sigma": 2}, "sigma is a parameter of the metric gak, not of rdpc"),
        ({"metric": "euclidean"}, "A has 5 steps and B has 8"),
    ],
)
def test_bad_input(parameters, message):
    with pytest.raises(ValueError, match=message):
        gc.cdist(readings(2, 5), readings(3, 8), **parameters)
