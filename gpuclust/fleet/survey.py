"""One pass over a fleet that counts and bounds its readings, and copies none of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..backend.protocol import Array
from ..compiling import compiled
from ..threads import map_threads, n_threads, spans
from .readings import Readings, refuse_cells
from .screening import FalseReadings, find_false_readings

JOB_READINGS = 1 << 20


class Extent(NamedTuple):
    """Each meter's number of readings, and its lowest and highest: +inf and -inf without any."""

    n_read: Array
    low: Array
    high: Array


@compiled
def _measure(matrix: Array, n_read: Array, low: Array, high: Array, step_counts: Array) -> None:
    for row in range(len(matrix)):
        readings, count = matrix[row], 0
        for step in range(len(readings)):
            is_read = readings[step] == readings[step]
            step_counts[step] += is_read
            count += is_read
        least, most = np.inf, -np.inf
        for value in readings:  # NaN fails both comparisons
            least = value if value < least else least
            most = value if value > most else most
        n_read[row], low[row], high[row] = count, least, most


def _extent(matrix: Array) -> tuple[Extent, Array]:
    """Return the meters' extents, and the number of readings at each step."""
    n_meters, n_steps = matrix.shape
    extent = Extent(np.empty(n_meters, np.int64), np.empty(n_meters), np.empty(n_meters))
    matrix = matrix.view()
    matrix.flags.writeable = False  # as pandas hands it over, so one compiled variant serves

    def measure(span: tuple[int, int]) -> Array:
        rows, step_counts = slice(*span), np.zeros(n_steps, np.int64)
        _measure(matrix[rows], *(column[rows] for column in extent), step_counts)
        return step_counts

    length = max(JOB_READINGS // max(n_steps, 1), n_meters // (8 * n_threads()))
    return extent, sum(map_threads(measure, spans(0, n_meters, length)), np.zeros(n_steps, int))


class Survey(NamedTuple):
    """A matrix as it was given, its false readings, and the true ones at each step."""

    matrix: Array
    extent: Extent  # false readings included
    false: FalseReadings
    step_counts: Array

    def within(self, columns: Array) -> Extent:
        """Return the extent of each meter's true readings in some columns."""
        n_meters, n_steps = self.matrix.shape
        extent = Extent(*(column.copy() for column in self.extent))
        rows = np.unique(self.false.rows)
        if len(columns) < n_steps:
            rows = np.arange(n_meters)
        for start, stop in spans(0, len(rows), JOB_READINGS // n_steps):
            batch = rows[start:stop]
            readings = self.false.take_without(self.matrix, batch).take(columns, axis=1)
            for whole, part in zip(extent, _extent(readings)[0]):
                whole[batch] = part
        return extent


def survey_fleet(fleet: Readings, usual_peak: float | None) -> Survey:
    """Survey a fleet, or refuse an infinite reading. `usual_peak` is as for the screening."""
    extent, step_counts = _extent(fleet.matrix)
    if (extent.high == np.inf).any() or (extent.low == -np.inf).any():
        refuse_cells(fleet, np.isinf(fleet.matrix), "Correct it, or leave the cell empty (NaN).")
    false = find_false_readings(fleet.matrix, usual_peak, (extent.low, extent.high))
    step_counts -= np.bincount(false.columns, minlength=len(step_counts))
    return Survey(fleet.matrix, extent, false, step_counts)
