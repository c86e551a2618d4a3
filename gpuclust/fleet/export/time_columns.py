"""Which columns tell the time, and how their cells join into one stamp."""

from __future__ import annotations

from typing import NamedTuple

from . import words
from .columns import Column, n_combinations
from .options import some
from .roles import narrow
from .stamps import PERIOD_MARK
from .words import BOOKKEEPING, DATE_PARTS, END, MONTHS, PERIOD, START, TIME, plain

# What stands before each part when the parts are joined.
JOINTS = {"date": "", "month": "-", "day": "-", "clock": " ", "hhmm": " ", "hour": " "}
JOINTS |= {"minute": ":", "period": f" {PERIOD_MARK}", "offset": "", "step": ""}


class TimePart(NamedTuple):
    """A column, and which of `JOINTS` it holds."""

    column: Column
    role: str


def _one_of(columns: list[Column]) -> Column:
    """Choose among columns of one kind, such as an interval's start and its end."""
    columns = narrow(columns, lambda column: not column.says(BOOKKEEPING))
    finest = max(column.n_distinct for column in columns)
    columns = narrow(
        columns,
        lambda column: 2 * column.n_distinct > finest,
        lambda column: column.says(START),
        lambda column: "utc" in plain(column.header) or "+" in column.seen[0],
    )
    if any(column.values != columns[0].values for column in columns):
        names = some([column.header for column in columns])
        raise ValueError(f"the time could be in {names}. Choose with time=")
    return columns[0]


def _numbers(column: Column) -> list[int]:
    return sorted(int(cell) for cell in column.values if cell.isdecimal() and len(cell) < 9) or [0]


def _is_hhmm(column: Column) -> bool:
    numbers = _numbers(column)
    return column.is_whole and 100 in numbers and all(n % 100 < 60 and n <= 2400 for n in numbers)


def _counts_periods(column: Column) -> bool:
    numbers = _numbers(column)
    is_run = numbers[0] < 2 and numbers[-1] - numbers[0] < len(numbers)
    return column.is_whole and is_run and len(numbers) in (24, 25, 48, 50, 96, 100, 144, 288)


def _within_day(columns: list[Column], date: list[Column], named: bool) -> list[TimePart]:
    """Find the clock time or period number that goes with a date."""
    if clocks := [column for column in columns if column.kind == "clock"]:
        return [TimePart(_one_of(clocks), "clock")]
    whole = [c for c in columns if c.is_whole and not c.says(words.ID, words.METER, words.VALUE)]
    whole = [column for column in whole if not words.unit_in(column.header)]
    varies = [c for c in whole if named or n_combinations([*date, c]) > n_combinations(date)]
    timed = [column for column in varies if named or column.says(PERIOD, TIME)]
    minutes = [column for column in varies if column.says(words.MINUTE)]
    for column in [*timed, *filter(_counts_periods, varies)]:
        if _is_hhmm(column):
            return [TimePart(column, "hhmm")]
        if column not in minutes and minutes:
            return [TimePart(column, "hour"), TimePart(minutes[0], "minute")]
        if column not in timed and not any(c.kind == "text" or c.says(words.ID) for c in columns):
            raise ValueError(
                f"column '{column.header}' may number the periods of a day or the meters. "
                "Name it in time=, after the date, or in meter="
            )
        return [TimePart(column, "period")]
    return []


def _date_parts(columns: list[Column]) -> list[TimePart]:
    """Find a year, a month and perhaps a day in columns of their own."""
    parts = []
    for role, pattern in DATE_PARTS.items():
        found = [c for c in columns if pattern.fullmatch(plain(c.header))]
        found = [c for c in found if c.is_whole or all(plain(cell) in MONTHS for cell in c.seen)]
        if not found:
            break
        parts.append(TimePart(found[0], "date" if role == "year" else role))
    return parts if len(parts) > 1 else []


def find_time(columns: list[Column], named: bool = False, by_day: bool = False) -> list[TimePart]:
    """Return the columns that make up a date or a stamp. With `named`, the caller chose them."""
    stamps = [column for column in columns if column.kind == "stamp"]
    dates = [column for column in columns if column.kind == "date"]
    is_midnight = {
        c: all(" 00:00" in cell.upper().replace("T", " ") for cell in c.values) for c in stamps
    }
    dates += [column for column in stamps if is_midnight[column]]
    stamps = [column for column in stamps if not is_midnight[column]]
    if dates:
        stamps = [column for column in stamps if not column.says(BOOKKEEPING)]
    if dates and (clocks := [column for column in columns if column.kind == "clock"]):
        n_times = n_combinations([dates[0], clocks[0]])
        stamps = [column for column in stamps if 2 * column.n_distinct > n_times]
    if any(column.says(START) for column in dates):
        stamps = [column for column in stamps if not column.says(END)]
    if stamps:
        parts = [TimePart(_one_of(stamps), "date")]
    else:
        parts = _date_parts(columns)
        if dates and (not parts or not all(column.says(BOOKKEEPING) for column in dates)):
            parts = [TimePart(_one_of(dates), "date")]
        if parts and not by_day:
            date = [part.column for part in parts]
            spare = [c for c in columns if c not in date and not c.says(*DATE_PARTS.values())]
            parts += _within_day(spare, date, named)
    has_clock = bool(stamps) or any(part.role == "clock" for part in parts)
    offsets = [column for column in columns if column.says(words.OFFSET) and has_clock]
    return parts + [TimePart(column, "offset") for column in offsets[:1]]


def find_step(columns: list[Column]) -> list[TimePart]:
    """Return a column that names steps without dating them, such as "step" or "month"."""
    named = [c for c in columns if c.kind == "clock" or TIME.fullmatch(plain(c.header))]
    return [TimePart(max(named, key=lambda column: column.n_distinct), "step")] if named else []


def marked_end(parts: list[TimePart]) -> str | None:
    """Return "start" or "end" if the headers say which of them the stamps mark."""
    timed = [p.column for p in parts if p.role != "period" and p.column.kind != "date"]
    if any(column.says(START) for column in timed):
        return "start"
    return "end" if any(column.says(END) for column in timed) else None
