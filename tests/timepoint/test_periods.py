"""Calendars, windows, the consensus and the estimator."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import gpuclust as gc
from bench.timepoints import forecast_errors, left_out_agreement

from .series import DEMAND, REAL, made_up, papers_groups, real, table

RULES = ["00:00-06:00", "06:00-17:00", "17:00-24:00; Sat, Sun", "17:00-24:00; Mon to Fri"]


@pytest.mark.parametrize("name", ["brazil_se", "victoria"])
def test_specialties_follow_from_the_holidays(name):
    given = real(name)[1]["specialty"].astype(str)
    days = given.groupby(given.index.normalize()).first()
    calendar = days[days.isin(["holiday", "partial_holiday"])]
    found = gc.calendar_predictors(days.index, calendar=calendar)["specialty"]
    assert list(found)[:-1] == list(days)[:-1]  # the last day depends on a year that is not there


@pytest.mark.needs("holidays")
def test_a_countrys_holidays():
    found = gc.calendar_predictors(pd.date_range("2024-05-07", "2024-05-13"), country="fr")
    expected = "day_before_holiday holiday holiday bridge none none none"
    assert list(found.specialty) == expected.split()


@pytest.mark.parametrize("name", REAL)
def test_the_window_rule_and_a_left_out_year(name):
    demand, frame = real(name)
    known = json.loads((DEMAND / "window_stats.json").read_text())[name]
    model = gc.TimePointClustering().fit(demand, predictors=frame)
    assert (model.window_years_, model.trend_free_) == (known["chosen_years"], True)
    for years, tests in model.trend_.groupby("years"):
        for column in ("abs_t", "trend_share"):
            np.testing.assert_allclose(
                tests[column], known["by_years"][str(years)][column], 1e-4, 1e-7
            )
    assert (
        left_out_agreement(name) >= {"brazil_se": 0.90, "brazil_ne": 0.79, "victoria": 0.94}[name]
    )


def test_the_trend_statistic_is_that_of_statsmodels():
    from statsmodels.api import OLS

    demand = made_up(n_days=731)
    demand += np.arange(len(demand)) / 9000
    level = demand[:"2024-08-31"].resample("D").mean()
    terms = pd.DataFrame({lag: level.diff().shift(lag) for lag in range(1, 15)})
    terms = terms.assign(constant=1, level=level.shift(), time=range(len(level)))
    expected = OLS(level.diff(), terms, missing="drop").fit().tvalues["time"]
    assert gc.TimePointClustering().fit(demand).trend_.abs_t[0] == pytest.approx(abs(expected))


@pytest.mark.parametrize("growth", [0.06, 0.15])
def test_the_papers_six_groups(growth):
    for seed in range(20):
        demand, groups, calendar = papers_groups(seed, growth)
        model = gc.TimePointClustering(window=1, calendar=calendar).fit(demand)
        assert adjusted_rand_score(groups, model.labels_) == 1


def test_the_papers_saturday_exception():
    for seed in range(20):
        demand, _, calendar = papers_groups(seed, 0.06, saturdays=True)
        model = gc.TimePointClustering(window=1, calendar=calendar).fit(demand)
        assert len(model.rules_) == 6 and len(model.exceptions_) == 1
        text = model.exceptions_.text[0]
        assert text.startswith("Saturday daytime") and text.endswith("in 2008 and 2012")


def test_a_steep_trend_falls_back_to_one_year():
    demand, _, calendar = papers_groups(0, 0.15)
    with pytest.warns(UserWarning, match="even within a year"):
        model = gc.TimePointClustering(calendar=calendar).fit(demand)
    assert (model.window_years_, model.trend_free_, len(model.trees_)) == (1, False, 5)


def test_labels_help_a_linear_forecast():
    table(REAL["victoria"][0])
    without, with_labels = forecast_errors("victoria")
    assert with_labels < 0.9 * without


@pytest.mark.parametrize("step", ["5min", "15min", "h"])
def test_rules_follow_the_wall_clock_in_any_order(step):
    demand = made_up(step, zone="Europe/Paris")
    demand.iloc[::50] = np.nan
    model = gc.TimePointClustering().fit(demand)
    evening = model.predict(pd.DatetimeIndex(["2030-07-01 15:00", "2030-01-07 15:00"], tz="UTC"))
    assert model.rules_[-1] == RULES[-1] and list(evening == len(model.rules_) - 1) == [True, False]
    assert "no windows were compared" in model.note_ and model.trend_free_ is None
    order = np.random.default_rng(0).permutation(len(demand))
    for same in (demand.tz_localize(None), demand.tz_convert("UTC")):
        other = clone(model).set_params(timezone="Europe/Paris").fit(same.iloc[order])
        assert np.array_equal(other.labels_, model.labels_[order])


def test_daily_steps_constant_demand_and_given_windows():
    daily = made_up(n_days=1000).resample("D").sum()
    for window, count in ((0.5, 5), (["2024-01-01", "2025-01-01"], 3), (None, 1), (2, 1)):
        model = gc.TimePointClustering(window=window).fit(daily)
        assert model.rules_ == ["Sat, Sun", "Mon to Fri"] and len(model.windows_) == count
        assert model.windows_.rows.sum() == 1000 and model.exceptions_.empty
    flat = gc.TimePointClustering().fit(daily * 0 + 0.1)
    assert flat.rules_ == ["always"] and flat.tree_.cp_table.notna().all().all()


def test_rules_on_other_peoples_columns_assume_no_order():
    demand = made_up().resample("D").sum()
    frame = pd.DataFrame({"weekday": demand.index.day_name()}, demand.index)
    rules = gc.TimePointClustering().fit(demand, predictors=frame).rules_
    assert rules == ["weekday Saturday, Sunday", "weekday not Saturday, Sunday"]
    own = gc.calendar_predictors(made_up().index)
    assert gc.TimePointClustering().fit(made_up(), predictors=own).rules_ == RULES


def test_features():
    model, monday = gc.TimePointClustering().fit(made_up()), pd.to_datetime(["2030-01-07 19:00"])
    features, top = model.transform(monday).iloc[0], len(model.rules_) - 1
    sunday = model.predict(monday - pd.Timedelta("1D"))[0]
    assert set(features.index[features == 1]) == {
        f"cluster_{top}",
        f"cluster_{sunday}_lag_1D",
        f"cluster_{top}_lag_7D",
    }


@pytest.mark.needs("holidays")
def test_saving(tmp_path):
    demand, future = (
        made_up(n_days=800, zone="Europe/Paris"),
        pd.date_range("2031", periods=999, freq="h", tz="UTC"),
    )
    frame = gc.calendar_predictors(demand.index).assign(heat=demand.round())
    for model, times in (
        (
            gc.TimePointClustering(0.001, country="FR", calendar={"2031-01-09": "strike"}).fit(
                demand
            ),
            future,
        ),
        (gc.TimePointClustering(window=["2024-06-01"]).fit(demand, predictors=frame), frame[::7]),
    ):
        model.save(tmp_path / "model.npz")
        loaded = gc.load(tmp_path / "model.npz")
        assert np.array_equal(loaded.predict(times), model.predict(times))
        assert (
            np.array_equal(loaded.labels_, model.labels_)
            and loaded.get_params() == model.get_params()
        )
        for name in ("clusters_", "windows_", "trend_", "exceptions_"):
            pd.testing.assert_frame_equal(getattr(loaded, name), getattr(model, name))


@pytest.mark.needs("holidays")
def test_a_model_of_format_1_opens():
    """The file holds `TimePointClustering(country="FR").fit(made_up())`. Never write it again."""
    model = gc.load(Path(__file__).parents[1] / "saved" / "timepoints_1.npz")
    assert sorted(model.rules_) == sorted(RULES)
    assert np.array_equal(model.predict(made_up().index), model.labels_)


@pytest.mark.needs("holidays")
def test_bad_input():
    demand, model = made_up(), gc.TimePointClustering()
    frame = pd.DataFrame({"kind": np.where(demand > 18, "high", "low")}, demand.index)
    for call, message in (
        (lambda: model.fit(demand, country="XX"), "not 'XX'"),
        (lambda: model.fit(demand.to_numpy()), "Series on a DatetimeIndex"),
        (lambda: model.fit(demand * np.nan), "no readings"),
        (lambda: model.fit(demand * np.inf), "inf at 2023-09-01"),
        (lambda: model.fit(demand[::168]), "7 days"),
        (lambda: model.fit(demand, predictors=frame[1:]), "no row for 2023-09-01 00:00"),
        (lambda: model.fit(demand, predictors=frame.to_numpy()[1:]), "2,879 rows for 2,880"),
        (lambda: model.fit(demand, predictors=frame.shift()), "'kind' is missing at 2023-09-01"),
        (lambda: model.fit(demand, predictors=frame).predict(demand.index), "needs them"),
        (lambda: model.predict(frame.assign(kind="new")), "'kind' has the level 'new'"),
        (lambda: gc.TimePointClustering(-1).fit(demand), "cp must be"),
        (lambda: gc.TimePointClustering(window="long").fit(demand), "window= must be"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
