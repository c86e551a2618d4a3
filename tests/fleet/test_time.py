"""Clock changes and resampling, against pandas."""

import numpy as np
import pandas as pd
import pytest

import gpuclust as gc

from .exports import LAYOUTS, STYLES, export, small_fleet


def around_changes(zone, start="2013-03-09", end="2013-11-05", step="30min"):
    times = pd.date_range(start, end, freq=step, tz=zone, inclusive="left")
    readings = np.random.default_rng(0).random((2, len(times))).round(3)
    return pd.DataFrame(readings, ["A", "B"], times)


def as_long(fleet, stamps, header="time"):
    lines = [f"{m},{t},{v}" for m, row in fleet.iterrows() for t, v in zip(stamps, row)]
    return [f"meter,{header},kwh", *lines]


def assert_same_days(read, lines, fleet, **options):
    found, daily = (read("\n".join(lines), resample=r, **options) for r in (None, "daily"))
    assert np.array_equal(found.loc[fleet.index], fleet)
    expected = fleet.T.resample("D").sum().tz_localize(None).T
    np.testing.assert_allclose(daily.loc[fleet.index], expected)
    assert list(daily.columns) == list(expected.columns)
    return found


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/New_York", "Australia/Sydney"])
def test_short_and_long_days(read, zone):
    fleet, half_hour = around_changes(zone), pd.Timedelta("30min")
    times, naive = fleet.columns, fleet.columns.tz_localize(None)
    for stamps in (times, times + half_hour):
        assert list(assert_same_days(read, as_long(fleet, stamps), fleet).columns) == list(times)
    for stamps in (naive, (times + half_hour).tz_localize(None), naive + half_hour):
        found = assert_same_days(read, as_long(fleet, stamps), fleet)
        assert list(found.columns.tz_localize(None)) == list(naive)
    header, *lines = as_long(fleet, naive)
    assert_same_days(read, [header, *lines[::-1]], fleet)
    assert_same_days(read, [header, *lines, *lines], fleet)
    assert_same_days(read, as_long(fleet, times.tz_convert("UTC")), fleet, timezone=zone)
    assert_same_days(read, as_long(fleet, times.as_unit("s").asi8), fleet, timezone=zone)
    periods = (times - times.normalize()) // half_hour + 1
    stamps = [f"{time:%d/%m/%Y},{period}" for time, period in zip(times, periods)]
    assert_same_days(read, as_long(fleet, stamps, "date,sp"), fleet)
    for table in (fleet.T, fleet):
        assert list(gc.read_fleet(table).columns) == list(times)
        assert_same_days(
            read, table.tz_localize(None, axis=int(table is fleet)).to_csv().split("\n"), fleet
        )


def test_an_ordinary_conflict_at_night_is_no_clock_change(read):
    fleet = around_changes(None, "2013-10-19", "2013-10-22")
    lines = [*as_long(fleet, fleet.columns), "A,2013-10-20 02:00:00,7"]
    with pytest.raises(ValueError, match="conflicting"):
        read("\n".join(lines))


@pytest.mark.parametrize(
    "spell",
    [
        lambda t: f"{t:%Y-%m-%d},{t:%H:%M}-{t + pd.Timedelta('1h'):%H:%M}",
        lambda t: f"{t:%Y-%m-%d},{t.hour + 1}:00",
        lambda t: f"{t:%Y-%m-%d},{(t.hour + 1) % 24}:00",
        lambda t: f"{t:%Y-%m-%d},{t.hour}",
        lambda t: f"{t:%Y-%m-%d} 00:00:00,{t.hour + 1}",
        lambda t: f"{t:%Y%m%d},{t:%H%M}",
        lambda t: f"{t:%a %d %b %Y},{t:%I %p}",
        lambda t: f"x,{t:%Y%m%d%H%M}",
        lambda t: f"x,{t:%d.%m.%Y %H.%M}",
        lambda t: f"x,{t + pd.Timedelta(seconds=t.hour % 5 - 2)}",
    ],
)
def test_clock_spellings(read, spell):
    fleet = around_changes(None, "2013-01-12", "2013-01-15", "h")
    found = read("\n".join(as_long(fleet, [*map(spell, fleet.columns)], "date,hour")))
    assert np.array_equal(found, fleet) and list(found.columns) == list(fleet.columns)


RULES = {"hourly": "h", "daily": "D", "weekly": "W-MON", "monthly": "MS"}


@pytest.mark.parametrize("name", RULES)
def test_totals_equal_those_of_pandas(read, tiny_buffers, name):
    fleet = small_fleet(0, 5, 55, gaps=0.0003)
    padded = fleet.T.reindex(pd.date_range("2012-12-01", "2013-05-01", freq="30min"))
    groups = padded.resample(RULES[name], closed="left", label="left")
    share = groups.count().div(groups.size(), axis=0)
    expected = groups.mean().mul(groups.size(), axis=0)[share.any(axis=1)]
    for layout, coverage in (("long", 1), ("columns", 0.9), ("days", 1)):
        text = export(fleet, layout, STYLES["sorted by time"])
        found = read(text + text.partition("\n")[2], resample=name, coverage=coverage)
        np.testing.assert_allclose(found, expected.where(share >= coverage).T)
        assert list(pd.to_datetime(found.columns)) == list(expected.index)
        assert found.attrs["duplicates"] == fleet.count().sum()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_mean_shapes_equal_those_of_pandas(read, layout):
    fleet = small_fleet(1, 3, 20, 60)
    times, text = fleet.columns, export(fleet, layout, STYLES["interval ends"])
    day, week = read(text, resample="mean-day"), read(text, resample="mean-week")
    np.testing.assert_allclose(day, fleet.T.groupby(times.hour).mean().T)
    np.testing.assert_allclose(week, fleet.T.groupby([times.day_of_week, times.hour]).mean().T)
    assert (day.columns[1], week.columns[25]) == ("01:00", "Tue 01:00")


def test_power_becomes_energy(read):
    text = export(small_fleet(0, 2, 2, 15, gaps=0), "long")
    energy = read(text, resample="daily")
    for found in (
        read(text, resample="daily", quantity="power"),
        read(text.replace("Energy", "Load (kW)"), resample="daily"),
    ):
        np.testing.assert_allclose(found, energy / 4)
    assert found.attrs["unit"] == "kWh" and "taken for energy" in str(energy.attrs["summary"])
    assert np.array_equal(read(text.replace("Energy", "kW")), read(text))


def test_meters_with_longer_steps_are_not_taken_for_gappy_ones(read):
    fine, coarse = small_fleet(0, 2, 2, 15, gaps=0), small_fleet(1, 2, 2, 60, gaps=0)
    for style in (STYLES["plain"], STYLES["interval ends"]):
        text = export(fine, "long", style) + export(coarse, "long", style)
        with pytest.raises(ValueError, match=f"meter '{coarse.index[0]}' has steps of 1 hour"):
            read(text)
        expected = pd.concat([part.T.resample("h").sum().T for part in (fine, coarse)])
        np.testing.assert_allclose(read(text, resample="hourly"), expected)


def test_resampling_that_the_steps_do_not_allow(read):
    with pytest.raises(ValueError, match="cannot be made from steps of 1 month"):
        read("id,2013-01,2013-02\nA,1,2\n", resample="daily")
    with pytest.raises(ValueError, match="needs dated steps"):
        read("id,a,b\nA,1,2\n", resample="daily")
