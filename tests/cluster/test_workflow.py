"""Peeling, scores, profiles and stability, against plain computations."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score, silhouette_score

import gpuclust as gc
from gpuclust.cluster.stability import adjusted_rand_index

from .. import naive


def gappy_fleet(n_meters=300, n_steps=36, step="month", seed=0):
    fleet = gc.datasets.make_fleet(n_meters, n_steps, step=step, random_state=seed)
    return fleet.mask(np.random.default_rng(seed).random(fleet.shape) < 0.03)


@pytest.mark.parametrize("linkage", ["complete", "average"])
@pytest.mark.parametrize("seed", range(3))
def test_peeling_equals_the_papers_refits(seed, linkage):
    model = gc.HierarchicalClustering(5, peel=True, linkage=linkage).fit(gappy_fleet(seed=seed))
    kept = filled = model.filled()
    plain = gc.HierarchicalClustering(2, alpha=model.alpha_, linkage=linkage)
    while len(lower := kept[plain.fit_predict(kept) == 0]) >= 0.85 * len(filled):
        kept = lower
    expected = pd.Series(0, filled.index)
    expected[kept.index] = plain.set_params(n_clusters=5).fit_predict(kept) + 1
    assert len(kept) < len(filled)
    assert list(model.labels_[model.labels_ >= 0]) == list(expected)


def test_another_cut_equals_a_refit():
    fleet = gappy_fleet()
    model = gc.HierarchicalClustering(3).fit(fleet)
    for k, peel in itertools.product((1, 9, "auto", 290), (False, 0.3)):
        refit = gc.HierarchicalClustering(k, peel=peel).fit(fleet)
        assert np.array_equal(model.recut(k, peel=peel).labels_, refit.labels_)
        assert refit.labels_.max() == refit.n_clusters_ - (not peel)
    assert model.labels_.max() == 2
    with pytest.raises(ValueError, match="peel= must be"):
        model.recut(2, peel=1.5)


def test_scores_equal_the_sums_and_scikit_learns_silhouette():
    model = gc.HierarchicalClustering(4, peel=True).fit(gappy_fleet())
    is_regular = model.labels_[model.labels_ >= 0] > 0
    distances = squareform(naive.pdist(model.filled().to_numpy()[is_regular], alpha=model.alpha_))
    for k, row in model.scores().iterrows():
        labels = (cut := model.recut(k).labels_)[cut > 0]
        assert row.within == pytest.approx(distances[labels[:, None] == labels].sum() / 2, rel=1e-5)
        if k > 1:
            expected = silhouette_score(distances, labels, metric="precomputed")
            assert row.silhouette == pytest.approx(expected, abs=1e-5)


def test_sampled_scores_are_close_and_ignore_the_order_of_rows(monkeypatch):
    fleet = gappy_fleet(3000, 12)
    exact = gc.HierarchicalClustering(peel=True).fit(fleet).scores()
    monkeypatch.setattr("gpuclust.cluster.grouping.SAMPLE_METERS", (800, 800))
    sampled, backwards = (
        gc.HierarchicalClustering(peel=True).fit(rows).scores() for rows in (fleet, fleet[::-1])
    )
    assert sampled.attrs["n_sampled"] <= 800 < exact.attrs["n_sampled"]
    np.testing.assert_allclose(sampled.within, exact.within, rtol=0.05)
    np.testing.assert_allclose(sampled.silhouette, exact.silhouette, atol=0.03)
    pd.testing.assert_frame_equal(sampled, backwards, rtol=1e-12)


@pytest.mark.parametrize("k", [2, 3, 5, 9])
def test_planted_groups_are_found_and_are_stable(k):
    rng = np.random.default_rng(k)
    groups = rng.integers(k, size=400)
    X = rng.uniform(50, 150, (k, 24))[groups] + rng.normal(0, 3, (400, 24))
    model = gc.HierarchicalClustering("auto").fit(X)
    assert adjusted_rand_score(groups, model.labels_) == 1 and "silhouette" in model.reason_
    assert model.stability().mean == 1
    noise = gc.HierarchicalClustering(k).fit(rng.uniform(50, 150, (400, 24)))
    assert noise.stability().mean < 0.3


def test_adjusted_rand_index():
    for first, second in np.random.default_rng(0).integers(4, size=(20, 2, 12)):
        assert adjusted_rand_index(first, second) == pytest.approx(
            adjusted_rand_score(first, second)
        )


@pytest.mark.parametrize(("n_steps", "step"), [(30, "month"), (500, "day"), (1500, "hour")])
def test_profiles_equal_those_of_pandas(n_steps, step):
    model = gc.HierarchicalClustering(3, peel=True).fit(gappy_fleet(200, n_steps, step))
    filled, profiles = model.filled().rename(columns=pd.Timestamp), model.profiles()
    for cluster, members in filled.groupby(model.labels_[model.labels_ >= 0]):
        series = members.mean()
        pairs = members.T.corr().to_numpy()[np.triu_indices(len(members), 1)]
        for year, part in series.groupby(series.index.year):
            months = part.groupby(part.index.month).mean()
            earlier = series.reindex(part.index - pd.DateOffset(years=1))
            expected = {"meters": len(members), "total": part.sum(), "max": part.max()}
            expected |= {"min": part.min(), "mean": part.mean(), "sd": part.std()}
            expected |= {"peak_month": months.idxmax(), "trough_month": months.idxmin()}
            expected |= {"change": part.sum() / earlier.sum(min_count=1) - 1}
            expected |= {"correlation_mean": pd.Series(pairs).mean()}
            expected |= {"correlation_sd": pd.Series(pairs).std()}
            found = profiles.loc[(cluster, year), list(expected)].to_dict()
            assert found == pytest.approx(expected, nan_ok=True)
        if step == "hour":
            for by, slots in (("time", series.index.hour), ("weekday", series.index.day_of_week)):
                np.testing.assert_allclose(
                    model.profiles(by).loc[cluster], series.groupby(slots).mean()
                )


def test_descriptions():
    months = pd.period_range("2021-01", periods=24, freq="M")
    winter = (1000 + 800 * (months.month == 1)) * np.where(months.year == 2022, 0.64, 1)
    fleet = pd.DataFrame([*[100 + np.arange(24) % 2] * 3, winter], columns=months)
    assert list(gc.HierarchicalClustering(2).fit(fleet).profiles().description[::2]) == [
        "typical use (1.0x the median), steady through the year",
        "very high use (8.7x the median), January peak (1.7x its mean), down 36% in 2022",
    ]
    week = pd.date_range("2024-01-01", periods=168, freq="h").strftime("%a %H:%M")
    office = [(1 + 4 * ("09" in name)) * (1 if name[0] == "S" else 2) for name in week]
    model = gc.HierarchicalClustering(1).fit(pd.DataFrame([office], columns=week))
    assert "morning peak at 09:00, 50% less at weekends" in model.profiles().description.iloc[0]
    with pytest.raises(ValueError, match="by= must be one of 'year', 'weekday', 'time'"):
        model.profiles("month")


@pytest.mark.pitfall(3)
def test_everything_after_a_large_fit_keeps_to_the_budget(tmp_path):
    """Scores and summaries must sample before they compute distances."""
    gc.write_report(gc.HierarchicalClustering().fit(gappy_fleet(100, 12)), tmp_path / "a.html")
    model = gc.HierarchicalClustering(peel=True, memory="80MB").fit(gappy_fleet(100_000, 12))
    tracemalloc.start()
    gc.write_report(model.recut("auto"), tmp_path / "a.html")
    model.save(tmp_path / "a.npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6 and (tmp_path / "a.html").stat().st_size < 3e6
