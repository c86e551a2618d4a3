"""A sheet: one table of an export, whatever holds it, offered in parts that can be read apart."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import pyarrow as pa

from ...backend.protocol import Array
from .numbers import Numbers


class Cells(NamedTuple):
    """Some rows of a sheet. A column holds text or, if it is one of readings, perhaps float64."""

    columns: dict[int, pa.Array]
    lines: Array | None  # of the rows, from 0, unless they simply count up
    n_lines: int
    remarks: list[str]  # lines that are no rows


class Sheet(Protocol):
    """Columns are named by their position in `headers`."""

    name: str
    headers: list[str]
    titles: list[list[str]]
    first_line: int  # the number of the first row, for messages
    line_word: str
    numbers: Numbers
    zone: str | None  # of its stamps, where their type names one

    def sample(self, columns: list[int]) -> dict[int, pa.Array]:
        """Return the first rows, as text."""

    def parts(self, keys: list[int], values: list[int]) -> Iterator[Callable[[], Cells]]:
        """Yield a call for each part, to be made on any thread. It gives the `keys` as text."""
