"""Decoding a sheet's cells into blocks: numbers, with a stream and a time label for each.

A stream is one channel of one meter. Its label is the id, followed by the channel's code and the
unit where the sheet has them, with `APART` between.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...backend.protocol import Array
from .layout import Layout
from .numbers import is_number
from .options import LineError
from .sheet import Cells, Sheet
from .stamps import bare_clock
from .time_columns import JOINTS
from .words import SUMMARY, TALLY, says

APART = "\x1f"
FOOTER_ROWS = 30
DISTINCT_RUN = 1 << 14  # after so many different ids, hashing a part would shorten little
_SUMMARY_IDS = frozenset(
    spell(f"{word}{end}")
    for word in ("total", "totals", "grand total", "subtotal", "sum", "mean", "average", "avg")
    for end in ("", ":")
    for spell in (str, str.upper, str.title, str.capitalize)
)


class Labels(NamedTuple):
    """Row i has `width` labels, from ``text[rows[i] * width]``: one in all, or one a cell."""

    rows: Array
    text: pa.Array
    width: int = 1

    @staticmethod
    def same(n_rows: int, text: list[str]) -> Labels:
        """Give every row the same labels."""
        return Labels(np.zeros(n_rows, np.uint8), pa.array(text, pa.string()), len(text))

    def take(self, kept: Array) -> Labels:
        """Keep some rows, and only their text."""
        used, rows = np.unique(self.rows[kept], return_inverse=True)
        return Labels(rows, self.text.take(used))

    def across(self, ends: list[str]) -> Labels:
        """Follow each label by each of `ends`."""
        index = np.arange(len(self.text) * len(ends))
        parts = self.text.take(index // len(ends)), pa.array(ends).take(index % len(ends))
        return Labels(self.rows, pc.binary_join_element_wise(*parts, " "), len(ends))


class Block(NamedTuple):
    """Readings of shape (rows, columns). `n_readings` counts them for each time label."""

    streams: Labels
    times: Labels
    values: Array
    lines: Array | None
    n_readings: Array

    @staticmethod
    def of(streams: Labels, times: Labels, values: Array, lines: Array | None) -> Block:
        """Count the readings."""
        n_rows = np.bincount(times.rows, minlength=len(times.text) // times.width)
        counts = np.repeat(n_rows * (values.shape[1] // times.width), times.width)
        if len(gaps := np.flatnonzero(np.isnan(values))):
            row, column = np.divmod(gaps, values.shape[1])
            label = times.rows[row].astype(np.intp) * times.width + column % times.width
            counts -= np.bincount(label, minlength=len(counts))
        return Block(streams, times, values, lines, counts)


class Part(NamedTuple):
    """What some lines of a sheet held."""

    blocks: list[Block]
    n_lines: int
    remarks: list[str]


def encode(column: pa.Array, are_ids: bool = False) -> Labels:
    """Replace a column's text by numbers. Equal cells need not get equal ones."""
    if not pa.types.is_dictionary(column.type):
        if len(column) > 64 and len(column[:64].unique()) < 8:  # comparing beats hashing
            runs = pc.run_end_encode(column)
            lengths = np.diff(runs.run_ends.to_numpy(), prepend=0)
            rows = np.arange(len(lengths), dtype=np.min_scalar_type(len(lengths)))
            return Labels(np.repeat(rows, lengths), pc.utf8_trim_whitespace(runs.values))
        if are_ids and len(column[:DISTINCT_RUN].unique()) == min(len(column), DISTINCT_RUN):
            return Labels(np.arange(len(column), dtype=np.int32), pc.utf8_trim_whitespace(column))
        column = column.dictionary_encode()
    return Labels(column.indices.to_numpy(), pc.utf8_trim_whitespace(column.dictionary))


def join(first: Labels, joint: str, second: Labels) -> Labels:
    """Join two columns' labels, writing each different pair once."""
    n_seconds = max(len(second.text), 1)
    pairs = pa.array(first.rows.astype(np.int64) * n_seconds + second.rows).dictionary_encode()
    left, right = np.divmod(pairs.dictionary.to_numpy(), n_seconds)
    text = pc.binary_join_element_wise(first.text.take(left), second.text.take(right), joint)
    return Labels(pairs.indices.to_numpy(), text)


def _offset(cell: str) -> str:
    if not is_number(cell):
        return f" {cell}"
    number = float(cell.replace(",", "."))
    minutes = round(abs(number) * (60 if abs(number) <= 14 else 1))
    return f"{'-' if number < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}"


_RESPELL: dict[str, Callable[[str], str]] = {
    "clock": bare_clock,
    "hhmm": lambda cell: cell and f"{cell.zfill(4)[:-2]}:{cell.zfill(4)[-2:]}",
    "minute": lambda cell: cell and cell.zfill(2),
    "offset": _offset,
}


def _mask(flags: pa.Array) -> Array:
    return flags.to_numpy(zero_copy_only=False)


class Decoder:
    """Turns the parts of a sheet into blocks. `meter` names the series of a sheet without ids."""

    def __init__(self, sheet: Sheet, layout: Layout, meter: str) -> None:
        self._sheet, self._layout, self._meter = sheet, layout, meter

    def parts(self) -> Iterator[Callable[[], Part]]:
        """Yield a call for each part, to be made on any thread."""
        keys, values = self._layout.keys, self._layout.values
        for cells in self._sheet.parts(keys + [0] * (0 not in keys + values), values):
            yield functools.partial(self._decode, cells)

    def _odd_rows(self, keys: dict[int, Labels], n_rows: int) -> Array:
        """Mark the rows that may be no readings: blanks, totals, footers and repeated headers."""
        layout, odd = self._layout, np.zeros(n_rows, bool)
        for position, role in layout.time + [(layout.meter, "meter")] * (layout.meter is not None):
            assert position is not None
            text, header = keys[position].text, self._sheet.headers[position]
            rows, names = keys[position].rows, pa.array(["", header, *_SUMMARY_IDS])
            if (flags := _mask(pc.is_in(text, names))).any():
                odd |= flags[rows]
            if role == "date" or (role == "meter" and not layout.has_prose_ids):
                prose = r"\D*$" if role == "date" else r".*[\s:]"
                last = text.take(rows[-FOOTER_ROWS:]).to_pylist()
                odd[-FOOTER_ROWS:] |= np.array([bool(re.match(prose, cell)) for cell in last], bool)
        return odd

    def _remark(self, row: dict[int, str]) -> str | None:
        """Return what to report of an odd row that is dropped, or None if it is kept."""
        layout, headers = self._layout, self._sheet.headers
        meter = None if layout.meter is None else row[layout.meter]
        names = [row[k] for k in sorted({0, *layout.keys}) if row[k]]
        if all(cell == headers[k] for k, cell in row.items() if k in layout.keys):
            if any(row[k] == headers[k] for k in layout.values[:1]) or not layout.steps:
                return ""
        when = " ".join(row[position] for position, _ in layout.time).strip()
        if not any(is_number(row[k]) for k in layout.values):
            is_gap = meter and re.search(r"\d", meter) and not re.search(r":|\s.*\s", meter)
            if is_gap and (re.search(r"\d", when) or not layout.time):
                return None
            return names[0] if names else ""
        if meter in _SUMMARY_IDS:
            return meter
        if meter and (re.search(r"\d", when) or not layout.time):
            return None
        if totals := [name for name in names if says(SUMMARY, name) or says(TALLY, name)]:
            return totals[0]
        if meter == "":
            raise ValueError("there are readings but no meter id")
        raise ValueError(f"'{when}' is not a time" if when else "there are readings but no time")

    def _kept_rows(self, cells: Cells, odd: Array, lines: Array, remarks: list[str]) -> Array:
        rows, kept = np.flatnonzero(odd), ~odd
        texts = {
            k: pc.utf8_trim_whitespace(column.take(rows).cast(pa.string()).fill_null(""))
            for k, column in cells.columns.items()
        }
        is_filled = np.any([_mask(pc.not_equal(text, "")) for text in texts.values()], axis=0)
        filled = zip(*(text.filter(is_filled).to_pylist() for text in texts.values()))
        for row, text in zip(rows[is_filled], filled):
            try:
                remark = self._remark(dict(zip(texts, text)))
            except ValueError as error:
                raise LineError(int(lines[row]), str(error)) from None
            kept[row] = remark is None
            remarks += [remark] if remark else []
        return np.flatnonzero(kept)

    def _times(self, keys: dict[int, Labels], n_rows: int) -> Labels:
        times, steps = None, self._layout.steps
        for position, role in self._layout.time:
            part = keys[position]
            if role in _RESPELL:
                text = [_RESPELL[role](cell) for cell in part.text.to_pylist()]
                part = part._replace(text=pa.array(text, pa.string()))
            elif role == "date" and (len(self._layout.time) > 1 or steps):
                if all(later != "offset" for _, later in self._layout.time[1:2]):
                    midnight = r"[ T]0?0:00(:00(\.0+)?)?$| 12:00(:00)? AM$"
                    part = part._replace(text=pc.replace_substring_regex(part.text, midnight, ""))
            times = part if times is None else join(times, JOINTS[role], part)
        if times is None:
            return Labels.same(n_rows, steps or [])
        return times.across(steps) if steps else times

    def _streams(self, keys: dict[int, Labels], n_rows: int) -> Labels:
        layout = self._layout
        if layout.meter is None:
            streams = Labels.same(n_rows, layout.meters or [self._meter])
        else:
            streams = keys[layout.meter]
        if streams.width == 1 and (layout.channel is not None or layout.unit is not None):
            for position in (layout.channel, layout.unit):
                part = Labels.same(n_rows, [""]) if position is None else keys[position]
                streams = join(streams, APART, part)
        return streams

    def _decode(self, read: Callable[[], Cells]) -> Part:
        cells, layout = read(), self._layout
        keys = {k: encode(cells.columns[k], k == layout.meter) for k in layout.keys}
        columns, lines = [cells.columns[position] for position in layout.values], cells.lines
        if (odd := self._odd_rows(keys, len(columns[0]))).any():
            lines = np.arange(len(odd)) if lines is None else lines
            kept = self._kept_rows(cells, odd, lines, cells.remarks)
            keys = {position: labels.take(kept) for position, labels in keys.items()}
            columns, lines = [column.take(kept) for column in columns], lines[kept]
        if (n_rows := len(columns[0])) == 0:
            return Part([], cells.n_lines, cells.remarks)
        streams = self._streams(keys, n_rows)
        try:
            values = self._sheet.numbers.matrix(columns)
        except LineError as error:
            row, column = divmod(error.line, len(columns))
            stream = streams.text[int(streams.rows[row]) * streams.width + column % streams.width]
            header = self._sheet.headers[layout.values[column]]
            message = f"meter '{stream.as_py().split(APART)[0]}', column '{header}': {error}"
            raise LineError(row if lines is None else int(lines[row]), message) from None
        block = Block.of(streams, self._times(keys, n_rows), values, lines)
        return Part([block], cells.n_lines, cells.remarks)
