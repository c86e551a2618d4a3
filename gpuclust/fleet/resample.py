"""Totals by hour, day, week or month, and the mean day or week."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..backend.protocol import Array
from .steps import DAY, HOUR, Steps, month_numbers

WEEK = 7 * DAY
MONDAY = 4 * DAY  # the first one of 1970
PERIODS = {"hourly": HOUR, "daily": DAY, "weekly": WEEK, "monthly": 28 * DAY}
CYCLES = {"mean-day": DAY, "mean-week": WEEK}
_ALIASES = {
    "hourly": "h|hours?",
    "daily": "d|days?",
    "weekly": "w|weeks?",
    "monthly": "m[se]?|months?",
}
_ALIASES |= {"mean-day": "mean.?day", "mean-week": "mean.?week"}


def resampling_name(given: str) -> str:
    """Return the key in `PERIODS` or `CYCLES` for a name such as "daily" or "1D"."""
    for name, aliases in _ALIASES.items():
        if re.fullmatch(f"{name}|1?({aliases})", str(given), re.I):
            return name
    raise ValueError(f"resample= must be one of {', '.join(_ALIASES)}, not {given!r}")


class Resampling(NamedTuple):
    """Sums runs of steps, once they are in `order`.

    A total is NaN if fewer than `coverage` of its `n_expected` steps have readings, and is else
    scaled up to all of them. With no `n_expected`, the result is the mean.
    """

    columns: pd.Index
    seconds: int  # of a result's step, at least
    starts: Array
    order: Array | None = None
    n_expected: Array | None = None
    weights: Array | None = None
    coverage: float = 1.0

    @property
    def is_mean(self) -> bool:
        """Whether this makes a mean day or week, in which missing readings leave no gap."""
        return self.n_expected is None

    def apply(self, readings: Array) -> tuple[Array, int]:
        """Return the result for some meters, and how many totals lack some of their readings."""
        readings = readings if self.order is None else readings[:, self.order]
        is_read = ~np.isnan(readings)
        readings = np.where(is_read, readings, 0)
        if self.weights is not None:
            readings *= self.weights
        sums = np.add.reduceat(readings, self.starts, axis=1)
        counts = np.add.reduceat(is_read, self.starts, axis=1, dtype=np.int32)
        expected = 1 if self.n_expected is None else self.n_expected
        with np.errstate(divide="ignore", invalid="ignore"):
            result = sums / counts if self.n_expected is None else sums * (expected / counts)
        result[counts < self.coverage * expected - 1e-9] = np.nan
        return result, int(((counts > 0) & (counts < expected)).sum())


def _period_starts(steps: Steps, period: int, in_months: bool) -> Array:
    wall = steps.wall_clock()
    if in_months:
        return month_numbers(wall)
    if period < DAY:  # by the instant, so that a repeated hour is two
        return steps.times - wall % period
    return wall - (wall - MONDAY) % period


def totals(
    steps: Steps, period: int, in_months: bool, is_power: bool, coverage: float
) -> Resampling:
    """Plan totals over periods of `period` seconds, or over months."""
    keys, starts = np.unique(_period_starts(steps, period, in_months), return_index=True)
    # Counting on a longer grid allows for clock changes and for periods that are cut short.
    margin = 0 if steps.in_months else -(-(period + 4 * DAY * in_months + HOUR) // steps.step)
    margin *= steps.step
    grid = np.arange(steps.times[0] - margin, steps.times[-1] + margin + 1, steps.step)
    every = _period_starts(steps._replace(times=grid), period, in_months)
    all_keys, n_steps = np.unique(every, return_counts=True)
    zone = steps.zone if period < DAY else None
    columns = Steps(keys, 1 if in_months else period, in_months, zone).labels()
    n_expected, weights = n_steps[np.searchsorted(all_keys, keys)], steps.hours()
    return Resampling(
        columns, period, starts, None, n_expected, weights if is_power else None, coverage
    )


def mean_cycle(steps: Steps, cycle: int) -> Resampling:
    """Plan the mean day or week, by the wall clock."""
    phases = (steps.wall_clock() - MONDAY) % cycle
    order = np.argsort(phases, kind="stable")
    keys, starts = np.unique(phases[order], return_index=True)
    stamps = Steps(keys + MONDAY, steps.step, False, None).stamps()
    clock = "%H:%M:%S" if steps.step % 60 else "%H:%M"
    names = [stamps.day_name().str[:3]] * (cycle > DAY) + [stamps.strftime(clock)] * (
        steps.step < DAY
    )
    return Resampling(
        pd.Index([" ".join(parts) for parts in zip(*names)]), cycle // 2, starts, order
    )


def plan_resampling(name: str, steps: Steps | None, is_power: bool, coverage: float) -> Resampling:
    """Plan `resample=name`, or raise if the steps do not allow it."""
    if steps is None:
        raise ValueError("resample= needs dated steps, and these have no dates")
    whole = DAY if name == "monthly" else (PERIODS | CYCLES)[name]
    if steps.in_months:
        fits = name == "monthly" and steps.step == 1
    else:
        fits = whole % steps.step == 0 and (name in PERIODS or steps.step < whole)
    if not fits:
        raise ValueError(f"resample='{name}' cannot be made from steps of {steps.length}")
    if name in CYCLES:
        return mean_cycle(steps, whole)
    return totals(steps, PERIODS[name], name == "monthly", is_power, coverage)
