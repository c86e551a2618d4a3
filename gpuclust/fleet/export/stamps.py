"""Dates and clock times as people write them. Each distinct date and clock is parsed once."""

from __future__ import annotations

import datetime
import functools
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...backend.protocol import Array
from ..steps import DAY, HOUR
from .words import MONTHS, WEEKDAY_NAMES, ZONE_HOURS, plain

NONE = np.iinfo(np.int64).min  # for a field that a label lacks
PERIOD_MARK = "#"  # "2013-01-01 #3" is the third period of that day

_EPOCH = datetime.date(1970, 1, 1).toordinal()
_SPLIT = r"^(?P<date>.*?)(?P<clock>(?:\d?\d[:h]\d\d|\d?\d ?[ap]m|#).*)?$"
_POINT_CLOCK = r"(\d\d) (\d?\d)\.(\d\d)$", r"\1 \2:\3"  # 13.1.2023 00.30
_CLOCK = re.compile(
    r"(?P<hour>\d?\d)(?:[:h](?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?|(?= ?[ap]m))"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>[a-z]{1,4})?"
    r" ?(?:(?P<sign>[+-])(?P<hours>\d?\d)(?::?(?P<minutes>\d\d))?)?(?:\[.*\]| ?\(.*\)| -.*)?",
    re.ASCII,
)
_RANGE_END = re.compile(r"(?<=\d|m) ?(-|\u2013|to) ?\d?\d[:h]\d\d(:\d\d)?( ?[ap]m)?$")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(?:(\d\d)(?:[t ]?(\d\d)(\d\d)?(\d\d)?z?)?)?", re.ASCII)


class Date(NamedTuple):
    """Seconds since 1970, as read with the day first and with the month first."""

    day_first: int = NONE
    month_first: int = NONE
    is_month: bool = False
    is_utc: bool = False


def _seconds(year: int, month: int, day: int) -> int:
    year += 0 if year >= 100 else 1900 if year >= 70 else 2000
    try:
        return (datetime.date(year, month, day).toordinal() - _EPOCH) * DAY
    except (ValueError, OverflowError):
        return NONE


def _sure(year: int, month: int, day: int | None = None, clock: int = 0) -> Date:
    seconds = _seconds(year, month, 1 if day is None else day)
    return Date() if seconds == NONE else Date(seconds + clock, seconds + clock, day is None)


def _with_month_name(month: int, digits: list[str]) -> Date:
    if len(digits) == 1 and len(digits[0]) in (2, 4):
        return _sure(int(digits[0]), month)
    if len(digits) != 2:
        return Date()
    year, day = digits if len(digits[0]) == 4 else digits[::-1]
    return _sure(int(year), month, int(day))


def _from_digits(text: str, digits: list[str]) -> Date:
    lengths, numbers = tuple(map(len, digits)), list(map(int, digits))
    if len(digits) == 2 and sorted(lengths) in ([1, 4], [2, 4]):
        year, month = max(numbers), min(numbers)
        is_decimal = lengths[1] == 1 and "." in text  # 2013.1
        return _sure(year, month) if 1900 <= year < 2200 and not is_decimal else Date()
    if len(digits) != 3 or lengths[1] > 2:
        return Date()
    if lengths[0] == 4 and lengths[2] <= 2:
        return _sure(*numbers)
    if lengths[0] > 2 or lengths[2] not in (2, 4):
        return Date()
    first, second, year = numbers
    date = Date(_seconds(year, second, first), _seconds(year, first, second))
    # Where dates are written with points, the day comes first.
    return _sure(year, second, first) if "." in text and date.day_first != NONE else date


@functools.lru_cache(4096)
def parse_date(text: str) -> Date:
    """Parse a date, a month, a compact stamp such as 201301010030, or Unix time."""
    text = re.sub(r"(?<=\d)t$", "", text.strip(" _,:").lower())
    if match := _COMPACT.fullmatch(text):
        year, month, day, *clock = (part and int(part) for part in match.groups())
        seconds = sum(size * int(part or 0) for size, part in zip((HOUR, 60, 1), clock))
        date = _sure(int(year), int(month), None if day is None else int(day), seconds)
        return date._replace(is_utc=text.endswith("z"))
    if re.fullmatch(r"1\d{9}(\d{3})?", text, re.ASCII):
        return Date(int(text[:10]), int(text[:10]), is_utc=True)
    tokens = plain(text).split()
    digits = [token for token in tokens if token.isdigit()]
    ignored = {*WEEKDAY_NAMES, "st", "nd", "rd", "th", "de", "of", "m"}
    names = [token for token in tokens if not token.isdigit() and token not in ignored]
    if any(len(token) > 4 for token in digits):
        return Date()
    if not names:
        return _from_digits(text, digits)
    is_month = len(names) == 1 and names[0] in MONTHS
    return _with_month_name(MONTHS[names[0]], digits) if is_month else Date()


@functools.lru_cache(4096)
def parse_clock(text: str) -> tuple[int, int]:
    """Return seconds since midnight and the UTC offset. Either may be NONE."""
    if not (match := _CLOCK.fullmatch(text)) or match["zone"] not in (None, *ZONE_HOURS):
        return NONE, NONE
    hour, minute = int(match["hour"]), int(match["minute"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "p")
    seconds = hour * HOUR + minute * 60 + round(float((match["second"] or "0").replace(",", ".")))
    offset = ZONE_HOURS[match["zone"]] * HOUR if match["zone"] else NONE
    if match["sign"]:
        size = int(match["hours"]) * HOUR + int(match["minutes"] or 0) * 60
        offset = size if match["sign"] == "+" else -size
    is_valid = minute < 60 and seconds <= DAY and (offset == NONE or abs(offset) <= 14 * HOUR)
    return (seconds, offset) if is_valid else (NONE, NONE)


def bare_clock(text: str) -> str:
    """Return a clock cell in lower case, and of "00:00-00:30" its start."""
    return _RANGE_END.sub("", text.strip().lower())


class Stamps(NamedTuple):
    """The fields of many labels. `day_first` and `month_first` are NONE for a label in error."""

    day_first: Array
    month_first: Array
    clock: Array
    period: Array
    offset: Array
    is_month: Array

    @property
    def is_valid(self) -> Array:
        """Which labels are times, in at least one order of day and month."""
        return (self.day_first != NONE) | (self.month_first != NONE)


def _clock_fields(text: str) -> tuple[int, int, int, bool]:
    if match := re.fullmatch(rf"{PERIOD_MARK}\D*(\d{{1,4}})(\.0)?", text, re.ASCII):
        return NONE, NONE, int(match[1]), True
    seconds, offset = parse_clock(text)
    return seconds, offset, NONE, seconds != NONE or not text


def parse_stamps(labels: pa.Array) -> Stamps:
    """Parse labels that hold a date, and perhaps a clock time or a period number."""
    text = pc.replace_substring(pc.utf8_lower(labels), "\n", " ")
    if re.search(_POINT_CLOCK[0], "".join(text[:1].to_pylist())):
        text = pc.replace_substring_regex(text, *_POINT_CLOCK)
    dates, clocks = (part.dictionary_encode() for part in pc.extract_regex(text, _SPLIT).flatten())
    date = np.array([*map(parse_date, dates.dictionary.to_pylist())], np.int64).reshape(-1, 4)
    clock = np.array([*map(_clock_fields, clocks.dictionary.to_pylist())], np.int64).reshape(-1, 4)
    day_first, month_first, is_month, is_utc = date[dates.indices.to_numpy()].T
    seconds, offset, period, is_clock = clock[clocks.indices.to_numpy()].T
    is_sound = (is_clock > 0) & ((is_month == 0) | ((seconds == NONE) & (period == NONE)))
    day_first, month_first = (np.where(is_sound, days, NONE) for days in (day_first, month_first))
    return Stamps(
        day_first, month_first, seconds, period, np.where(is_utc, 0, offset), is_month > 0
    )


_SPLIT_ONE = re.compile(_SPLIT, re.ASCII | re.DOTALL)


def time_kind(cell: str) -> str | None:
    """Say whether one cell is a "date", a "clock" time, a "stamp" with both, or none of them."""
    match = _SPLIT_ONE.match(re.sub(*_POINT_CLOCK, cell.lower()))
    assert match is not None
    date, clock = match.groups()
    if clock and not date.strip():
        return "clock" if parse_clock(bare_clock(clock))[0] != NONE else None
    if parse_date(date)[:2] == (NONE, NONE) or (clock and parse_clock(clock)[0] == NONE):
        return None
    return "stamp" if clock else "date"
