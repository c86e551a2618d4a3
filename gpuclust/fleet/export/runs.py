"""Finding the run of headers that are steps: dates, clock times, months or numbered columns."""

from __future__ import annotations

import collections
import re
from typing import NamedTuple

import pyarrow as pa

from . import words
from .columns import sample_columns
from .options import some
from .sheet import Sheet
from .stamps import NONE, PERIOD_MARK, bare_clock, parse_clock, parse_stamps
from .words import CONSUMPTION, MONTHS, SUMMARY, WEEKDAY_NAMES, plain, says

_CLOCK = re.compile(r"\d?\d(?:[:h]\d\d|(?= ?[ap]m))[\d:.]*(?: ?[ap]m)?", re.I)
_WORD = re.compile(r"[^\W\d_]+")
_OF_TIME = {*MONTHS, *WEEKDAY_NAMES, *words.ZONE_HOURS, "am", "pm", "t", "h"}
PERIODS_A_DAY = 24, 25, 48, 50, 96, 100, 144, 150, 288, 300, 1440


class Run(NamedTuple):
    """Columns whose headers differ only in their time.

    `kind` is "dates", "clocks", "months" (names without a year), "periods" (as many numbers as a
    day has periods), or "other". `labels` are the headers as parts of a stamp.
    """

    kind: str
    positions: list[int]
    labels: list[str]
    words: str  # that the headers share, such as "kwh"


def _split(header: str) -> tuple[str, str]:
    """Return a header's other words, and its time. "KWH JAN 2013" gives "kwh" and "JAN 2013"."""
    others: list[str] = []

    def drop(match: re.Match[str]) -> str:
        if (word := plain(match[0])) in _OF_TIME:
            return match[0]
        others.append(word or match[0])
        return " "

    time = _WORD.sub(drop, header).strip(" _-()[]/:")
    return " ".join(others), time


def _kind(times: list[str]) -> tuple[str, list[str]]:
    if parse_stamps(pa.array(times)).is_valid.all():
        return "dates", times
    clocks = [bare_clock(time).lstrip("t_ ") for time in times]
    if all(_CLOCK.fullmatch(clock) for clock in clocks):
        if all(parse_clock(clock)[0] != NONE for clock in clocks):
            return "clocks", clocks
    if all(plain(time) in MONTHS for time in times):
        return "months", times
    digits = [time.lstrip("tThH_ ") for time in times]
    if all(map(str.isdecimal, digits)) and len(times) in PERIODS_A_DAY:
        numbers = list(map(int, digits))
        if numbers[0] < 2 and numbers == list(range(numbers[0], numbers[0] + len(times))):
            return "periods", [f"{PERIOD_MARK}{number}" for number in numbers]
        if all(len(text) <= 4 and int(text) % 100 < 60 for text in digits) and 2300 in numbers:
            return "clocks", [f"{number // 100}:{number % 100:02}" for number in numbers]
    return "other", times


def _choose(groups: list[str], wanted: list[str]) -> str:
    """Choose among runs of one length, such as "kwh jan" and "therm jan"."""
    chosen = [group for group in groups if any(plain(name) in group for name in wanted)]
    chosen = chosen or [g for g in groups if words.kind_in_words(g) == CONSUMPTION]
    chosen = chosen or [g for g in groups if words.unit_in(g) and not words.kind_in_words(g)]
    if len(chosen) != 1:
        raise ValueError(f"there are several sets of steps: {some(groups)}. Choose one with value=")
    return chosen[0]


def find_run(sheet: Sheet, wanted: list[str]) -> Run | None:
    """Return the largest set of two or more headers that are alike but for a time in them."""
    groups: dict[str, list[int]] = collections.defaultdict(list)
    times = []
    for position, header in enumerate(sheet.headers):
        others, time = _split(header)
        times.append(time)
        if re.search(r"\d", time) or plain(time) in MONTHS or plain(time) in WEEKDAY_NAMES:
            groups[others].append(position)
    size = max(map(len, groups.values()), default=0)
    if size < 2:
        return None
    largest = [group for group, positions in groups.items() if len(positions) == size]
    largest = [group for group in largest if not says(SUMMARY, group)] or largest
    if 1 < len(largest) < 5:  # each reading may have a flag beside it
        firsts = sample_columns(sheet, [groups[group][0] for group in largest])
        largest = [
            group for group, first in zip(largest, firsts) if first.kind == "number"
        ] or largest
    if len(largest) > 1 and _kind([times[k] for k in groups[largest[0]]])[0] == "other":
        return None
    group = largest[0] if len(largest) == 1 else _choose(largest, wanted)
    positions = groups[group]
    kind, labels = _kind([times[k] for k in positions])
    dated = [k for k in positions if not re.fullmatch(r"(19|20)\d\d", times[k])]
    if kind == "other" and len(positions) > len(dated) > len(positions) / 2:  # a year's total
        positions, (kind, labels) = dated, _kind([times[k] for k in dated])
    return Run(kind, positions, labels, group)
