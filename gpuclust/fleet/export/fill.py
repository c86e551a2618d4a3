"""Writing stored blocks into a matrix of streams by steps, and noticing repeated readings."""

from __future__ import annotations

import collections
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from ...backend.protocol import Array
from ...threads import each_result, spans
from .blocks import APART
from .options import ExportError
from .spool import Spool, Stored
from .timeline import Timeline

BATCH_CELLS = 1 << 19


def on_all_cores[Job, Result](work: Callable[[Job], Result], jobs: list[Job]) -> list[Result]:
    """Map over as many threads as pyarrow uses, which spares loading numba."""
    return list(each_result(work, jobs, pa.cpu_count()))


def row_batches(matrix: Array) -> list[Array]:
    """Cut a matrix into views that fit in a cache."""
    return [matrix[a:b] for a, b in spans(0, len(matrix), BATCH_CELLS // max(matrix.shape[1], 1))]


def readings_by_row(matrix: Array) -> Array:
    """Count the cells that are not NaN."""
    counts = on_all_cores(lambda rows: np.count_nonzero(rows == rows, axis=1), row_batches(matrix))
    return np.concatenate([np.zeros(0, np.intp), *counts])


def meter_at(spool: Spool, block: Stored, row: int, column: int) -> str:
    """Return the id that a cell belongs to."""
    return spool.streams[block.streams.at(row, column)].as_py().split(APART)[0]


class Filler:
    """Fills the matrix of some streams. `rows` has each stream label's row in it, or -1."""

    def __init__(self, spool: Spool, timeline: Timeline, rows: Array, matrix: Array) -> None:
        self._spool, self._timeline, self._cells = spool, timeline, matrix.reshape(-1)
        self._matrix, unused = matrix, -(1 << 60)
        self._starts = np.where(rows < 0, unused, rows.astype(np.int64) * matrix.shape[1])
        positions, repeats = timeline.positions, timeline.repeats
        self._is_repeated = (
            np.zeros(len(positions), bool) if repeats is None else repeats != positions
        )
        self._columns = np.where((positions < 0) | self._is_repeated, unused, positions)
        self._skips = (rows < 0).any() or (self._columns < 0).any()

    def _readings(self, block: Stored) -> tuple[Array, Array, Array | None]:
        """Return cells of the matrix, their values, and which of the block's those are."""
        cells = block.streams.of_cells(self._starts) + block.times.of_cells(self._columns)
        cells, values = np.broadcast_to(cells, block.values.shape).ravel(), block.values.ravel()
        is_used = values == values
        if self._skips:
            is_used &= cells >= 0
        if is_used.all():
            return cells, values, None
        return cells[is_used], values[is_used], is_used

    def _write(self, number: int) -> int:
        cells, values, _ = self._readings(self._spool[number])
        self._cells[cells] = values
        return len(cells)

    def _conflict(self, block: Stored, index: int, other: float) -> ValueError:
        row, column = divmod(int(index), block.values.shape[1])
        meter, time = meter_at(self._spool, block, row, column), block.times.at(row, column)
        return ExportError(
            f"{block.place(row)}: meter '{meter}' has conflicting readings at "
            f"'{self._spool.times[time]}': {block.values[row, column]:g} and {other:g}. Remove the "
            "duplicate. If a column tells such rows apart, name it with meter= or "
            "channel='COLUMN=CODE'; if the clocks change then, give timezone="
        )

    def _check(self, number: int) -> None:
        cells, values, is_used = self._readings(block := self._spool[number])
        if (differs := self._cells[cells] != values).any():
            at = int(differs.argmax())
            index = at if is_used is None else np.flatnonzero(is_used)[at]
            raise self._conflict(block, index, self._cells[cells[at]])

    def _write_repeated_hours(self, numbers: list[int]) -> int:
        """Of two readings under one stamp, the first in the file is the earlier."""
        timeline = self._timeline
        found: dict[tuple[int, int], list[float]] = collections.defaultdict(list)
        assert timeline.repeats is not None
        order = timeline.positions[timeline.positions >= 0]
        direction = -1 if np.median(np.diff(order)) < 0 else 1
        for block in map(self._spool.__getitem__, numbers):
            starts = np.broadcast_to(block.streams.of_cells(self._starts), block.values.shape)
            for row, column in np.argwhere(block.times.of_cells(self._is_repeated) & (starts >= 0)):
                label, value = block.times.at(row, column), block.values[row, column]
                first, second = timeline.positions[label], timeline.repeats[label]
                seen = found[starts[row, column] + first, starts[row, column] + second]
                others = {other for other in seen if other == other and other != value}
                if len(others) == 2 and value == value:
                    raise self._conflict(block, row * block.values.shape[1] + column, others.pop())
                seen.append(value)
        for cells, seen in found.items():
            distinct = list(dict.fromkeys(value for value in seen if value == value)) or [np.nan]
            values = seen if len(seen) <= 2 else [distinct[0], distinct[-1]]
            self._cells[list(cells[: len(values)])] = values[::direction]
        return sum(len(seen) - int(np.isnan(seen).sum()) for seen in found.values())

    def fill(self, numbers: list[int]) -> tuple[Array, int]:
        """Write the blocks. Returns each row's number of readings, and the number of duplicates.

        Threads write without looking. Only if fewer cells are then filled than were written are
        the blocks read again, to see whether the duplicates agree.
        """
        on_all_cores(lambda rows: rows.fill(np.nan), row_batches(self._matrix))
        n_written = sum(on_all_cores(self._write, numbers))
        if self._is_repeated.any():
            n_written += self._write_repeated_hours(numbers)
        counts = readings_by_row(self._matrix)
        if n_duplicates := n_written - int(counts.sum()):
            on_all_cores(self._check, numbers)
        return counts, n_duplicates
