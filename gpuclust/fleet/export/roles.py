"""Which column names the meter, which the channel, and which holds the readings."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from ..readings import ID_HEADER
from . import words
from .columns import Column, n_combinations
from .options import some
from .words import CHANNEL, CONSUMPTION, ID, METER, NOT_USAGE, SUMMARY, TIME, VALUE, plain, says

MAX_CHANNELS = 40


def narrow[Item](items: list[Item], *preferences: Callable[[Item], object]) -> list[Item]:
    """Keep the items that meet each preference in turn, unless none does."""
    for is_better in preferences:
        items = list(filter(is_better, items)) or items
    return items


def is_usage(header: str) -> bool:
    """Say whether a header names a measure of consumption, and nothing else."""
    kind = words.kind_in_words(header)
    if kind not in (None, CONSUMPTION) or says(SUMMARY, header) or re.search(r"\d", header):
        return False
    if says(NOT_USAGE, header):
        return False
    return kind == CONSUMPTION or bool(words.unit_in(header)) or says(VALUE, header)


def _is_made_of(header: str, *patterns: re.Pattern[str]) -> bool:
    return all(
        word.isdecimal() or any(pattern.fullmatch(word) for pattern in patterns)
        for word in plain(header).split()
    )


def is_generic(header: str) -> bool:
    """Say whether a header names a measure and no meter: "Energy (kWh)", but not "Power House"."""
    rest = (w for w in plain(header).split() if not (words.is_unit(w) or words.kind_in_words(w)))
    return is_usage(header) and _is_made_of(" ".join(rest), VALUE, TIME, words.FILLER)


def is_aside(header: str) -> bool:
    """Say whether a header names something that is known not to be consumption."""
    if words.kind_in_words(header) not in (None, CONSUMPTION):
        return True
    if re.search(r"\d\d", header):  # "Temp 2" is no meter, but "Cost centre 12" may be
        return False
    is_minor = _is_made_of(header, words.MINOR, TIME, words.PERIOD) and len(plain(header)) > 2
    return not header or says(NOT_USAGE, header) or is_minor


def times_repeat(time: list[Column], n_rows: int) -> bool:
    """Say whether many rows share a time, so that something else must tell them apart."""
    return n_combinations(time) < 0.75 * n_rows


def choose_meter(candidates: list[Column], time: list[Column], n_rows: int) -> Column | None:
    """Take the column that best tells the rows of one time apart."""
    repeats = times_repeat(time, n_rows)

    def is_steady(column: Column) -> bool:
        """The first rows may all be one meter's. A flag or a reading would come and go."""
        return len(column.values) <= 2 + n_rows // 20 and not (np.diff(column.codes) < 0).any()

    def could_be(column: Column) -> bool:
        if column.says(METER, ID) and not column.says(VALUE):
            counts_rows = (
                column.is_whole and column.n_distinct >= n_rows >= n_combinations(time) > 4
            )
            if column.kind == "text" or (
                column.kind == "number" and ID_HEADER.fullmatch(column.header)
            ):
                return not counts_rows
            # "home_north" may as well head a meter's readings.
            return column.is_whole and not counts_rows and (repeats or is_steady(column))
        if is_usage(column.header) or column.says(CHANNEL, TIME):
            return False
        if all(words.is_unit(cell) or words.kind_in_words(cell) for cell in column.seen):
            return False
        if repeats:
            return column.kind == "text" or (column.is_whole and bool(column.header))
        if column.is_whole and all(re.fullmatch(r"0\d+", cell) for cell in column.seen):
            return True
        is_id = column.kind == "text" or (
            column.is_whole and (len(column.seen[0]) > 6 or column.position < time[0].position)
        )
        return is_steady(column) and is_id and not is_aside(column.header)

    def rank(column: Column) -> tuple[object, ...]:
        # In steps of a tenth, so that a few repeated readings decide nothing.
        share = round(10 * min(n_combinations([*time, column]) / n_rows, 1))
        has_digits = any(re.search(r"\d", cell) for cell in column.seen)
        is_plain = ID_HEADER.fullmatch(column.header) is not None
        named = column.says(METER, ID)
        return named, share, is_plain, column.says(METER), column.kind == "text", has_digits

    return max(filter(could_be, candidates), key=rank, default=None)


def _names_flows(column: Column) -> bool:
    """Tell "import" and "GG" from a customer's label such as "solar" or "high usage"."""
    return all(
        (words.kind_in_words(cell) or cell in ("GC", "GG", "CL"))
        and len(plain(cell).split()) <= 3
        and not re.search(r"solar|pv|high|low|medium|base", cell, re.I)
        for cell in column.values
    )


def choose_channel(
    candidates: list[Column], keys: list[Column], wanted: list[str]
) -> Column | None:
    """Take a column that is known to hold channels, or in which rows with equal `keys` differ."""
    few = [c for c in candidates if c.kind != "empty" and c.n_distinct <= MAX_CHANNELS]
    if not (codes := [c for c in few if c.kind == "text" or c.says(CHANNEL)]):
        return None
    n_keys = n_combinations(keys)

    def splits(column: Column) -> bool:
        return n_combinations([*keys, column]) >= min(n_keys + 3 + n_keys // 1000, 1.3 * n_keys)

    tests: list[Callable[[Column], object]] = [
        lambda column: set(wanted) & {cell.lower() for cell in column.values},
        lambda column: any(map(words.channel_kind, column.values)) and splits(column),
        lambda column: column.says(CHANNEL),
        _names_flows,
        splits,
    ]
    return next((column for is_it in tests for column in codes if is_it(column)), None)


def choose_value(found: dict[int, str], filled: set[int], numeric: list[str]) -> int:
    """Choose among headers by position. `numeric` are all that hold numbers, for the message."""
    best = narrow(
        list(found),
        lambda k: not says(CHANNEL, found[k]),
        lambda k: is_usage(re.sub(r"\d", "", found[k])),
        lambda k: k in filled,
    )
    if len(best) > 1:
        names = some([found[k] for k in best])
        raise ValueError(f"the readings could be in {names}. Choose with value=")
    if not best:
        names = f" in {some(numeric)}" * bool(numeric)
        raise ValueError(f"found no consumption{names}. Name the column of readings with value=")
    return best[0]
