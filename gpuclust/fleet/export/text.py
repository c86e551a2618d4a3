"""Delimited text as a sheet.

pyarrow's streaming reader uses one core and loses count of lines, so the bytes are cut at line ends
here and each chunk is parsed by itself.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from .header import cell_kind, find_head, split_line
from .numbers import Numbers
from .options import LineError, Options
from .sheet import Cells
from .words import SUMMARY, TALLY, says

CHUNK_BYTES = 1 << 22
COLUMN_BYTES = 1 << 11  # of a chunk, so that each column of a wide table is worth starting on
MAX_CHUNK_BYTES = 1 << 26
HEAD_LINES = 120
BOM = b"\xef\xbb\xbf"
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def _n_quotes(text: Any) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord('"')))


def _line_end(text: bytearray, stop: int) -> int:
    """Return the position after the last line end. A final CR may be half of a CRLF."""
    return (text.rfind(b"\n", 0, stop) + 1) or text.rfind(b"\r", 0, max(stop - 1, 0)) + 1


def _row_end(text: bytearray) -> int:
    """Return the last line end that is not inside quotes."""
    last = cut = _line_end(text, len(text))
    is_open = b'"' in text and _n_quotes(memoryview(text)[:cut]) % 2 == 1
    for _ in range(100):
        if not is_open:
            return cut
        before = _line_end(text, max(cut - 1, 0))
        cut, is_open = before, text.count(b'"', before, cut) % 2 == 0
    return last  # a lone quote, such as an inch mark, opens nothing


def chunks(
    stream: Any, start: bytes, size: int, end_of: Callable[[bytearray], int] = _row_end
) -> Iterator[bytearray]:
    """Yield `start` and the rest of the stream in pieces of about `size` that end with a row."""
    rest: bytes | bytearray = start
    while True:
        text = bytearray(len(rest) + max(size - len(rest), size // 4, len(rest) // 4))
        text[: len(rest)] = rest
        with memoryview(text) as view:
            n_new = stream.readinto(view[len(rest) :])
        del text[len(rest) + n_new :]
        if n_new == 0:
            yield from [text] if text else []
            return
        cut = end_of(text)
        rest = text[cut:]
        del text[cut:]
        yield from [text] if text else []


def check_utf8(text: bytes | bytearray) -> None:
    """Raise a LineError at the first bytes that are not UTF-8."""
    try:
        if not text.isascii():
            text.decode()
    except UnicodeDecodeError as error:
        line = len((text[: error.start] + b".").splitlines()) - 1
        message = "not UTF-8 text. Name the encoding, such as encoding='cp1252' or 'utf-16'"
        raise LineError(line, message) from None


def _first_lines(text: bytes, count: int) -> list[bytes]:
    return [match[0] for match in itertools.islice(_LINE.finditer(text), count)]


def read_start(stream: Any) -> tuple[bytes, list[bytes]]:
    """Read enough to recognise a table. Returns that, and its first whole lines."""
    start = b""
    while (more := stream.read(CHUNK_BYTES)) and len(start) < MAX_CHUNK_BYTES:
        start += more
        if len(start) >= CHUNK_BYTES and len(_first_lines(start, 9)) > 8:
            break
    else:
        start += more
    start = start.removeprefix(BOM)
    lines = _first_lines(start, HEAD_LINES + 1)
    return start, lines[:-1] if more or len(lines) > HEAD_LINES else lines


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell))


class TextSheet:
    """See `Sheet`."""

    line_word = "line"
    zone: str | None = None

    def __init__(
        self, name: str, stream: Any, start: bytes, lines: list[bytes], options: Options
    ) -> None:
        check_utf8(b"".join(lines))
        head = find_head([line.decode().rstrip("\r\n") for line in lines])
        self.name, self.headers, self.titles = name, head.headers, head.titles
        self.first_line, self.numbers = head.n_lines + 1, Numbers(options, head.delimiter)
        self._stream, self._start = stream, start[sum(map(len, lines[: head.n_lines])) :]
        self._delimiter, self._first_cells = head.delimiter, head.first_cells
        self._names = [str(k) for k in range(len(self.headers))]

    def _parse(self, text: Any, types: dict[int, Any]) -> tuple[pa.Table, list[Any]]:
        ragged: list[Any] = []

        def set_aside(row: Any) -> str:
            ragged.append(row)
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, column_names=self._names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types={self._names[k]: kind for k, kind in types.items()},
                include_columns=[self._names[k] for k in types],
                null_values=self.numbers.nulls,
                decimal_point=self.numbers.decimal or ".",
            ),
        )
        return table, ragged

    def _is_remark(self, cells: list[str], is_ended: bool) -> bool:
        """Tell a footer from a row that is cut off or has lost cells."""
        first = cells[0]
        if says(SUMMARY, first) or says(TALLY, first):
            return True
        if sum(cell_kind(cell) == "number" for cell in cells[1:]) > 1:
            return False
        if any(known.startswith(first) for known in self._first_cells):
            return False
        return _shape(first) not in map(_shape, self._first_cells) or (
            is_ended and len(cells) == 1 and not re.search(r"\d", first)
        )

    def _remarks(self, ragged: list[Any], text: bytearray) -> Iterator[str]:
        for row in ragged:
            cells = split_line(re.split("[\r\n]", row.text)[0], self._delimiter)
            if not any(cells) or cells == self.headers[: len(cells)] or cells in self.titles:
                continue
            if "\n" in row.text or not self._is_remark(cells, text[-1:] in b"\r\n"):
                raise LineError(
                    row.number - 1,
                    f"the row that starts {row.text[:40]!r} has {row.actual_columns} cells, but "
                    f"the header has {row.expected_columns}. Is the file cut off?",
                )
            yield cells[0]

    def _cells(self, text: bytearray, keys: list[int], values: list[int]) -> Cells:
        check_utf8(text)
        types, parsed = dict.fromkeys([*values, *keys], pa.string()), None
        if self.numbers.decimal:  # plain numbers need no second look
            with contextlib.suppress(pa.ArrowInvalid):
                floats = {k: pa.float64() for k in values if k not in keys}
                parsed = self._parse(text, types | floats)
        table, ragged = parsed or self._parse(text, types)
        n_lines, remarks = len(table) + len(ragged), list(self._remarks(ragged, text))
        if b'"' in text and _n_quotes(text) % 2:
            counts = [line.count(b'"') % 2 for line in text.splitlines()]
            if len(counts) != n_lines or (counts[-1] and text[-1:] not in b"\r\n"):
                raise LineError(counts.index(1), "a quote is never closed. Is the file cut off?")
        gone = [row.number - 1 for row in ragged]
        lines = np.delete(np.arange(n_lines), gone) if gone else None
        columns = (c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns)
        return Cells(dict(zip(types, columns)), lines, n_lines, remarks)

    def sample(self, columns: list[int]) -> dict[int, pa.Array]:
        """See `Sheet`."""
        text = bytearray(self._start)
        text = text[: _row_end(text)] if len(text) > CHUNK_BYTES // 2 else text
        try:
            check_utf8(text)
        except LineError as error:
            raise LineError(error.line + self.first_line - 1, str(error)) from None
        table, _ = self._parse(text or b"\n", dict.fromkeys(columns, pa.string()))
        return {k: column.combine_chunks() for k, column in zip(columns, table.columns)}

    def parts(self, keys: list[int], values: list[int]) -> Iterator[Callable[[], Cells]]:
        """See `Sheet`."""
        size = min(max(CHUNK_BYTES, COLUMN_BYTES * len(self.headers)), MAX_CHUNK_BYTES)
        for text in chunks(self._stream, self._start, size):
            yield functools.partial(self._cells, text, keys, values)
