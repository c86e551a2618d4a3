import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpuclust as gc

from .. import naive
from ..support import readings, real_fleet

COPIES = np.array([[1, 2, 3]] * 3 + [[5, 1, 9]] * 2)


@pytest.mark.parametrize("k", range(1, 6))
@pytest.mark.parametrize("linkage", ["complete", "average", "single"])
@pytest.mark.pitfall(9)
def test_exactly_k_clusters_despite_ties(k, linkage):
    assert set(gc.HierarchicalClustering(k, linkage=linkage).fit_predict(COPIES)) == set(range(k))


@pytest.mark.pitfall(9)
def test_exactly_k_clusters_among_real_duplicates():
    assert (
        len(set(gc.HierarchicalClustering(300).fit_predict(real_fleet("ucr_powercons.csv.gz"))))
        == 300
    )


@pytest.mark.parametrize("k", [0, -1, 6, 2.5, "3", None, True])
@pytest.mark.pitfall(10)
def test_bad_k_is_refused_before_any_kernel(k):
    with pytest.raises(ValueError, match="whole number from 1 to 5"):
        gc.HierarchicalClustering(k, backend=object()).fit(COPIES)


@pytest.mark.pitfall(10)
def test_tiny_fleets():
    assert gc.HierarchicalClustering(1).fit_predict(COPIES[:1]).tolist() == [0]
    assert gc.HierarchicalClustering(2).fit_predict(COPIES[2:4]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="no meters"):
        gc.HierarchicalClustering(1).fit(COPIES[:0])


@pytest.mark.pitfall(4, 6)
def test_every_meter_keeps_its_row():
    fleet = pd.DataFrame(readings(30, 12), index=[f"M{k}" for k in range(30)])
    fleet.iloc[3, :6] = fleet.iloc[4, 6:] = fleet.iloc[9] = np.nan
    fleet.iloc[11], fleet.iloc[12], fleet.iloc[13, 5] = 0.1, 0, np.nan
    model = gc.HierarchicalClustering(4).fit(fleet)
    unusual = {
        id_: status for id_, status in zip(model.meter_ids_, model.status_) if status != "ok"
    }
    left_out = {"M3": "gaps", "M4": "gaps", "M9": "empty", "M12": "zero"}
    assert unusual == left_out | {"M11": "constant", "M13": "filled"}
    assert list(fleet.index[model.labels_ == -1]) == list(left_out)
    assert np.array_equal(model.linkage_, gc.linkage(model.filled(), alpha=model.alpha_))
    strict = gc.HierarchicalClustering(4, min_coverage=1).fit(fleet)
    assert strict.status_[13] == "gaps"
    alone = gc.HierarchicalClustering(4).fit(fleet.dropna())
    assert np.array_equal(strict.labels_[fleet.notna().all(axis=1)], alone.labels_)


def test_automatic_alpha_balances_the_medians():
    X = readings(100, 12)
    amount, shape = np.median(naive.pdist(X, alpha=1)), np.median(naive.pdist(X, alpha=0))
    assert gc.HierarchicalClustering().fit(X).alpha_ == pytest.approx(
        shape / (amount + shape), rel=1e-5
    )


def test_the_default_partition_ignores_unit_and_row_order():
    fleet = gc.datasets.load_example()
    fleet = fleet.mask(np.random.default_rng(0).random(fleet.shape) < 0.05)
    model = gc.HierarchicalClustering().fit(fleet)
    assert model.profiles()["mean"].is_monotonic_increasing
    assert clone(model).fit(fleet[::-1]).filled()[::-1].equals(model.filled())
    for factor in (1e3, 1e-3, 1e-9):
        assert np.array_equal(clone(model).fit_predict(fleet[::-1] * factor)[::-1], model.labels_)
    assert clone(model).fit(fleet[::-1]).alpha_ == model.alpha_
    assert gc.HierarchicalClustering(alpha=0.2).fit(fleet).correlation_share_ == pytest.approx(
        0.009, abs=1e-3
    )


def test_automatic_alpha_when_all_have_one_shape():
    X = np.outer([1, 2, 3, 50, 51], np.arange(12.0))
    assert gc.HierarchicalClustering(2).fit_predict(X).tolist() == [0, 0, 0, 1, 1]


def test_bad_fleets():
    fleet = pd.DataFrame(readings(4, 3), index=list("ABCD"), columns=["jan", "feb", "mar"])
    for bad, message in (
        (fleet.set_axis(list("ABCB")), "duplicate meter id 'B'"),
        (fleet.assign(feb=[1, 2, np.inf, 4]), "meter 'C' has inf in column 'feb'"),
        (fleet.mask(np.eye(4, 3) + np.eye(4, 3, -3) > 0), "4 left out for lacking.*min_coverage="),
    ):
        with pytest.raises(ValueError, match=message):
            gc.HierarchicalClustering(2).fit(bad)


def test_pickles():
    model = gc.HierarchicalClustering(2).fit(COPIES)
    assert pickle.loads(pickle.dumps(model)).labels_.tolist() == [0, 0, 0, 1, 1]


@parametrize_with_checks([gc.HierarchicalClustering(3), gc.KMedoids(3), gc.KMeans(3, n_init=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
