"""The time axis: which column, if any, each of an export's time labels belongs to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...backend.protocol import Array
from ..steps import DAY, HOUR, Steps, month_numbers
from . import zones
from .instants import Instants, is_monthly, to_instants, usual_step
from .options import AbsentError, Options, StampError
from .stamps import NONE, Stamps, bare_clock, parse_clock, parse_stamps
from .words import MONTHS, plain

SPARSEST = 100  # steps for each one that has readings


@dataclass
class Timeline:
    """`positions` has each label's column, or -1. `repeats` has a repeated hour's second."""

    columns: pd.Index
    positions: Array
    steps: Steps | None = None  # None unless the columns are dated
    repeats: Array | None = None
    marks_ends: bool = False
    notes: list[str] = field(default_factory=list)


def _rank(label: str) -> float:
    if label.isdecimal():
        return int(label)
    clock = parse_clock(bare_clock(label))[0]
    return MONTHS.get(plain(label), np.nan) if clock == NONE else clock


def _undated(labels: pa.Array, keep_order: bool, notes: list[str]) -> Timeline:
    names = labels.to_pylist()
    ranks = np.array([np.nan] if keep_order else [*map(_rank, names)], float)
    order = np.arange(len(names)) if np.isnan(ranks).any() else np.argsort(ranks, kind="stable")
    return Timeline(pd.Index([names[k] for k in order]), np.argsort(order), notes=notes)


def _limit(name: str, given: Any, zone: Any) -> int:
    """Return the wall-clock time of `start=`, or the first one after `end=`."""
    try:
        if name == "end" and isinstance(given, str) and ":" not in given:
            given = pd.Period(given).end_time
        stamp = pd.Timestamp(given)
    except (ValueError, TypeError):
        raise ValueError(f"{name}= must be a date such as '2013-01-31', not {given!r}") from None
    stamp = stamp.tz_convert(zone) if stamp.tz else stamp
    return int(stamp.tz_localize(None).to_numpy().astype("datetime64[s]").astype(int)) + (
        name == "end"
    )


def _within_limits(wall: Array, options: Options, zone: Any) -> Array:
    inside = np.ones(len(wall), bool)
    if options.start is not None:
        inside &= wall >= _limit("start", options.start, zone)
    if options.end is not None:
        inside &= wall < _limit("end", options.end, zone)
    return inside


def _strays(slots: Array) -> Array:
    """Mark the few times that lie far from all the others."""
    distinct = np.unique(slots)
    low, high = 0, len(distinct)
    while high - low > 2:
        gaps = np.diff(distinct[low:high])
        cut, n_times = int(gaps.argmax()) + 1, high - low
        is_few = min(cut, n_times - cut) <= max(n_times // 20, 1)
        if not (
            (gaps.max() > 3 * n_times + 100 and is_few) or gaps.max() > SPARSEST * (n_times + 100)
        ):
            break
        low, high = (low + cut, high) if 2 * cut < n_times else (low, low + cut)
    if high - low == 2 and distinct[low + 1] - distinct[low] > SPARSEST * 100:
        high -= 1
    return (slots < distinct[low]) | (slots > distinct[high - 1])


def _drop(kept: Array, unfit: Array, counts: Array, problem: str) -> Array:
    """Drop unfit labels from `kept`, which lists labels, unless that would lose a reading."""
    if (lost := unfit & (counts[kept] > 0)).any():
        raise StampError(kept[lost.argmax()], problem)
    return kept[~unfit]


class _Grid:
    """Finds the regular steps that the instants lie on."""

    def __init__(self, instants: Instants, counts: Array, is_month: Array) -> None:
        self.counts, self.zone = counts, instants.zone
        self.seconds, self.repeats = instants.seconds.copy(), instants.repeats
        self.kept = np.flatnonzero(self.seconds != NONE)
        self.is_month = is_month

    def wall(self) -> Array:
        return zones.wall_clock(self.seconds[self.kept], self.zone)

    def limit(self, options: Options, shift: int = 0) -> None:
        self.kept = self.kept[_within_limits(self.wall() - shift, options, self.zone)]
        if not self.counts[self.kept].any() and (options.start or options.end):
            raise AbsentError("start", "there are no readings between start= and end=")

    def step(self) -> int:
        return usual_step(self.seconds[self.kept], self.counts[self.kept])

    def to_days(self) -> None:
        """Days are counted by the wall clock, whatever their length."""
        self.seconds[self.kept], self.zone, self.repeats = self.wall(), None, None

    def is_monthly(self) -> bool:
        return bool(self.is_month[self.kept].all()) or is_monthly(self.seconds[self.kept])

    def keep_regular(self, units: Array, step: int, length: str) -> None:
        phases, which = np.unique(units[self.kept] % step, return_inverse=True)
        is_off = which != np.bincount(which, self.counts[self.kept] + 0.01, len(phases)).argmax()
        problem = f"is not on the steps of {length} that the other readings follow"
        self.kept = _drop(self.kept, is_off, self.counts, problem)
        problem = "lies far from all other readings. Correct it, or set start= and end="
        self.kept = _drop(self.kept, _strays(units[self.kept] // step), self.counts, problem)


def _marks_ends(wall: Array, step: int, said: str | None) -> bool:
    """Unless told, take readings from 00:30 to 00:00 for whole days."""
    if said is not None:
        return said == "end"
    return 0 < step < DAY and len(wall) > 2 and (wall.min() % DAY, wall.max() % DAY) == (step, 0)


def _dated(stamps: Stamps, counts: Array, options: Options, hints: Hints) -> Timeline:
    instants = to_instants(stamps, counts, options, hints.zone)
    grid = _Grid(instants, counts, stamps.is_month)
    if grid.step() >= DAY - HOUR:
        grid.to_days()
    step, said = grid.step(), options.stamps or instants.stamps or hints.stamps
    is_end = _marks_ends(grid.wall(), step, said if step < DAY else options.stamps)
    grid.limit(options, is_end)
    if in_months := grid.is_monthly():
        units = np.where(grid.seconds == NONE, 0, month_numbers(grid.seconds - is_end))
        step = max(usual_step(units[grid.kept], counts[grid.kept]), 1)
    else:
        step = grid.step() or step or DAY
        units = grid.seconds - step * is_end
    grid.keep_regular(units, step, Steps(units[:0], step, in_months, None).length)
    slots, repeats = units[grid.kept], None
    if grid.repeats is not None:
        repeats = (grid.repeats - step * is_end)[grid.kept]
    every = slots if repeats is None else np.concatenate([slots, repeats])
    if hints.steps_are_headers:
        times = np.unique(every)
    elif (n_steps := np.ptp(every) // step + 1) > SPARSEST * (len(slots) + 100):
        raise ValueError(f"only {len(slots):,} of the {n_steps:,} steps have readings")
    else:
        times = np.arange(every.min(), every.max() + 1, step)
    steps = Steps(times, step, in_months, grid.zone)
    timeline = Timeline(
        steps.labels(), np.full(len(counts), -1), steps, None, is_end, instants.notes
    )
    timeline.positions[grid.kept] = np.searchsorted(times, slots)
    if repeats is not None:
        timeline.repeats = timeline.positions.copy()
        timeline.repeats[grid.kept] = np.searchsorted(times, repeats)
    return timeline


@dataclass(frozen=True)
class Hints:
    """What the sheets said about their times."""

    steps_are_headers: bool
    are_dates: bool
    stamps: str | None
    zone: str | None


def make_timeline(labels: pa.Array, counts: Array, options: Options, hints: Hints) -> Timeline:
    """Build the axis from labels in order of appearance, and the number of readings at each."""
    stamps = parse_stamps(labels)
    valid = np.flatnonzero(stamps.is_valid)
    if not hints.are_dates and len(valid) < len(labels):
        return _undated(labels, hints.steps_are_headers, [])
    _drop(np.arange(len(labels)), ~stamps.is_valid, counts, "is not a date or time")
    if len(valid) == 0:
        raise ValueError("there are no readings")
    try:
        timeline = _dated(Stamps(*(part[valid] for part in stamps)), counts[valid], options, hints)
    except StampError as error:
        if hints.steps_are_headers and not (options.resample or options.start or options.end):
            # The matrix is the same whatever its headers mean.
            note = f"The headers stay text, since '{labels[valid[error.label]]}' {error}."
            return _undated(labels, True, [note])
        raise StampError(valid[error.label], str(error)) from None

    def for_all_labels(positions: Array) -> Array:
        spread = np.full(len(labels), -1)
        spread[valid] = positions
        return spread

    timeline.positions = for_all_labels(timeline.positions)
    timeline.repeats = None if timeline.repeats is None else for_all_labels(timeline.repeats)
    return timeline
