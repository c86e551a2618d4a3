"""Seeded fleets that behave like households."""

from __future__ import annotations

__lazy_modules__ = {"pandas"}

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

HOURS = {"month": 730.5, "day": 24, "hour": 1, "30min": 0.5, "15min": 0.25}
FREQUENCIES = {"month": "MS", "day": "D", "hour": "h"}
BATCH_READINGS = 1 << 20  # bounds the temporary arrays


def _households(
    rng: np.random.Generator, n_meters: int, n_steps: int, hours: float
) -> NDArray[Any]:
    def each(draw: Any, *parameters: float) -> NDArray[Any]:
        return draw(*parameters, size=(n_meters, 1))

    def some(share: float) -> NDArray[Any]:
        return each(rng.random) < share

    steps = np.arange(n_steps)
    clock = (steps + 0.5) * hours
    years = clock / 8766
    # Most homes have a mild winter peak; some heat, and a few cool, with electricity.
    swing = np.where(some(0.15), each(rng.normal, 0.7, 0.2), each(rng.normal, 0.18, 0.12))
    swing = np.where(some(0.07), each(rng.normal, -0.35, 0.12), swing)
    log_use = swing * np.cos(2 * np.pi * (years - each(rng.normal, 0.04, 0.05)))
    log_use += each(rng.normal, -0.01, 0.06) * (years - years.mean())
    log_use += some(0.12) * each(rng.normal, 0, 0.5) * (steps >= each(rng.integers, n_steps))
    if hours <= 24:
        log_use += each(rng.normal, 0.06, 0.12) * (clock // 24 % 7 >= 5)
    if hours < 24:
        for peak, height in ((7.5, 0.6), (19, 1.1)):
            away = (clock - each(rng.normal, peak, 1.3) + 12) % 24 - 12
            log_use += each(rng.normal, height, 0.3) * np.exp(-((away / 2.5) ** 2))
        log_use -= 0.4
    noise = each(rng.lognormal, 0, 0.4) * 0.08 * (HOURS["month"] / hours) ** 0.25
    log_use += noise * rng.standard_normal((n_meters, n_steps))
    use = each(rng.lognormal, np.log(0.33 * hours), 0.7) * np.exp(log_use)

    moved_out = some(0.02) & (steps >= each(rng.integers, n_steps))
    return use * np.where(moved_out | some(0.01), 0.03, 1) * ~some(0.005)


def make_fleet(
    n_meters: int, n_steps: int = 36, *, step: str = "month", random_state: int | None = 0
) -> pd.DataFrame:
    """Generate kWh readings, starting on Monday 1 January 2024.

    Levels are log-normal around 240 kWh a month. Homes differ in season, trend, noise and, for
    short steps, weekly and daily rhythm. 12% have a step change, 2% fall vacant, 1% are vacant
    throughout with a standby load, and 0.5% read zero.

    Parameters
    ----------
    n_meters, n_steps : int
    step : {"month", "day", "hour", "30min", "15min"}
    random_state : int or None
        The same seed gives the same fleet.

    Returns
    -------
    DataFrame of shape (n_meters, n_steps)

    Examples
    --------
    >>> make_fleet(1000, 48, step="30min").shape
    (1000, 48)
    """
    if step not in HOURS:
        raise ValueError(f"step must be one of {', '.join(HOURS)}, not {step!r}")
    if n_meters < 0 or n_steps < 1:
        raise ValueError(f"cannot make a fleet of {n_meters} meters and {n_steps} steps")
    rng, readings = np.random.default_rng(random_state), np.empty((n_meters, n_steps))
    batch = max(BATCH_READINGS // n_steps, 1)
    for start in range(0, n_meters, batch):
        part = readings[start : start + batch]
        _households(rng, len(part), n_steps, HOURS[step]).round(3, out=part)
    times = pd.date_range("2024-01-01", periods=n_steps, freq=FREQUENCIES.get(step, step))
    return pd.DataFrame(readings, pd.RangeIndex(n_meters, name="meter_id"), times, copy=False)
