"""Fleets of any size for the linkage benchmarks. The real ones come from GPUCLUST_FLEETS."""

import numpy as np
import pandas as pd

import gpuclust as gc
from tests.support import FLEETS


def generated(n_meters):
    """Three years of months."""
    return gc.datasets.make_fleet(n_meters).to_numpy()


def jittered(n_meters):
    """London homes in 36 ten-day periods, resampled, with 10% jitter in level and 5% by step."""
    days = pd.read_parquet(FLEETS / "london_daily_2013.parquet").select_dtypes("number").to_numpy()
    periods = days[:, :360].reshape(-1, 36, 10)
    homes = 30 * np.nanmean(periods[(~np.isnan(periods)).any(axis=2).all(axis=1)], axis=2)
    rng = np.random.default_rng(0)
    fleet = homes[rng.integers(len(homes), size=n_meters)] * rng.lognormal(0, 0.1, (n_meters, 1))
    fleet *= rng.lognormal(0, 0.05, fleet.shape)
    return fleet


def day_shapes(n_meters):
    """Real London days of 48 half-hours, each divided by its mean. The screen is idle."""
    table = pd.read_parquet(FLEETS / "london_halfhourly_2013.parquet").select_dtypes("number")
    days = table.to_numpy(float).T.reshape(-1, 48)
    days = np.random.default_rng(0).permutation(days[np.ptp(days, axis=1) > 0])[:n_meters]
    return days / days.mean(axis=1, keepdims=True)


def year_shapes(n_meters):
    """Generated years of 365 days, each divided by its mean. Noise dominates the distances."""
    years = gc.datasets.make_fleet(n_meters, 365, step="day").to_numpy(copy=True)
    years /= np.maximum(years.mean(axis=1, keepdims=True), 1e-9)
    return years
