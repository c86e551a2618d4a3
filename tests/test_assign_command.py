"""`gpuclust assign` reads a file as the model's own export was read."""

import numpy as np
import pandas as pd
import pytest

import gpuclust as gc


def long_rows(unit="kWh", seed=0):
    fleet = gc.datasets.make_fleet(40, 24 * 14, step="hour", random_state=seed).round(3)
    return fleet.rename_axis(index="meter", columns="time").stack().rename(unit).reset_index()


def in_utc():
    rows = long_rows()
    return rows.assign(time=rows["time"].dt.tz_localize("UTC"))


def with_generation():
    return pd.concat([long_rows().assign(channel="E1"), long_rows(seed=1).assign(channel="B1")])


def with_markers():
    rows = long_rows()
    return rows.assign(kWh=rows["kWh"].mask(np.random.default_rng(0).random(len(rows)) < 0.1, 7))


def with_two_values():
    return long_rows().assign(generation=long_rows(seed=1)["kWh"])


def fit(run, rows, options):
    rows.to_csv("fitted.csv", index=False)
    status, _, err = run(f"cluster fitted.csv -k 4 --method kmeans --out model {options}")
    assert status == 0, err
    return pd.read_csv("model/labels.csv").cluster.tolist()


def assign(run, file, options=""):
    status, out, err = run(f"assign model/model.npz {file} --out new {options}")
    assert status == 0, err
    return pd.read_csv("new/labels.csv"), out


@pytest.mark.parametrize(
    ("export", "options"),
    [
        (in_utc, "--timezone Asia/Tokyo"),
        (with_generation, "--channel B1"),
        (with_markers, "--missing 7.0"),
        (with_two_values, "--value generation"),
        (long_rows, "--stamps end"),
        (long_rows, "--end 2024-01-02"),
    ],
)
def test_the_fitted_file_gets_its_own_labels(run, export, options):
    labels = fit(run, export(), f"--resample mean-day {options}")
    assigned, out = assign(run, "fitted.csv")
    assert assigned.cluster.tolist() == labels and assigned.unusual.sum() <= 1
    assert options in out


def test_another_kind_of_export_is_read_as_it_is(run):
    options = "--resample mean-day --channel E1 --meter meter --encoding utf-16 --end 2024-02-01"
    with_generation().to_csv("utf-16.csv", index=False, encoding="utf-16")
    assert run(f"cluster utf-16.csv -k 4 --out model {options}")[0] == 0
    later = long_rows().rename(columns={"meter": "id"})
    later.assign(time=later["time"] + pd.Timedelta(weeks=52)).to_csv("later.csv", index=False)
    assigned, out = assign(run, "later.csv")
    assert assigned.distance.max() == 0 and "Not applied" in out


def test_a_damaged_column_is_not_replaced_by_another(run):
    rows = with_two_values()
    fit(run, rows, "--resample mean-day --value generation --decimal .")
    rows = rows.astype({"generation": str})
    rows.loc[5000, "generation"] = "broken"
    rows.to_csv("damaged.csv", index=False)
    status, _, err = run("assign model/model.npz damaged.csv --out new")
    assert status == 1 and "broken" in err


@pytest.mark.parametrize("unit", ["reading", "kW"])
def test_power_is_not_applied_to_a_file_of_energy(run, unit):
    power = long_rows(unit)
    power["time"] = power["time"].min() + (power["time"] - power["time"].min()) / 2
    labels = fit(run, power, "--resample daily --quantity power")
    power.assign(kWh=power.pop(unit) / 2).to_csv("energy.csv", index=False)
    for file in ("fitted.csv", "energy.csv"):
        assigned, out = assign(run, file)
        assert assigned.cluster.tolist() == labels and "kWhh" not in out
    assert "kWhh" not in run("inspect energy.csv --resample daily --quantity power")[1]


def test_energy_is_refused_by_a_model_of_power(run):
    fit(run, long_rows("reading"), "--resample mean-day --quantity power")
    long_rows().to_csv("energy.csv", index=False)
    status, _, err = run("assign model/model.npz energy.csv --out new")
    assert status == 1 and "in kWh, but the model's are power" in err
