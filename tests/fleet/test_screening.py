"""False readings become gaps wherever readings are fitted or resampled, and real ones stay."""

import itertools

import numpy as np
import pandas as pd
import pytest

import gpuclust as gc
from gpuclust.fleet.faults import FAULTS, find_faults
from gpuclust.fleet.screening import find_false_readings

from ..support import FLEETS, real_fleet

FALSE = [999999, 2**32 - 1, -32768, 65535, 4294967.295, 123456.7, -5e4, 1e30]


def homes(n_meters=60, n_days=28):
    return gc.datasets.make_fleet(n_meters, 48 * n_days, step="30min").astype(float).rename(str)


def with_cell(fleet, value, row=7, columns=500):
    changed = fleet.copy()
    changed.iloc[row, columns] = value
    return changed


def false_cells(matrix):
    found = find_false_readings(np.asarray(matrix))
    return list(zip(found.rows.tolist(), found.columns.tolist()))


@pytest.mark.parametrize("value", FALSE)
@pytest.mark.parametrize("estimator", [gc.HierarchicalClustering, gc.KMedoids, gc.KMeans])
def test_a_false_reading_is_a_gap(estimator, value):
    fleet = homes(n_days=14)
    given, gappy = with_cell(fleet, value), with_cell(fleet, np.nan)
    model, expected = estimator(4).fit(given), estimator(4).fit(gappy)
    pd.testing.assert_frame_equal(model.filled(), expected.filled())
    assert list(model.labels_) == list(expected.labels_)
    assert list(model.false_readings_) == [int(row == 7) for row in range(60)]
    assert given.iloc[7, 500] == value  # the caller's own table is left alone
    assigned = model.assign(given[7:8])
    assert assigned.false_readings.tolist() == [1]
    assert assigned.distance.tolist() == expected.assign(gappy[7:8]).distance.tolist()


@pytest.mark.parametrize("value", [999999, 99999, -32768, -999, 2**32 - 1, 314159])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_false_months(value, dtype):
    assert false_cells(with_cell(gc.datasets.load_example(), value, 7, 3).astype(dtype)) == [(7, 3)]


def test_runs_ladders_and_whole_steps_of_false_readings():
    fleet = homes().to_numpy(copy=True)
    fleet[0, :900], fleet[1, 100:400], fleet[2], fleet[3] = 9999, 31415.9, 999999, 0
    fleet[3, 5], fleet[4, :3] = 1e20, (1e12, 4321.5, 999)
    expected = np.zeros(fleet.shape, bool)
    expected[0, :900] = expected[1, 100:400] = expected[2] = expected[3, 5] = expected[4, :3] = True
    assert false_cells(fleet) == list(zip(*np.nonzero(expected)))
    assert false_cells(with_cell(homes(), 999999, slice(None))) == [(k, 500) for k in range(60)]


def test_factories_and_empty_flats_keep_their_readings():
    fleet = homes().to_numpy(copy=True)
    fleet[:5] *= 100_000
    fleet[1, 100:] = 0.1  # it works for two days, and then stands by
    fleet[2, 2:] = 0
    fleet[3] *= -1
    fleet[5], fleet[5, 9] = 0.001, 3  # one kettle
    assert false_cells(fleet) == []
    fleet[0, 8] = 2**32 - 1
    assert false_cells(fleet) == [(0, 8)]


@pytest.mark.parametrize(
    "name",
    [
        "london_monthly_2013.csv.gz",
        "london_daily_2013.parquet",
        "london_halfhourly_4weeks.parquet",
        "swiss_15min_7weeks.parquet",
        "portugal_postcode_monthly_2023.csv.gz",
        "ucr_italypowerdemand.csv.gz",
    ],
)
def test_real_fleets_have_no_false_readings(name):
    real_fleet(name)  # skips without the data
    fleet = gc.read_fleet(FLEETS / name).to_numpy()
    assert false_cells(fleet) == false_cells(fleet * 1000) == []


def test_the_functions_and_an_unscreened_model_alter_nothing(tmp_path):
    fleet = with_cell(homes(8, 14), 999999)
    assert gc.pdist(fleet, metric="euclidean").max() > 999_000
    assert gc.linkage(fleet, metric="euclidean")[-1, 2] > 999_000
    gc.HierarchicalClustering(2, screen=False).fit(fleet).save(tmp_path / "model.npz")
    model = gc.load(tmp_path / "model.npz")
    assert model.screen is False and model.filled().max(axis=None) == 999999
    assert model.assign(fleet).false_readings.sum() == 0


@pytest.mark.parametrize("resample", ["daily", "mean-day"])
def test_resampling_follows_screening(resample, tmp_path):
    given, gappy = with_cell(homes(), 999999), with_cell(homes(), np.nan)
    fleet = gc.read_fleet(given, resample=resample)
    pd.testing.assert_frame_equal(fleet, gc.read_fleet(gappy, resample=resample))
    assert fleet.attrs["false_readings"] == {"7": 1}
    assert gc.read_fleet(given, resample=resample, screen=False).max(axis=None) > 30_000
    assert gc.read_fleet(given).max(axis=None) == 999999
    gc.HierarchicalClustering(3).fit(fleet[::-1]).save(tmp_path / "model.npz")
    assert np.flatnonzero(gc.load(tmp_path / "model.npz").false_readings_).tolist() == [52]


def test_time_points_and_cubes_are_screened():
    given, gappy = with_cell(homes(), 999999), with_cell(homes(), np.nan)
    model = gc.TimePointClustering().fit(given.iloc[7])
    assert model.rules_ == gc.TimePointClustering().fit(gappy.iloc[7]).rules_
    assert model.false_rows_.tolist() == [500]
    trees = gc.timepoint_trees(given)
    np.testing.assert_array_equal(trees.labels(), gc.timepoint_trees(gappy).labels())
    assert trees.table.false_readings.sum() == trees.table.false_readings["7"] == 1
    np.testing.assert_array_equal(gc.fleet_cube(given), gc.fleet_cube(gappy))
    np.testing.assert_array_equal(gc.demand_cube(given.iloc[7]), gc.demand_cube(gappy.iloc[7]))
    assert gc.fleet_cube(given).false_readings == {"7": 1}


def test_the_commands_list_false_readings_and_faults(run, tmp_path):
    fleet = homes(30)
    fleet.iloc[8, 100:800], fleet.iloc[9, 600:] = 0, 0.25
    fleet.to_csv("clean.csv")
    with_cell(fleet, 999999).to_csv("false.csv")
    for number, option in enumerate(("", "--resample mean-day")):
        out = run(f"cluster false.csv -k 3 --out out{number} {option}")[1]
        labels = pd.read_csv(f"out{number}/labels.csv", index_col=0)
        assert labels.false_readings[labels.false_readings > 0].to_dict() == {7: 1}
        assert labels.fault.dropna().to_dict() == {8: "dead", 9: "stuck"}
        assert "1 with false readings" in out and "1 dead" in out
        assert "7 (1)" in (tmp_path / f"out{number}" / "report.html").read_text()
    for name in ("clean", "false"):
        out = run(f"timepoints {name}.csv --out {name}")[1]
    assert "'7' (1)" in out and "'7' (1)" in run("inspect false.csv")[1]
    assert pd.read_csv("clean/labels.csv").equals(pd.read_csv("false/labels.csv"))


def test_a_gap_in_a_factory_is_no_dip_in_the_fleets_demand(run):
    fleet = homes()
    fleet.iloc[7] = 1000 + np.arange(fleet.shape[1]) % 2 / 100
    fleet.to_csv("whole.csv")
    with_cell(fleet, np.nan, columns=slice(480, 500)).to_csv("gappy.csv")
    for name in ("whole", "gappy"):
        run(f"timepoints {name}.csv --out {name}")
    assert list(pd.read_csv("gappy/rules.csv").rule) == list(pd.read_csv("whole/rules.csv").rule)


@pytest.mark.parametrize(("days", "n_dead", "n_stuck"), [(30, 1, 3), (7, 2, 3), (1, 14, 14)])
def test_faults_equal_a_plain_search_for_runs(days, n_dead, n_stuck):
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, n_stuck + 2, 3000) ** (rng.random(3000) < 0.3)
    readings = np.resize(np.repeat(rng.integers(0, 9, 3000), lengths), (100, 3 * n_stuck + 1))
    readings = np.where(rng.random(readings.shape) < 0.05, np.nan, readings)
    expected = []
    for row in readings:
        runs = [(value, len(list(run))) for value, run in itertools.groupby(row[row == row])]
        is_dead = any(value == 0 and length >= n_dead for value, length in runs)
        is_stuck = any(length >= n_stuck for _, length in runs)
        expected.append("dead" if is_dead else "stuck" if is_stuck else "")
    assert set(expected) == set(FAULTS)
    assert [list(FAULTS)[fault] for fault in find_faults(readings, days * 86_400)] == expected
