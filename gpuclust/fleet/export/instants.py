"""From parsed labels to instants: the order of day and month, period numbers, offsets and zones."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ...backend.protocol import Array
from ..steps import DAY, HOUR, month_numbers
from . import zones
from .options import Options, StampError
from .stamps import NONE, Stamps
from .zones import Zone


@dataclass
class Instants:
    """Each label's time in seconds: UTC if there is a zone, and else as written."""

    seconds: Array
    zone: Zone | None = None
    repeats: Array | None = None  # the second meaning of a time that the clocks show twice
    stamps: str | None = None
    notes: list[str] = field(default_factory=list)


def usual_step(times: Array, counts: Array) -> int:
    """Return the step between times, without letting a few stray ones decide. 0 for one time."""
    if np.count_nonzero(counts) >= 12:  # an export may hold empty rows between its readings
        times, counts = times[counts > 0], counts[counts > 0]
    distinct, which = np.unique(times, return_inverse=True)
    if len(distinct) < 2:
        return 0
    weights = np.bincount(which, counts) + 0.01
    gaps, kinds, n_gaps = np.unique(np.diff(distinct), return_inverse=True, return_counts=True)
    usual = gaps[np.bincount(kinds, np.minimum(weights[1:], weights[:-1])).argmax()]
    divisor = np.gcd.reduce(gaps)
    if len(distinct) < 24 and usual <= 4 * divisor:
        return int(divisor)
    return int(gaps[(usual % gaps == 0) & ((n_gaps >= 12) | (gaps == usual))][0])


def is_monthly(wall: Array) -> bool:
    """Say whether the times are one a month, on the same day of it or on its last."""
    days = np.unique(wall // DAY)
    months = month_numbers(days * DAY)
    day_of_month = days - months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    is_last = month_numbers((days + 1) * DAY) != months
    is_alike = (day_of_month == day_of_month.max()) | is_last
    return len(days) > 1 and len(np.unique(wall)) == len(np.unique(months)) and is_alike.all()


def _density(days: Array) -> float:
    """Return how much of their span the dates fill."""
    days = np.unique(days)
    steps = month_numbers(days) if is_monthly(days) else days // DAY
    gaps = np.diff(steps)
    return len(steps) / (gaps.sum() / (7 if (gaps % 7 == 0).all() else 1) + 1)


def choose_dates(stamps: Stamps, dayfirst: bool | None, notes: list[str]) -> Array:
    """Decide whether 03/04 is in April or March: by a day above 12, or by which leaves no holes."""
    orders = {True: stamps.day_first, False: stamps.month_first}
    if not (differs := stamps.day_first != stamps.month_first).any():
        return stamps.day_first
    if dayfirst is None:
        n_invalid = {order: int((days == NONE).sum()) for order, days in orders.items()}
        if n_invalid[True] != n_invalid[False]:
            dayfirst = n_invalid[True] < n_invalid[False]
        elif n_invalid[True] == 0:
            is_daily = (stamps.clock <= 0).all() and (stamps.period == NONE).all()
            density = {
                order: _density(days) if is_daily else len(set(days)) / (np.ptp(days) / DAY + 1)
                for order, days in orders.items()
            }
            if max(density.values()) > 0.8 and min(density.values()) < 0.3:
                dayfirst = density[True] > density[False]
    if dayfirst is None:
        raise StampError(
            int(differs.argmax()),
            "may have the day or the month first. Say which: dayfirst=True or dayfirst=False",
        )
    if (invalid := orders[dayfirst] == NONE).any():
        first = "day" if dayfirst else "month"
        raise StampError(
            int(invalid.argmax()), f"is no date if the {first} comes first, as elsewhere"
        )
    notes.append(f"Dates have the {'day' if dayfirst else 'month'} first.")
    return orders[dayfirst]


def _without_jitter(seconds: Array) -> Array:
    """Round 00:29:59 and 00:30:02 to the minute, unless the steps are seconds."""
    if not (seconds % 60).any():
        return seconds
    minutes = (seconds + 30) // 60
    distinct = np.unique(minutes)
    is_finer = len(distinct) < 2 or np.median(np.diff(distinct)) == 1
    return seconds if is_finer and len(np.unique(seconds)) > 1.5 * len(distinct) else minutes * 60


def _periods_a_day(days: Array, periods: Array) -> int:
    distinct, which = np.unique(days, return_inverse=True)
    longest = np.zeros(len(distinct), np.int64)
    np.maximum.at(longest, which, periods)
    most = int(np.sort(longest)[len(longest) // 2 :][0])
    for n_periods in (24, 48, 96, 144, 288, 1440):
        if abs(most - n_periods) <= n_periods // 24 or longest.max() == n_periods:
            return n_periods
    if len(distinct) > 1 and most in (2, 3, 4, 6, 8, 12) and (longest == most).all():
        return most
    raise StampError(
        int(periods.argmax()),
        "is the highest period number, which fills no day of a usual step. "
        "Give the periods as clock times, or name other columns with time=",
    )


def _from_periods(days: Array, periods: Array, counts: Array, zone: str | None) -> Instants:
    """Periods count from midnight, so a 25-hour day has two half-hours more."""
    periods = periods + (periods.min() == 0)
    step = DAY // _periods_a_day(days, periods)
    midnights, which = np.unique(days, return_inverse=True)
    lengths = np.zeros(len(midnights), np.int64)
    np.maximum.at(lengths, which[counts > 0], periods[counts > 0] * step)
    found = zones.zone_of_day_lengths(midnights, lengths) if (lengths != DAY).any() else None
    if zone is None and found is None:
        starts, ends = days, days + DAY
    else:
        zone = zone or found
        assert zone is not None
        starts, ends = zones.day_starts(days, zone), zones.day_starts(days + DAY, zone)
    seconds = starts + (periods - 1) * step
    if (late := (seconds >= ends) & (counts > 0)).any():
        raise StampError(
            int(late.argmax()), "is past the end of its day. If the clocks change, give timezone="
        )
    return Instants(np.where(seconds < ends, seconds, NONE), zone, stamps="start")


def _from_offsets(wall: Array, offsets: Array, counts: Array, zone: Zone | None) -> Instants:
    if (lacking := (offsets == NONE) & (counts > 0)).any():
        raise StampError(int(lacking.argmax()), "has no UTC offset, but other stamps have one")
    known = offsets != NONE
    if len(np.unique(offsets)) > 16:
        raise StampError(int(offsets.argmax()), "seems to be a range. Keep only its start")
    seconds = np.where(known, wall - offsets * known, NONE)
    zone = zone or zones.zone_of_offsets(seconds[known], offsets[known])
    notes = ["The UTC offsets fit no one time zone, so days are those of UTC."] * (zone is None)
    return Instants(seconds, zone or "UTC", notes=notes)


def _from_wall_clock(wall: Array, counts: Array, zone: str | None) -> Instants:
    step = usual_step(wall, counts)
    if not 0 < step < DAY:
        return Instants(wall)
    # Some exports end the interval before a change at the old clock's time: 02:00, and then 03:15.
    for shift in (0, step):
        if found := zones.zone_of_clock_changes(wall - shift, counts, step):
            break
    shift, zone = shift * (found is not None), zone or found
    if zone is None:
        return Instants(wall)
    first, second = (zones.instants_of(wall - shift, zone, is_first) for is_first in (True, False))
    if (skipped := (first == NONE) & (counts > 0)).any():
        raise StampError(int(skipped.argmax()), f"is a time that the clocks of {zone} skip")
    first, second = (np.where(times == NONE, NONE, times + shift) for times in (first, second))
    return Instants(first, zone, second if (first != second).any() else None)


def _wraps(days: Array, clocks: Array) -> bool:
    """Say whether 0:00 follows 23:30 under the same date, and so ends that day."""
    midnights = np.flatnonzero(clocks == 0)
    later = midnights[midnights > 1]
    follows = (days[later] == days[later - 1]) & (clocks[later - 1] == clocks.max())
    follows &= (days[later] == days[later - 2]) & (clocks[later - 1] > clocks[later - 2])
    return clocks.max() >= 12 * HOUR and 2 * follows.sum() > len(midnights)


def to_instants(stamps: Stamps, counts: Array, options: Options, zone: str | None) -> Instants:
    """Place valid labels, which are in order of appearance. Some without readings may get NONE."""
    notes: list[str] = []
    days, given = choose_dates(stamps, options.dayfirst, notes), options.timezone or zone
    if (stamps.period != NONE).any():
        if (lacking := stamps.period == NONE).any():
            raise StampError(int(lacking.argmax()), "has no period number, but other rows have")
        instants = _from_periods(days, stamps.period, counts, given)
    else:
        clocks = np.maximum(stamps.clock, 0)
        if _wraps(days, clocks):
            clocks = np.where(clocks == 0, DAY, clocks)
        wall = _without_jitter(days + clocks)
        if (stamps.offset != NONE).any():
            instants = _from_offsets(wall, stamps.offset, counts, given)
        else:
            instants = _from_wall_clock(wall, counts, given)
        instants.stamps = "end" if (clocks == DAY).any() else None
    if isinstance(instants.zone, str) and not given and not instants.notes:
        notes.append(f"The clocks change as in {instants.zone}; timezone= names another zone.")
    instants.notes += notes
    return instants
