"""What the first rows show about a sheet's columns."""

from __future__ import annotations

import functools
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...backend.protocol import Array
from .header import cell_kind, commonest
from .options import AbsentError, some
from .sheet import Sheet
from .stamps import time_kind
from .words import TIME, plain, says

CELLS_SEEN = 60


class Column:
    """A column's header and first cells. `kind` is one of `cell_kind`'s, or "empty"."""

    def __init__(self, position: int, header: str, cells: pa.Array) -> None:
        self.position, self.header, self._cells = position, header, cells
        spread = np.unique(np.linspace(0, len(cells) - 1, min(len(cells), CELLS_SEEN), dtype=int))
        seen = [cell.strip() for cell in cells.take(spread).to_pylist()]
        if not any(map(cell_kind, seen)):
            seen = self.values[:CELLS_SEEN]
        kinds = [kind for kind in map(cell_kind, seen) if kind]
        # A tie goes to numbers, so that a stray word among them is an error.
        self.kind = commonest(sorted(kinds, key="text".__eq__) or ["empty"])
        self.seen = [cell for cell in seen if cell_kind(cell) == self.kind]
        self.is_whole = self.kind == "number" and all(map(str.isdecimal, self.seen))
        if self.kind == "number" and (self.says(TIME) or re.fullmatch(r"(column \d+)?", header)):
            if all(map(time_kind, self.seen)):  # 20130101, or Unix time
                self.kind = "date" if len(self.seen[0]) <= 8 else "stamp"

    def says(self, *patterns: re.Pattern[str]) -> bool:
        """Say whether the header has a word of any of the patterns."""
        return any(says(pattern, self.header) for pattern in patterns)

    @functools.cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return self._cells.dictionary_encode()

    @property
    def codes(self) -> Array:
        """A number for each cell, equal where the cells are."""
        return self._encoded.indices.to_numpy()

    @property
    def n_distinct(self) -> int:
        """How many different cells there are."""
        return len(self._encoded.dictionary)

    @functools.cached_property
    def values(self) -> list[str]:
        """The first different cells, without empty ones."""
        cells = pc.utf8_trim_whitespace(self._encoded.dictionary[:2000]).to_pylist()
        return [cell for cell in dict.fromkeys(cells) if cell and cell != self.header]


def n_combinations(columns: list[Column]) -> int:
    """Count the different rows, seen through these columns alone."""
    if len(columns) < 2:
        return columns[0].n_distinct if columns else 1
    key = np.zeros(len(columns[0].codes), np.uint64)
    for column in columns:  # an overflow only makes a hash of it
        key = key * np.uint64(column.n_distinct | 1) + column.codes.astype(np.uint64)
    return len(pc.unique(key))


def position_of(name: str, headers: list[str], option: str) -> int:
    """Find the column that an option names, forgiving letter case and spacing."""
    for same in (str.strip, lambda text: plain(text) or text):
        if found := [k for k, header in enumerate(headers) if same(header) == same(name)]:
            return found[0]
    raise AbsentError(
        option, f"{option}= names no column: '{name}' is not among {some(headers, 12)}"
    )


def sample_columns(sheet: Sheet, positions: list[int]) -> list[Column]:
    """Look at some of a sheet's columns, without its empty rows."""
    cells = sheet.sample(positions)
    is_filled = np.any([pc.binary_length(c).to_numpy() > 0 for c in cells.values()], axis=0)
    return [Column(k, sheet.headers[k], cells[k].filter(is_filled)) for k in positions]
