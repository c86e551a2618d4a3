"""Every layout, in every spelling, gives the fleet that was written."""

import dataclasses
import json
import random

import numpy as np
import pandas as pd
import pytest

import gpuclust as gc

from ..support import LAYOUTS as SAMPLES
from .exports import LAYOUTS, STYLES, Style, export, small_fleet

needs_samples = pytest.mark.skipif(
    not SAMPLES.exists(), reason="needs the sample exports, which are not shipped"
)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_freq=False, check_exact=True)


@needs_samples
def test_the_sample_exports():
    for name, expected in json.loads((SAMPLES / "expected.json").read_text()).items():
        fleet = gc.read_fleet(SAMPLES / name)
        assert fleet.shape == (expected["meters"], expected["steps"]), name
        assert fleet.isna().sum().sum() == expected["missing_cells"], name
        assert fleet.sum().sum() == pytest.approx(expected["sum"], abs=5e-4), name
    left_out = gc.read_fleet(SAMPLES / "ausgrid_day_rows.csv").attrs["left_out"]
    assert left_out == ["CL (controlled load)", "GG (generation)"]


@needs_samples
def test_the_rte_download():
    path = SAMPLES.parent / "france" / "eco2mix_raw_sample.xls"
    series = gc.read_fleet(path, encoding="latin-1", value="Consommation").loc["France"]
    table = pd.read_csv(path, sep="\t", encoding="latin-1", index_col=False, nrows=399)
    assert list(series.dropna()) == list(table["Consommation"].dropna())
    assert series.index[1] == pd.Timestamp("2016-06-01 00:15")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_spelling(read, layout):
    for seed, (name, style) in enumerate(STYLES.items()):
        fleet = small_fleet(seed)
        try:
            assert_same(read(export(fleet, layout, style)), fleet)
        except (ValueError, AssertionError) as error:
            pytest.fail(f"{name}: {error}")


def mixed_style(rng):
    """Take each habit from some style, but the marks in numbers from one."""
    styles, fields = list(STYLES.values()), [field.name for field in dataclasses.fields(Style)]
    chosen = {name: rng.choice(list({getattr(s, name): 0 for s in styles})) for name in fields}
    numbers = rng.choice(styles)
    return Style(**chosen | {"decimal": numbers.decimal, "group": numbers.group})


@pytest.mark.parametrize("seed", range(25))
def test_any_fleet_in_any_layout(read, tiny_buffers, seed):
    rng = random.Random(seed)
    fleet = small_fleet(seed, rng.randint(2, 9), rng.randint(2, 4), rng.choice([15, 30, 60]))
    for layout in LAYOUTS:
        assert_same(read(export(fleet, layout, mixed_style(rng))), fleet)


def damaged(rng, text):
    lines = text.splitlines(keepends=True)
    for _ in range(rng.randint(1, 3)):
        k = rng.choice([0, 1, len(lines) - 1, rng.randrange(len(lines))]) % len(lines)
        at = rng.randrange(len(lines[k]) + 1)
        junk = rng.choice([*',;\t"\n-:/.#9 é\0', "1900", "9999", "Total", "1e999", "24:00", "+01"])
        lines[k] = rng.choice(
            [
                lines[k][:at] + junk + lines[k][at:],
                lines[k][:at] + junk + lines[k][at + len(junk) :],
                lines[k][:at] + "\n",
                lines[k] * 2,
                rng.choice(lines),
                "",
            ]
        )
    text = "".join(lines)
    return text[: rng.randrange(len(text) + 1)] if rng.random() < 0.2 else text


@pytest.mark.parametrize("layout", LAYOUTS)
def test_damage_gives_a_result_or_a_clear_error(read, layout, n_cases=120):
    rng, n_read = random.Random(layout), 0
    for seed in range(n_cases):
        fleet = small_fleet(seed, rng.randint(1, 3), 2, 60)
        text = damaged(rng, export(fleet, layout, mixed_style(rng)))
        try:
            found = read(text, resample=rng.choice([None, None, "daily", "mean-day"]))
        except ValueError as error:
            # Ours name the file. A library's own error would have passed through `reading`.
            assert "fleet.csv: " in str(error) and "damaged or" not in str(error), text
            assert getattr(error.__context__, "__module__", "gpuclust").startswith("gpuclust") or (
                "gpuclust" in raising_file(error.__context__)
            ), text
        else:
            n_read += 1
            assert found.index.is_unique and found.columns.is_unique and found.size < 100_000
    assert 0 < n_read < n_cases


def raising_file(error):
    import traceback

    last = traceback.extract_tb(error.__traceback__)[-1]
    return last.filename if "raise" in last.line else ""


def test_any_table_in_memory(read):
    fleet = small_fleet(0)
    long = fleet.rename_axis(columns="time").stack(future_stack=True).rename("kwh")
    for table in (fleet, fleet.T, fleet.reset_index(), long, long.reset_index()):
        assert_same(gc.read_fleet(table), fleet)
    for table in (
        fleet,
        fleet.T,
        long.to_frame(),
        long.reset_index().astype({"meter_id": "category"}),
    ):
        assert_same(read(table.to_parquet(), "a.parquet"), fleet)
    assert np.array_equal(gc.read_fleet(pd.DataFrame(np.eye(3))), np.eye(3))
