"""Finding the delimiter and the header among the first lines of a text file."""

from __future__ import annotations

import collections
import csv
import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from .numbers import is_number
from .options import NoTableError
from .stamps import time_kind
from .words import NULLS, is_unit

COLUMNS_SEEN = 40
_DATED = {"date", "stamp"}


class Head(NamedTuple):
    """What comes before the first row of data."""

    delimiter: str
    headers: list[str]
    titles: list[list[str]]  # the other lines, as cells
    n_lines: int
    first_cells: list[str]  # of some rows of data


def commonest[Item](items: Iterable[Item]) -> Item:
    """Return the most frequent item, and of several the first."""
    return collections.Counter(items).most_common(1)[0][0]


@functools.lru_cache(8192)  # the files of a folder start with the same stamps
def cell_kind(cell: str) -> str | None:
    """Return "number", "date", "stamp", "clock" or "text" for a trimmed cell; None for a gap."""
    if cell.lower() in NULLS:
        return None
    return "number" if is_number(cell) else time_kind(cell) or "text"


def split_line(line: str, delimiter: str) -> list[str]:
    """Return a line's trimmed cells."""
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])]
    except csv.Error as error:
        raise ValueError(f"the line that starts {line[:40]!r} is not CSV: {error}") from None


def find_delimiter(lines: list[str]) -> str:
    """Take the one in most lines. Commas come last, since they may be decimal marks."""
    bare = [re.sub(r'"[^"]*"', "", line[:10_000]) for line in lines]
    return max("\t;|,", key=lambda mark: sum(mark in line for line in bare) * (1 + (mark != ",")))


def _extent(cells: list[str]) -> int:
    return next((k for k in range(len(cells), 0, -1) if cells[k - 1]), 0)


def _misfit(cells: list[str], kinds: list[str]) -> float | None:
    """Return the share of the cells above numbers and times that are something else."""
    pairs = [(cell_kind(cell), kind) for cell, kind in zip(cells, kinds) if kind != "text"]
    odd = [found != kind and {found, kind} != _DATED for found, kind in pairs if found]
    return sum(odd) / len(odd) if odd else None


def _column_kinds(body: list[list[str]]) -> list[str]:
    columns = zip(*(cells[:COLUMNS_SEEN] for cells in body))
    return [commonest([*filter(None, map(cell_kind, cells))] or ["number"]) for cells in columns]


def _header_line(rows: list[list[str]], body: list[list[str]], kinds: list[str]) -> int:
    """Return the last line of names before the data, or else the first line as wide as the data."""
    extent = min(map(_extent, body))
    named: list[int] = []
    wide: list[int] = []
    for line, cells in enumerate(rows):
        filled = [cell for cell in cells if cell]
        if len(filled) < 2 - (len(cells) == 2) or _extent(cells) < max(extent, 2):
            continue
        if 2 * len(filled) < _extent(cells) - 1 and not wide:
            continue
        misfit = _misfit(cells, kinds)
        is_names = misfit is not None and misfit > 0.5
        if not any(_is_whole(rows[k], body) for k in named):  # ids and periods may be numbers
            is_names |= any(
                kind in _DATED and cell_kind(c) == "text" for c, kind in zip(cells, kinds)
            )
        if is_names and not all(map(is_unit, cells[1:][-2:])):
            named.append(line)
        elif (named and misfit is not None and misfit <= 0.5) or len(wide) > len(named) + 2:
            break
        wide.append(line)
    return max(named or wide[:1] or [0], key=lambda line: (_is_whole(rows[line], body), line))


def _is_whole(cells: list[str], body: list[list[str]]) -> bool:
    return _extent(cells) >= max(map(_extent, body)) and len(set(cells)) > _extent(cells) // 2


def find_head(lines: list[str]) -> Head:
    """Tell titles, the header and data apart by the kinds of their cells."""
    delimiter = find_delimiter(lines)
    rows = [split_line(line, delimiter) for line in lines]
    has_data = [
        _extent(cells) > 1 and any(cell_kind(c) not in (None, "text") for c in cells[:COLUMNS_SEEN])
        for cells in rows
    ]
    if not any(has_data):
        first = next((line for line in lines if line.strip()), "")
        raise NoTableError(
            "found no table of readings with commas, semicolons, tabs or bars between its cells"
            + (f"; the text starts {first[:60]!r}" if first else "; it is empty")
        )
    width = commonest(len(cells) for cells, is_data in zip(rows, has_data) if is_data)
    body = [cells for cells, is_data in zip(rows, has_data) if is_data and len(cells) == width]
    body = body[len(body) // 4 + (len(body) > 1) :]  # titles and the header may be among the first
    kinds = _column_kinds(body[:20])
    line = _header_line(rows, body, kinds)
    headers, first_cells = rows[line], [cells[0] for cells in body]
    if _misfit(headers, kinds) == 0 and {*_DATED, "clock"} & set(kinds):  # there is no header
        if kinds.count("number") > 3:
            raise ValueError(f"line {line + 1} holds readings. Add a header line above it")
        names = [f"column {k + 1}" for k in range(len(headers))]
        return Head(delimiter, names, rows[:line], line, first_cells)
    if max(map(_extent, body)) <= len(headers) and _extent(headers) <= width:
        headers = [*headers, *[""] * width][:width]  # a delimiter at the end of only some lines
    below = [cell for cell in rows[line + 1][1:] if cell] if line + 1 < len(rows) else []
    n_lines = line + 1 + (bool(below) and all(map(is_unit, below)))
    return Head(delimiter, headers, rows[:line] + rows[line + 1 : n_lines], n_lines, first_cells)
