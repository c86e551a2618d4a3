"""From stored blocks to the fleet's matrix, a slab of meters at a time where it is resampled."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import dataclass, field

import numpy as np

from ...backend.protocol import Array
from ...memory import Memory, host_budget, require
from ..faults import MONTH, find_faults
from ..period import common_steps
from ..quality import Quality
from ..resample import Resampling
from ..screening import find_false_readings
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


def _blank_sentinels(rows: Array) -> Array:
    """Make a gap of -9999, unless its meter has other negative readings. Returns how many."""
    if not (rows <= SENTINELS[0]).any():
        return np.zeros(len(rows), np.int64)
    is_mark = np.isin(rows, SENTINELS)
    is_mark &= ~((rows < 0) & ~is_mark).any(axis=1, keepdims=True)
    rows[is_mark] = np.nan
    return is_mark.sum(axis=1)


@dataclass
class Assembly:
    """Builds the matrix, and counts what it met on the way."""

    spool: Spool
    timeline: Timeline
    streams: Streams
    resampling: Resampling | None
    is_power: bool
    checks_strides: bool
    screens: bool
    quality: Quality = field(init=False)
    n_duplicates: int = 0
    n_partial: int = 0  # totals that lack some readings
    n_missing: int = 0  # of `n_expected` readings, which for a mean day or week are the raw ones
    n_expected: int = 0

    def __post_init__(self) -> None:
        self.quality = Quality.flawless(len(self.streams.ids))

    @functools.cached_property
    def _period(self) -> Array:
        """Marks the raw steps that a meter is expected to have."""
        positions = self.timeline.positions
        n_readings = np.bincount(
            positions[positions >= 0],
            self.spool.n_readings[positions >= 0],
            len(self.timeline.columns),
        )
        return common_steps(n_readings)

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

    def _blank_false_readings(self, readings: Array, first_row: int) -> Array:
        """Make gaps of markers and, before resampling, of all false readings. Returns how many."""
        counts = np.concatenate(on_all_cores(_blank_sentinels, row_batches(readings)))
        if self.screens and self.resampling is not None:
            found = find_false_readings(readings)
            readings[found.rows, found.columns] = np.nan
            counts += found.counts(len(readings))
        rows = np.flatnonzero(counts)
        np.add.at(self.quality.false_readings, self.streams.meters[first_row + rows], counts[rows])
        return counts

    def _fill(self, numbers: list[int], start: int, readings: Array) -> int:
        """Fill the rows of some streams, and return the number of true readings."""
        rows = self.streams.rows - start
        rows[(rows < 0) | (rows >= len(readings))] = -1
        counts, n_duplicates = Filler(self.spool, self.timeline, rows, readings).fill(numbers)
        self.n_duplicates += n_duplicates
        counts -= self._blank_false_readings(readings, start)
        if self.checks_strides:
            self._spread_longer_steps(readings, counts, start)
        return int(counts.sum())

    def _resampled(self, meters: Array, readings: Array) -> Array:
        """Resample some meters, and record the gaps and faults that the result cannot show."""
        resampling, steps, batches = self.resampling, self.timeline.steps, row_batches(readings)
        assert resampling is not None and steps is not None
        seconds = steps.step * (MONTH if steps.in_months else 1)
        faults = on_all_cores(lambda rows: find_faults(rows, seconds), batches)
        self.quality.faults[meters] = np.concatenate(faults)
        if resampling.is_mean:
            period = self._period
            counts = on_all_cores(lambda rows: ((rows == rows) & period).sum(axis=1), batches)
            self.quality.coverage[meters] = np.concatenate(counts) / max(period.sum(), 1)
        results, n_partial = zip(*on_all_cores(resampling.apply, batches))
        self.n_partial += sum(n_partial)
        return np.concatenate(results)

    def matrix(self, memory: Memory) -> Array:
        """Return the fleet."""
        streams, n_steps = self.streams, len(self.timeline.columns)
        shape = len(streams.ids), len((self.resampling or self.timeline).columns)
        job = f"A fleet of {shape[0]:,} meters and {shape[1]:,} steps"
        remedy = "Take fewer steps with resample=, or with start= and end=."
        self.n_expected = math.prod(shape)
        require(8 * self.n_expected, host_budget(memory), job, remedy)
        fleet = np.empty(shape)
        is_direct = np.array_equal(streams.meters, np.arange(shape[0])) and streams.scales is None
        if is_direct and self.resampling is None:
            self.n_missing = fleet.size - self._fill(list(range(len(self.spool))), 0, fleet)
            return fleet
        fleet.fill(np.nan)
        edges = self._slabs()
        room = np.empty((np.diff(edges).max(), n_steps))
        for numbers, (start, stop) in zip(self._blocks_by_slab(edges), itertools.pairwise(edges)):
            self._fill(numbers, start, room[: stop - start])
            meters, readings = fold(streams, start, room[: stop - start])
            fleet[meters] = self._resampled(meters, readings) if self.resampling else readings
        n_read = readings_by_row(fleet)
        if self.resampling is not None and self.resampling.is_mean:
            self.quality.coverage[n_read == 0] = 0
            n_read = np.rint(self.quality.coverage * self._period.sum())
            self.n_expected = shape[0] * int(self._period.sum())
        self.n_missing = self.n_expected - int(n_read.sum())
        return fleet
