"""AEMO's NEM12 format: record 200 opens a channel, 300 is one day of it, and 900 ends the file."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...backend.protocol import Array
from ..steps import clock_name
from .blocks import APART, Block, Labels, Part, encode
from .numbers import Numbers
from .options import LineError, Options
from .text import CHUNK_BYTES, check_utf8, chunks

_OPENING = re.compile(rb"100([,;|\t])nem12|200([,;|\t])\w+[,;|\t]([a-z]\d)+\b", re.I)
_RECORDS = pa.array(["", "100", "200", "300", "400", "500", "900"])
NMI, SUFFIX, UNIT, MINUTES = 1, 4, 7, 8  # fields of record 200


def _opening(lines: list[bytes]) -> tuple[int, re.Match[bytes]] | None:
    matches = (
        (k, _OPENING.match(line.translate(None, b'" '))) for k, line in enumerate(lines[:10])
    )
    return next(((k, match) for k, match in matches if match), None)


def is_nem12(lines: list[bytes]) -> bool:
    """Recognise the header record, or the first channel where a portal has left that out."""
    found = _opening(lines)
    return found is not None and (
        bool(found[1][1]) or b"300" in b"".join(lines[found[0] + 1 :][:1])[:5]
    )


def _channel_end(text: bytearray) -> int:
    """Cut before a record 200, so that every chunk says whose days it holds."""
    return max(text.rfind(start) for start in (b"\n200", b'\n"200', b"\r200")) + 1


class _Records:
    """The fields of a chunk's lines."""

    def __init__(self, text: bytearray, delimiter: str) -> None:
        lines = pa.array(bytes(text).replace(b'"', b"").splitlines(), pa.binary())
        split = pc.split_pattern(lines.view(pa.string()), delimiter)
        self.cells, self.starts = split.values, split.offsets.to_numpy()[:-1]
        self.lengths = np.diff(split.offsets.to_numpy())
        self.kinds = self.field(np.arange(len(lines)), 0)

    def field(self, lines: Array, field: int) -> pa.Array:
        if (short := self.lengths[lines] <= field).any():
            message = "the record lacks fields. Is the file cut off?"
            raise LineError(int(lines[short.argmax()]), message)
        return pc.utf8_trim_whitespace(self.cells.take(self.starts[lines] + field))

    def lines_of(self, kind: str) -> Array:
        return np.flatnonzero(pc.equal(self.kinds, kind).to_numpy(zero_copy_only=False))

    def whole_numbers(self, lines: Array, field: int, meaning: str) -> Array:
        text = self.field(lines, field)
        is_whole = pc.match_substring_regex(text, r"^0*[1-9]\d{0,3}$").to_numpy(False)
        if not is_whole.all():
            at = int(is_whole.argmin())
            raise LineError(int(lines[at]), f"'{text[at]}' is not {meaning}")
        return text.cast(pa.int64()).to_numpy()


def _blank_nulls(records: _Records, days: Array, quality: pa.Array, values: Array) -> None:
    """Quality N means no reading, though the cells hold 0. Record 400 sets it for some."""
    values[pc.starts_with(quality, "N", ignore_case=True).to_numpy(False)] = np.nan
    events = records.lines_of("400")
    events = events[pc.starts_with(records.field(events, 3), "N", ignore_case=True).to_numpy(False)]
    all_days = records.lines_of("300")
    firsts, lasts = (records.whole_numbers(events, k, "an interval's number") for k in (1, 2))
    for line, first, last in zip(all_days[np.searchsorted(all_days, events) - 1], firsts, lasts):
        if (row := np.searchsorted(days, line)) < len(days) and days[row] == line:
            values[row, first - 1 : last] = np.nan


class Nem12:
    """A NEM12 file, which needs no layout. `minutes` gathers its channels' interval lengths."""

    line_word = "line"

    def __init__(
        self, name: str, stream: Any, start: bytes, lines: list[bytes], options: Options
    ) -> None:
        found = _opening(lines)
        assert found is not None
        n_titles, match = found
        self.name, self.first_line = name, n_titles + 1
        self._stream, self._start = stream, start[sum(map(len, lines[:n_titles])) :]
        self._delimiter, self._must_end = (match[1] or match[2]).decode(), bool(match[1])
        self._numbers = Numbers(options, self._delimiter)
        self.minutes: set[int] = set()

    def _block(self, records: _Records, days: Array, streams: Labels, minutes: int) -> Block:
        n_periods = 1440 // minutes
        quality = records.field(days, 2 + n_periods)
        is_flag = pc.match_substring_regex(quality, "^[A-Za-z]").to_numpy(False)
        if not is_flag.all():
            message = f"expected {n_periods} readings of {minutes} minutes, and then a quality flag"
            raise LineError(int(days[is_flag.argmin()]), message)
        cells = records.cells.take((records.starts[days, None] + 2 + np.arange(n_periods)).ravel())
        try:
            values = self._numbers.matrix([cells]).reshape(len(days), n_periods).copy()
        except LineError as error:
            raise LineError(int(days[error.line // n_periods]), str(error)) from None
        _blank_nulls(records, days, quality, values)
        clocks = [clock_name(60 * start) for start in range(0, 1440, minutes)]
        return Block.of(streams, encode(records.field(days, 1)).across(clocks), values, days)

    def _decode(self, text: bytearray, is_last: bool) -> Part:
        check_utf8(text)
        records = _Records(text, self._delimiter)
        channels, days, ends = map(records.lines_of, ("200", "300", "900"))
        last_data = max([-1, *channels[-1:], *days[-1:]])
        odd = np.flatnonzero(~pc.is_in(records.kinds, _RECORDS).to_numpy(False))
        if len(odd) and odd[0] < last_data:
            raise LineError(int(odd[0]), f"'{records.kinds[odd[0]]}' is no NEM12 record")
        if is_last and self._must_end and not (ends > last_data).any():
            raise LineError(len(records.kinds) - 1, "record 900 is missing: the file is cut off")
        if ((owners := np.searchsorted(channels, days) - 1) < 0).any():
            raise LineError(int(days[0]), "a day (record 300) comes before any channel (200)")
        minutes = records.whole_numbers(channels, MINUTES, "an interval's length in minutes")
        if (uneven := 1440 % minutes).any():
            raise LineError(int(channels[uneven.argmax()]), "the intervals do not fill a day")
        fields = (records.field(channels, field) for field in (NMI, SUFFIX, UNIT, MINUTES))
        names, blocks = pc.binary_join_element_wise(*fields, APART), []
        for length in dict.fromkeys(minutes[owners].tolist()):
            chosen = minutes[owners] == length
            blocks.append(self._block(records, days[chosen], Labels(owners[chosen], names), length))
            self.minutes.add(length)
        return Part(blocks, len(records.kinds), [str(records.kinds[line]) for line in odd])

    def parts(self) -> Iterator[Callable[[], Part]]:
        """Yield a call for each part, to be made on any thread."""
        pieces = chunks(self._stream, self._start, CHUNK_BYTES, _channel_end)
        text = next(pieces)
        for following in pieces:
            yield functools.partial(self._decode, text, False)
            text = following
        yield functools.partial(self._decode, text, True)
