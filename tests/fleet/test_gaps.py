import numpy as np
import pandas as pd
import pytest

import gpuclust as gc
from bench.gaps import FILLS, error, punch

from ..support import FLEETS, real_fleet


@pytest.mark.parametrize(
    ("name", "length"),
    [
        ("london_monthly_2013.csv.gz", 2),
        ("london_daily_2013.parquet", 7),
        ("london_halfhourly_4weeks.parquet", 48),
        ("swiss_15min_7weeks.parquet", 12),
        ("hour", 24),
        ("day", 5),
    ],
)
def test_the_fill_beats_interpolation_and_the_mean(name, length):
    fleet = real_fleet(name) if "." in name else gc.datasets.make_fleet(300, 500, step=name)
    fleet = fleet[fleet.mean(axis=1) > 0][:300]
    gappy = punch(fleet, length)
    errors = {key: error(fleet, gappy, fill(gappy)) for key, fill in FILLS.items()}
    assert errors["gpuclust"] < min(errors["linear"], errors["mean"])


def test_most_of_the_london_daily_fleet_is_clustered():
    real_fleet("london_daily_2013.parquet")
    fleet = gc.read_fleet(FLEETS / "london_daily_2013.parquet")
    assert (gc.HierarchicalClustering().fit_predict(fleet) >= 0).mean() >= 0.9


def test_a_fill_follows_the_meters_own_cycle_and_changes_nothing_else():
    days = pd.date_range("2013-01-07", periods=140)
    fleet = pd.DataFrame(
        [10 + 9 * (days.day_of_week == day % 7) for day in range(70)], columns=days
    )
    fleet.loc[7], fleet.loc[8] = 3, -fleet.loc[0]
    gappy = fleet.astype(float)
    gappy.iloc[:, 7] = np.nan  # no meter has this step
    gappy.iloc[[0, 7, 8], :7] = gappy.iloc[2, -7:] = np.nan
    before = gappy.copy()
    filled = gc.HierarchicalClustering(2).fit(gappy.iloc[:, ::-1]).filled().to_numpy()
    assert gappy.equals(before)
    expected, is_read = np.delete(fleet, 7, axis=1), np.delete(gappy.notna(), 7, axis=1)
    assert np.array_equal(filled[is_read], expected[is_read])
    assert np.abs(filled - expected).max() < 3 and (filled[7] == 3).all()
