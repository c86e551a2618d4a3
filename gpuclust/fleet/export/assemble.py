"""From stored blocks to the fleet's matrix, a slab of meters at a time where it is resampled."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np

from ...backend.protocol import Array
from ...memory import host_budget, require
from ..resample import Resampling
from .fill import Filler, on_all_cores, readings_by_row, row_batches
from .spool import Spool
from .streams import Streams, fold
from .timeline import Timeline

SLAB_CELLS = 1 << 24
SENTINELS = -999.0, -9999.0, -99999.0
MIN_READINGS = 12  # that show a meter to have its own, longer step


def _own_stride(row: Array) -> int:
    """Return k if the row has a reading every k steps and never between."""
    gaps = np.diff(np.flatnonzero(row == row))
    stride = int(gaps.min())
    return stride if 2 * (gaps == stride).sum() > len(gaps) and not (gaps % stride).any() else 1


@dataclass
class Assembly:
    """Builds the matrix, and counts what it met on the way."""

    spool: Spool
    timeline: Timeline
    streams: Streams
    resampling: Resampling | None
    is_power: bool
    checks_strides: bool
    n_duplicates: int = 0
    n_partial: int = 0  # totals that lack some readings
    n_sentinels: int = 0
    n_missing: int = 0

    def _slabs(self) -> Array:
        """Return the rows at which slabs start, and the end. No meter is split."""
        meters, size = self.streams.meters, max(SLAB_CELLS // len(self.timeline.columns), 1)
        return np.append(np.unique(np.searchsorted(meters, meters[::size])), len(meters))

    def _blocks_by_slab(self, edges: Array) -> list[list[int]]:
        """Store blocks that span many slabs again in pieces, so that each is read but once."""
        spool, rows = self.spool, self.streams.rows
        if len(edges) == 2:
            return [list(range(len(spool)))]
        slab_of = np.where(rows < 0, -1, np.searchsorted(edges, rows, "right") - 1)
        numbers: list[list[int]] = [[] for _ in edges[1:]]
        for number in range(len(spool)):
            block = spool[number]
            touched = np.setdiff1d(slab_of[block.streams.table], [-1])
            slabs = block.streams.of_cells(slab_of)
            for slab in touched:
                if len(touched) <= 2:
                    numbers[slab].append(number)
                elif len(chosen := np.flatnonzero(slabs == slab)):
                    piece = block.take_columns if slabs.shape[1] > 1 else block.take
                    numbers[slab].append(spool.put(piece(chosen)))
        return numbers

    def _spread_longer_steps(self, readings: Array, counts: Array, first_row: int) -> None:
        """Share out the readings of meters with longer steps, for resampling to add up again."""
        steps, n_steps = self.timeline.steps, readings.shape[1]
        assert steps is not None
        for row in np.flatnonzero((counts >= MIN_READINGS) & (2 * counts <= n_steps + 1)):
            if (stride := _own_stride(readings[row])) == 1:
                continue
            if self.resampling is None or self.resampling.seconds % (stride * steps.step):
                meter = self.streams.ids[self.streams.meters[first_row + row]]
                own = steps._replace(step=stride * steps.step)
                raise ValueError(
                    f"meter '{meter}' has steps of {own.length}, but others have steps of "
                    f"{steps.length}. Choose a common one with resample="
                )
            at = np.flatnonzero(readings[row] == readings[row])
            shares = np.repeat(readings[row, at] / (1 if self.is_power else stride), stride)
            cells = (
                at[:, None] + np.arange(stride) * (-1 if self.timeline.marks_ends else 1)
            ).ravel()
            inside = (cells >= 0) & (cells < n_steps)
            readings[row, cells[inside]] = shares[inside]

    def _blank_sentinels(self, readings: Array) -> None:
        """-9999 marks a gap, unless the meter has other negative readings."""

        def blank(rows: Array) -> int:
            if not (rows <= SENTINELS[0]).any():
                return 0
            is_mark = np.isin(rows, SENTINELS)
            is_mark &= ~((rows < 0) & ~is_mark).any(axis=1, keepdims=True)
            rows[is_mark] = np.nan
            return int(is_mark.sum())

        self.n_sentinels += sum(on_all_cores(blank, row_batches(readings)))

    def _fill(self, numbers: list[int], start: int, readings: Array) -> Array:
        rows = self.streams.rows - start
        rows[(rows < 0) | (rows >= len(readings))] = -1
        counts, n_duplicates = Filler(self.spool, self.timeline, rows, readings).fill(numbers)
        self.n_duplicates += n_duplicates
        self._blank_sentinels(readings)
        if self.checks_strides:
            self._spread_longer_steps(readings, counts, start)
        return counts

    def matrix(self) -> Array:
        """Return the fleet."""
        streams, n_steps = self.streams, len(self.timeline.columns)
        shape = len(streams.ids), len((self.resampling or self.timeline).columns)
        job = f"A fleet of {shape[0]:,} meters and {shape[1]:,} steps"
        remedy = "Take fewer steps with resample=, or with start= and end=."
        require(8 * math.prod(shape), host_budget(None), job, remedy)
        fleet = np.empty(shape)
        is_direct = np.array_equal(streams.meters, np.arange(shape[0])) and streams.scales is None
        if is_direct and self.resampling is None:
            counts = self._fill(list(range(len(self.spool))), 0, fleet)
            self.n_missing = fleet.size - int(counts.sum()) + self.n_sentinels
            return fleet
        fleet.fill(np.nan)
        edges = self._slabs()
        room = np.empty((np.diff(edges).max(), n_steps))
        for numbers, (start, stop) in zip(self._blocks_by_slab(edges), itertools.pairwise(edges)):
            self._fill(numbers, start, room[: stop - start])
            meters, readings = fold(streams, start, room[: stop - start])
            if self.resampling is not None:
                results, n_partial = zip(
                    *on_all_cores(self.resampling.apply, row_batches(readings))
                )
                readings, self.n_partial = np.concatenate(results), self.n_partial + sum(n_partial)
            fleet[meters] = readings
        self.n_missing = fleet.size - int(readings_by_row(fleet).sum())
        return fleet
