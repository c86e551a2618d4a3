"""Keeping decoded blocks until the matrix's shape is known: in memory, then in a temporary file."""

from __future__ import annotations

import pickle
import tempfile
import threading
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...backend.protocol import Array
from .blocks import Block, Labels

MEMORY_BYTES = 1 << 28
PENDING_BYTES = 1 << 26
LEAST_RUN = 1 << 14  # of labels in a block; fewer are cheap to hash
MAX_TIMES = 4_000_000  # a century of quarter-hours


class Keys(NamedTuple):
    """`Labels` as numbers: the cells of row i have ``table[rows[i]]``, which broadcasts."""

    rows: Array
    table: Array

    def of_cells(self, meaning: Array) -> Array:
        """Look up each cell's label in `meaning`. The result broadcasts against the values."""
        table = meaning[self.table]
        return table if len(table) == 1 else table.take(self.rows, axis=0)

    def at(self, row: int, column: int) -> int:
        """Return one cell's label."""
        return int(self.table[self.rows[row], column % self.table.shape[1]])


class Origin(NamedTuple):
    """Where a block's rows came from."""

    name: str
    line_word: str
    first_line: int


class Stored(NamedTuple):
    """A `Block` whose labels are numbered for the whole export."""

    streams: Keys
    times: Keys
    values: Array
    lines: Array | None
    origin: Origin

    def place(self, row: int) -> str:
        """Name a row in a message."""
        name, word, first_line = self.origin
        return (
            f"{name}: {word} {first_line + int(row if self.lines is None else self.lines[row]):,}"
        )

    def take(self, rows: Array) -> Stored:
        """Keep some rows."""
        keys = (Keys(key.rows[rows], key.table) for key in (self.streams, self.times))
        streams, times = (
            Keys(np.arange(len(rows)), key.table[key.rows]) if len(key.table) > len(rows) else key
            for key in keys
        )
        lines = rows if self.lines is None else self.lines[rows]
        return Stored(streams, times, self.values[rows], lines, self.origin)

    def take_columns(self, columns: Array) -> Stored:
        """Keep some meters, where they are columns."""
        streams = self.streams._replace(table=self.streams.table[:, columns])
        return self._replace(streams=streams, values=self.values[:, columns])


def _near(known: pa.Array, text: pa.Array, start: int) -> pa.Array:
    """Look labels up among the known ones from `start` on, wrapping round; null where absent."""
    codes = pa.array((start + np.arange(len(text) * 5 // 4, dtype=np.int32)) % len(known))
    window = known.take(codes)
    if window[: len(text)].equals(text):
        return codes[: len(text)]
    return codes.take(pc.index_in(text, window))


class _Names:
    """Numbers labels in order of first appearance."""

    def __init__(self) -> None:
        self.known, self._next = pa.array([], pa.large_string()), 0

    def number(self, labels: list[Labels]) -> list[Keys]:
        """An export sorted by time goes through the same ids in each step, so look there first."""
        texts = [label.text.cast(pa.large_string()) for label in labels]
        tables: dict[int, Array] = {}
        for k, text in enumerate(texts):
            if not LEAST_RUN <= len(text) <= len(self.known):
                break
            found = _near(self.known, text, self._next)
            if found.null_count > len(text) // 2:
                break
            self._next = found.drop_null()[-1].as_py() + 1
            if found.null_count == 0:
                tables[k] = found.to_numpy()
        if others := [k for k in range(len(texts)) if k not in tables]:
            parts = [self.known, *(texts[k] for k in others)]
            encoded = pa.concat_arrays(parts).dictionary_encode()
            codes = np.split(encoded.indices.to_numpy(), np.cumsum([len(part) for part in parts]))
            tables |= {k: own.copy() for k, own in zip(others, codes[1:])}
            self.known, self._next = encoded.dictionary, int(tables[len(texts) - 1][-1]) + 1
        return [Keys(own.rows, tables[k].reshape(-1, own.width)) for k, own in enumerate(labels)]


class Spool:
    """Blocks go in by `add`, and after `flush` come out by number, on any thread."""

    def __init__(self, budget: int) -> None:
        self._memory_bytes = min(MEMORY_BYTES, budget // 4)
        self._streams, self._times = _Names(), _Names()
        self.streams, self.times = self._streams.known, self._times.known
        self.n_readings = np.zeros(0, np.int64)  # for each time label
        self._pending: list[tuple[Block, Origin]] = []
        self._stored: list[Stored | int] = []  # a block, or where it starts in the file
        self._pending_bytes = self._kept_bytes = 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def add(self, block: Block, origin: Origin) -> None:
        """Take a block. Numbering hashes all known labels again, so it waits until that pays."""
        self._pending.append((block, origin))
        self._pending_bytes += block.values.nbytes + block.streams.text.nbytes
        if self._pending_bytes > PENDING_BYTES + 2 * self.streams.nbytes:
            self.flush()

    def flush(self) -> None:
        """Number the labels of the waiting blocks, and store them."""
        pending, self._pending, self._pending_bytes = self._pending, [], 0
        streams = self._streams.number([block.streams for block, _ in pending])
        times = self._times.number([block.times for block, _ in pending])
        self.streams, self.times = self._streams.known, self._times.known
        if len(self.times) > MAX_TIMES:
            raise ValueError(
                f"there are over {MAX_TIMES:,} different times, so they are no regular steps. "
                "Round them, or name another column with time="
            )
        self.n_readings = np.pad(self.n_readings, (0, len(self.times) - len(self.n_readings)))
        for (block, origin), stream_keys, time_keys in zip(pending, streams, times):
            np.add.at(self.n_readings, time_keys.table.ravel(), block.n_readings)
            self.put(Stored(stream_keys, time_keys, block.values, block.lines, origin))

    def put(self, block: Stored) -> int:
        """Store a block, and return its number."""
        self._kept_bytes += sum(
            part.nbytes for part in (*block.streams, *block.times, block.values)
        )
        if self._kept_bytes <= self._memory_bytes:
            self._stored.append(block)
        else:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115  (see `close`)
            self._stored.append(self._file.seek(0, 2))
            pickle.dump(block, self._file, pickle.HIGHEST_PROTOCOL)
        return len(self._stored) - 1

    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, number: int) -> Stored:
        if isinstance(block := self._stored[number], Stored):
            return block
        assert self._file is not None
        with self._lock:
            self._file.seek(block)
            return pickle.load(self._file)

    def close(self) -> None:
        """Give back the memory and the file."""
        self._stored.clear()
        if self._file is not None:
            self._file.close()
