"""Descriptions agree with the charts, and are true of the meters."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gpuclust as gc

from ..support import real_fleet

TIMES = pd.date_range("2024-01-01", periods=24 * 14, freq="h")


def peaking(hours, heights):
    hours, heights = np.array(hours)[:, None], np.array(heights)[:, None]
    noise = np.random.default_rng(0).uniform(0, 0.01, (len(hours), len(TIMES)))
    return pd.DataFrame(1 + heights * (TIMES.hour.to_numpy() == hours) + noise, columns=TIMES)


def words(model):
    return model.profiles().groupby("cluster").description.first()


def test_a_few_large_members_do_not_decide_the_words():
    fleet = peaking([0] * 4 + [19] * 16, [500] * 4 + [2] * 16)
    assert words(gc.HierarchicalClustering(1, screen=False).fit(fleet))[0] == (
        "typical use (1.0x the median), evening peak at 19:00"
    )


def test_a_peak_that_most_members_lack_says_so():
    fleet = peaking([3] * 6 + [11] * 6 + [19] * 8, [5] * 20)
    fleet.loc[:, TIMES.hour == 19] += 1
    assert "19:00 (shared by 40% of its meters)" in words(gc.KMeans(1).fit(fleet))[0]


def test_the_peak_is_that_of_the_plotted_median():
    fleet = real_fleet("london_halfhourly_4weeks.parquet")[:600]
    model = gc.HierarchicalClustering(5, peel=True).fit(fleet)
    for number, text in words(model).items():
        median = gc.plot.cluster(model, number, Figure().subplots(), "day").lines[-1].get_ydata()
        hour, half = divmod(int(median.argmax()), 2)
        assert f"peak at {hour:02}:{30 * half:02}" in text or "steady through the day" in text


def test_no_two_clusters_have_the_same_words():
    fleet = peaking([19] * 20, [3] * 20)
    fleet.loc[:9, TIMES.hour == 7] += 0.5
    fleet.loc[10:, TIMES.hour == 12] += 0.6
    first, second = words(gc.KMeans(2).fit(fleet))
    assert first.endswith("peak at 19:00, below cluster 1 at 12:00")
    assert second.endswith("peak at 19:00, above cluster 0 at 12:00")
    assert words(gc.HierarchicalClustering(40).fit(gc.datasets.load_example())).is_unique


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("decimals", [3, 15])
def test_centred_series_are_neither_exports_nor_multiples(axis, decimals):
    fleet = gc.datasets.load_example()[:300]
    means = fleet.to_numpy().mean(axis=axis, keepdims=True)
    centred = (fleet - np.broadcast_to(means, fleet.shape)).round(decimals)
    for text in words(gc.KMedoids(5).fit(centred)):
        assert "peak" in text and not re.search(r"export|\dx|\buse\b", text)


def test_an_exporter_is_described_by_its_export():
    fleet = pd.concat([peaking([19] * 20, [3] * 20), peaking([12] * 5, [-60] * 5)])
    model = gc.KMeans(2).fit(fleet.reset_index(drop=True))
    assert words(model)[0] == "net export, midday export peak at 12:00"


def test_a_report_calls_its_clusters_stable_only_if_choosing_k_did(tmp_path):
    model = gc.KMedoids().fit(gc.datasets.load_example()[:400])
    assert 0.5 <= model.stability().mean < 0.8 and "no partition" in model.reason_
    gc.write_report(model, tmp_path / "report.html")
    assert not re.search("are (fairly )?stable", (tmp_path / "report.html").read_text())
