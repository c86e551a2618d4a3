"""Which steps make up the period, and how much of it a meter has."""

import numpy as np
import pandas as pd
import pytest

import gpuclust as gc


@pytest.mark.parametrize(("n_months", "n_meters"), [(1, 1), (4, 1), (4, 300), (120, 180)])
def test_steps_that_few_meters_have_change_nothing(n_months, n_meters):
    fleet = gc.datasets.load_example()
    months = pd.period_range("2014-01", periods=n_months, freq="M").astype(str)
    longer = fleet.join(pd.DataFrame(20.0, fleet.index[:n_meters], months))
    model, expected = (gc.HierarchicalClustering(7, peel=True).fit(X) for X in (longer, fleet))
    assert list(model.status_) == list(expected.status_)
    assert list(model.labels_) == list(expected.labels_)
    pd.testing.assert_frame_equal(model.profiles(), expected.profiles())
    assert list(model.predict(fleet)) == list(expected.predict(longer)) == list(expected.labels_)


def test_one_step_that_all_meters_have_is_not_the_period():
    fleet = gc.datasets.load_example()[:200].copy()
    fleet.iloc[50:, :-1] = np.nan  # read once a year
    model = gc.HierarchicalClustering(3).fit(fleet)
    assert model.filled().shape == (50, 12) and set(model.status_[50:]) == {"gaps"}


def test_the_command_names_unused_steps_and_meters_outside_the_period(run):
    fleet = gc.datasets.load_example()[:100].copy()
    fleet.loc["late", "2014-01"] = 20
    fleet.to_csv("in.csv")
    assert "not used: '2014-01'" in run("cluster in.csv -k 2 --out out")[1]
    assert pd.read_csv("out/labels.csv", index_col=0).status["late"] == "gaps"


@pytest.mark.parametrize("resample", ["mean-day", "mean-week"])
def test_a_mean_cycle_hides_no_gaps(resample, run):
    raw = gc.datasets.make_fleet(20, 24 * 100, step="hour").rename(str)
    raw.iloc[0, 240:], raw.iloc[1, :240] = np.nan, np.nan
    fleet = gc.read_fleet(raw, resample=resample)
    assert fleet.attrs["coverage"] == pytest.approx({"0": 0.1, "1": 0.9})
    for least, second in ((0.8, "filled"), (0.95, "gaps")):
        model = gc.KMeans(2, min_coverage=least).fit(fleet * 1000)
        assert list(model.status_[:3]) == ["gaps", second, "ok"]
        assert list(model.assign(fleet[1::-1]).status) == [second, "gaps"]
    raw.to_csv("in.csv")
    out = run(f"cluster in.csv -k 2 --resample {resample} --min-coverage 0.95 --out out")[1]
    assert "Gaps: 2,400 (5.0%)" in out
    assert list(pd.read_csv("out/labels.csv").status[:3]) == ["gaps", "gaps", "ok"]
