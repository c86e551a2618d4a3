"""Real and synthetic demand, read and made without gpuclust."""

import functools

import numpy as np
import pandas as pd
import pytest

from ..support import FLEETS

DEMAND = FLEETS.parent / "demand"
REAL = {
    "brazil_se": ("brazil_ons_2003_2012.csv.gz", "demand_se"),
    "brazil_ne": ("brazil_ons_2003_2012.csv.gz", "demand_ne"),
    "victoria": ("victoria_2012_2014.csv.gz", "demand"),
}
COLUMNS = ["time", "weekday", "specialty"]
DAYS_OFF = "pbm_holiday", "poya", "saturday_after_holiday", "new_year_plus_1", "new_year_plus_2"


@functools.cache
def table(name):
    if not (DEMAND / name).exists():
        pytest.skip("needs the demand series, which are not shipped; set GPUCLUST_FLEETS")
    return pd.read_csv(DEMAND / name, index_col=0, parse_dates=True)


def real(name, columns=COLUMNS):
    file, column = REAL[name]
    return table(file)[column], table(file)[columns].astype("category")


def papers_groups(seed, growth, saturdays=False):
    """Return demand with the paper's six groups, those groups, and the Sri Lankan calendar."""
    calendar = table("sri_lanka_calendar_2008_2012.csv.gz")["specialty"]
    times = pd.date_range("2008", "2013", freq="h", inclusive="left")
    hour, day, is_off = (
        times.hour,
        times.day_of_week,
        np.repeat(calendar.isin(DAYS_OFF).to_numpy(), 24),
    )
    conditions = [hour <= 4, hour.isin([5, 7, 8, 23]), hour.isin([19, 20, 21]), day == 6, is_off]
    groups = np.select(conditions, [0, 1, 5, 2, 3], 4)
    levels = np.array([750, 950, 1000, 900 if saturdays else 980, 1250, 1650.0])[groups]
    if saturdays:
        is_saturday = (groups == 4) & (day == 5)
        levels[is_saturday] = np.where(times.year.isin([2008, 2012]), 1230, 1050)[is_saturday]
    rng, daily = np.random.default_rng(seed), [0.0]
    for shock in rng.normal(0, 0.015 * (1 - 0.7**2) ** 0.5, len(calendar) - 1):
        daily.append(0.7 * daily[-1] + shock)
    noise = np.exp(np.repeat(daily, 24) + rng.normal(0, 0.03, len(times)))
    return (
        pd.Series(levels * (1 + growth) ** (np.arange(len(times)) / 8766) * noise, times),
        groups,
        calendar,
    )


def made_up(step="h", n_days=120, seed=0, zone=None):
    """Working-day evenings are high, and nights low."""
    times = pd.date_range(
        "2023-09-01",
        periods=n_days
        * (pd.Timedelta("1D") // pd.Timedelta(f"1{step}" if step.isalpha() else step)),
        freq=step,
        tz=zone,
    )
    levels = 10 + 6 * (times.hour >= 6) + 6 * ((times.hour >= 17) & (times.day_of_week < 5))
    return pd.Series(levels + np.random.default_rng(seed).normal(0, 0.5, len(times)), times)
