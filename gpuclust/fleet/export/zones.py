"""Finding the time zone whose clock changes the stamps follow. Times are seconds since 1970."""

from __future__ import annotations

import datetime
import functools
import zoneinfo
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...backend.protocol import Array
from ..steps import DAY, HOUR
from .stamps import NONE

type Zone = str | datetime.timezone

# One zone for each set of rules in wide use.
USUAL = (
    *("Europe/London", "Europe/Paris", "Europe/Athens", "America/New_York", "America/Chicago"),
    *("America/Denver", "America/Los_Angeles", "Australia/Sydney", "Australia/Adelaide"),
    *("Pacific/Auckland", "America/Sao_Paulo", "America/Santiago"),
)


def as_index(seconds: Array) -> pd.DatetimeIndex:
    """Make naive stamps."""
    return pd.DatetimeIndex(seconds.astype("datetime64[s]"))


def _as_seconds(index: pd.DatetimeIndex) -> Array:
    return index.tz_localize(None).to_numpy("datetime64[s]").astype(np.int64)


def wall_clock(instants: Array, zone: Zone | None) -> Array:
    """Return what the zone's clocks show."""
    if zone is None:
        return instants
    return _as_seconds(as_index(instants).tz_localize("UTC").tz_convert(zone))


def instants_of(wall: Array, zone: Zone, is_first: bool = True) -> Array:
    """Return NONE for a skipped time, and of a repeated one the first or the second."""
    is_summer = np.full(len(wall), is_first)
    local = as_index(wall).tz_localize(zone, ambiguous=is_summer, nonexistent="NaT")
    return _as_seconds(local.tz_convert("UTC"))


@functools.cache
def _all_zones() -> list[str]:
    return sorted(name for name in zoneinfo.available_timezones() if "/" in name)


def _candidates() -> Iterator[str]:
    yield from USUAL
    yield from _all_zones()


def zone_of_offsets(instants: Array, offsets: Array) -> Zone | None:
    """Return a zone that has these UTC offsets at these instants."""
    if (offsets == offsets[0]).all():
        return datetime.timezone(datetime.timedelta(seconds=int(offsets[0])))
    order = np.argsort(instants)
    changes = np.flatnonzero(np.diff(offsets[order]))[:200]
    # The stamp of a change itself is written with either offset.
    rows = order[np.clip(np.concatenate([changes - 1, changes + 2]), 0, len(order) - 1)]
    at, wall = instants[rows], instants[rows] + offsets[rows]
    return next((zone for zone in _candidates() if (wall_clock(at, zone) == wall).all()), None)


def _bears_out(wall: Array, counts: Array, zone: str) -> bool:
    """Say whether the zone's skipped hours are empty and its repeated ones are read twice."""
    first, second = instants_of(wall, zone), instants_of(wall, zone, is_first=False)
    changing, verdicts = np.flatnonzero((first == NONE) | (first != second)), []
    for hour in np.split(changing, np.flatnonzero(np.diff(changing) > 1) + 1):
        if len(hour) and hour[0] > 0 and hour[-1] + 1 < len(wall):
            beside = counts[[hour[0] - 1, hour[-1] + 1]]
            if first[hour[0]] == NONE and beside.any():
                verdicts.append(not counts[hour].any())
            elif beside.any():
                verdicts.append(counts[hour].mean() > 1.2 * beside.max())
    return bool(verdicts) and all(verdicts)


def zone_of_clock_changes(wall: Array, counts: Array, step: int) -> str | None:
    """Return a zone that explains the 23- and 25-hour days in naive stamps on a grid of `step`."""
    slots = (wall - wall.min()) // step
    if step > HOUR or slots.max() > 100 * len(wall):
        return None
    totals = np.bincount(slots, counts)
    grid = wall.min() + step * np.arange(len(totals))
    # All the usual zones change between Saturday 22:00 and Sunday 05:00.
    is_night = (grid - (2 * DAY + 22 * HOUR)) % (7 * DAY) <= 7 * HOUR
    grid, totals = grid[is_night], totals[is_night]
    if totals.all() and not (totals[1:] > 1.2 * totals[:-1]).any():
        return None
    return next((zone for zone in USUAL if _bears_out(grid, totals, zone)), None)


def day_starts(midnights: Array, zone: str) -> Array:
    """Return the instants at which days begin, also where a zone skips midnight."""
    instants = instants_of(midnights, zone)
    return np.where(instants == NONE, instants_of(midnights + HOUR, zone), instants)


def zone_of_day_lengths(midnights: Array, lengths: Array) -> str | None:
    """Return a zone whose short and long days are where the readings have theirs."""
    for zone in USUAL:
        expected = day_starts(midnights + DAY, zone) - day_starts(midnights, zone)
        is_odd = expected != DAY
        if is_odd.any() and (lengths <= expected).all() and (lengths == expected)[is_odd].any():
            return zone
    return None
