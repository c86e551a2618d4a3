"""Estimated readings, exporters and a few missing homes must not decide the result."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import squareform

import gpuclust as gc
from gpuclust.cluster.stability import Refits

SOLAR = -np.array([2, 4, 7, 10, 12, 13, 13, 11, 8, 5, 3, 2]) / 7.5


def example():
    fleet = gc.datasets.load_example()
    return fleet[fleet.any(axis=1)].copy()


@pytest.mark.parametrize("share", [0.75, 0.95])
@pytest.mark.parametrize("decimals", [2, 1, 0])
def test_estimated_readings_do_not_collapse_alpha(share, decimals):
    fleet = example().to_numpy(copy=True)
    honest, estimated = gc.KMedoids(7).fit(fleet).alpha_, fleet[: int(share * len(fleet))]
    profile = fleet.mean(axis=0) / fleet.mean()
    estimated[:] = (estimated.mean(axis=1, keepdims=True) * profile).round(decimals)
    model = gc.KMedoids(7).fit(fleet)
    within = (fleet - pd.DataFrame(fleet).groupby(model.labels_).transform("mean")).to_numpy()
    assert honest / 3 < model.alpha_ < 3 * honest
    assert 1 - np.square(within).mean() / fleet.var(axis=0).mean() > 0.8


def test_copies_at_one_scale_do_not_inflate_alpha():
    fleet = example().to_numpy(copy=True)
    honest = gc.HierarchicalClustering(7).fit(fleet).alpha_
    fleet[:900] = fleet.mean(axis=0) + np.random.default_rng(0).normal(0, 0.01, (900, 12))
    assert honest / 3 < gc.HierarchicalClustering(7).fit(fleet).alpha_ < 3 * honest


@pytest.mark.parametrize("site", [20_000 * SOLAR, 3000 * SOLAR, 20_000 * (SOLAR + 1)])
def test_an_exporter_is_set_aside_with_the_high_users(site, tmp_path):
    fleet, settings = example(), {"n_clusters": 3, "peel": True, "alpha": 0.002}
    expected = gc.HierarchicalClustering(**settings).fit_predict(fleet)
    fleet.loc["site"] = site
    model = gc.HierarchicalClustering(**settings).fit(fleet)
    assert (expected == 0).sum() > 20 and list(model.labels_) == [*expected, 0]
    assert model.profiles().description.iloc[0].startswith(("high use", "very high use"))
    model.save(tmp_path / "model.npz")
    assert list(gc.load(tmp_path / "model.npz").labels_) == list(model.labels_)


def test_a_few_small_exporters_do_not_stop_the_peeling():
    rng = np.random.default_rng(0)
    fleet = np.repeat([-9.0, 10, 14], [2, 90, 8])[:, None] + rng.normal(0, 0.1, (100, 6))
    labels = gc.HierarchicalClustering(1, peel=True, metric="euclidean").fit_predict(fleet)
    assert list(labels) == [0] * 2 + [1] * 90 + [0] * 8


def test_a_released_model_with_an_exporter_keeps_its_labels():
    model = gc.load(Path(__file__).parents[1] / "saved" / "exporter_1.npz")
    assert np.bincount(model.labels_).tolist() == [0, 1, 92, 8]
    assert (model.recut(3).labels_ == 0).sum() > 1


def test_isolation_is_the_least_cophenetic_distance(run, tmp_path):
    fleet = example()[:200].copy()
    fleet.loc["odd"], fleet.loc["vacant"] = [3000, 0] * 6, 0
    model = gc.HierarchicalClustering(3).fit(fleet)
    heights = squareform(cophenet(model.linkage_)) + np.diag(np.full(201, np.inf))
    np.testing.assert_array_equal(model.isolation_, [*heights.min(axis=1), np.nan])
    fleet.to_csv("in.csv")
    run("cluster in.csv -k 3 --out out")
    written = pd.read_csv("out/labels.csv", index_col=0).isolation
    np.testing.assert_allclose(written, model.isolation_)
    listed = (tmp_path / "out" / "report.html").read_text().partition("most isolated")[2]
    assert listed.partition("<td>")[2].startswith("odd<")


def test_cluster_stability_is_the_mean_best_jaccard_index():
    labels, sample = np.array([0, 0, 0, 1, 1, 2, 3]), np.arange(6)
    places, found = [np.arange(5), np.arange(1, 6)], [[0, 0, 1, 1, 1], [4, 4, 2, 2, 2]]
    expected = [(2 / 3 + 1) / 2, 2 / 3, 1 / 3, np.nan]
    np.testing.assert_allclose(Refits(sample, places, found).by_cluster(labels), expected)


@pytest.mark.parametrize("estimator", [gc.HierarchicalClustering, gc.KMedoids, gc.KMeans])
def test_a_separate_cluster_is_steadier_than_slices_of_a_ball(estimator):
    fleet = np.random.default_rng(0).normal(100, 1, (400, 8))
    fleet[:60] += 10 * np.arange(8)
    *slices, separate = estimator(4).fit(fleet).profiles().stability
    assert separate == 1 and max(slices) < 0.75


def test_dropping_a_few_homes_does_not_move_k():
    fleet, rng = example(), np.random.default_rng(0)
    model = gc.HierarchicalClustering("auto", peel=True)
    ks = {model.fit(fleet.sample(len(fleet) - 12, random_state=rng)).n_clusters_ for _ in range(8)}
    assert ks == {model.fit(fleet).n_clusters_}
