"""Dated steps: their labels, their length, and the periods that they add up to."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..backend.protocol import Array

DAY, HOUR = 86_400, 3_600
SHORT_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_UNITS = ("week", 7 * DAY), ("day", DAY), ("hour", HOUR), ("minute", 60), ("second", 1)
_RESOLUTION: Any = pd.date_range("2000-01-01", periods=1).unit  # pandas' default


class Steps(NamedTuple):
    """Ascending starts, on a grid of `step`.

    Both count seconds from 1970, in UTC if there is a zone, or else months.
    """

    times: Array
    step: int
    in_months: bool
    zone: Any

    @property
    def length(self) -> str:
        """Such as "30 minutes"."""
        units = (("month", 1),) if self.in_months else _UNITS
        name, size = next(unit for unit in units if self.step % unit[1] == 0)
        return f"{self.step // size} {name}" + "s" * (self.step != size)

    def stamps(self) -> pd.DatetimeIndex:
        """Return the starts as stamps."""
        stamps = self.times.astype("datetime64[M]" if self.in_months else "datetime64[s]")
        index = pd.DatetimeIndex(stamps.astype("datetime64[s]")).as_unit(_RESOLUTION)
        return index if self.zone is None else index.tz_localize("UTC").tz_convert(self.zone)

    def labels(self) -> pd.Index:
        """Return the columns of a fleet: stamps, or for months text such as "2013-01"."""
        if self.in_months:
            return pd.Index(self.times.astype("datetime64[M]").astype(str).tolist())
        return self.stamps()

    def wall_clock(self) -> Array:
        """Return the starts as the local clocks show them, in seconds."""
        return self.stamps().tz_localize(None).to_numpy("datetime64[s]").astype(np.int64)

    def hours(self) -> Array:
        """Return each step's length."""
        if not self.in_months:
            return np.full(len(self.times), self.step / HOUR)
        return (self._replace(times=self.times + self.step).wall_clock() - self.wall_clock()) / HOUR


def month_numbers(wall: Array) -> Array:
    """Count months from January 1970."""
    return wall.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)


def clock_name(seconds: int) -> str:
    """Write seconds from midnight as "07:30"."""
    return f"{seconds // HOUR:02}:{seconds // 60 % 60:02}"


def step_name(label: Any) -> str:
    """Write a column's label as briefly as it can be."""
    if not isinstance(label, pd.Timestamp):
        return str(label)
    text = label.isoformat(" ", "seconds" if label.second else "minutes")
    return text.removesuffix(" 00:00")
