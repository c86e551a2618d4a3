"""Filling gaps in step with the fleet's pattern and the meter's own cycles.

A meter's readings are first explained by its mean and the fleet's pattern, which carries season,
weather and holidays. What is left is smoothed over the same step of nearby days, then of nearby
weeks, and last over the neighbouring steps. A gap gets the sum of those four estimates.

Each meter is filled from its own readings and the pattern alone, so a new one is filled just as it
would have been in the fit.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..backend.protocol import Array
from ..compiling import compiled, subroutine
from ..threads import map_threads, spans
from .axis import Axis

JOB_READINGS = 1 << 19
FIXED_POINT, LARGEST_RATIO = 2.0**24, 100
USUAL_CYCLES = 7, 12, 24, 48, 96, 144, 288
# For each smoothing: how much a reading's weight falls with each lag further away, and the weight
# of the belief that there is nothing to add. Chosen on the London and Swiss fleets.
SHORT_CYCLE, LONG_CYCLE, NEIGHBOURS = (0.8, 2.0), (0.6, 20.0), (0.3, 0.3)
PATTERN_DOUBT = 0.1  # the prior variance of a meter's response to the pattern, around 1


class GapModel(NamedTuple):
    """The fleet's mean reading at each step, relative to each meter's mean; and cycles in steps."""

    pattern: Array
    cycles: list[int]


def _fleet_pattern(matrix: Array) -> Array:
    def add_up(span: tuple[int, int]) -> tuple[Array, Array]:
        rows = matrix[slice(*span)].astype(np.float64)
        is_read = rows == rows
        rows[~is_read] = 0
        scales = np.abs(rows).sum(axis=1) / np.maximum(is_read.sum(axis=1), 1)
        scales = np.copysign(np.where(scales > 0, scales, np.inf), rows.sum(axis=1))
        rows *= (FIXED_POINT / scales)[:, None]
        limit = LARGEST_RATIO * FIXED_POINT
        # Whole numbers add up to the same sum in any order of the rows.
        return rows.clip(-limit, limit, rows).astype(np.int64).sum(axis=0), is_read.sum(axis=0)

    parts = map_threads(add_up, spans(0, len(matrix), JOB_READINGS // matrix.shape[1]))
    sums, counts = np.sum(parts, axis=0)
    known = np.flatnonzero(counts)
    return np.interp(np.arange(len(sums)), known, sums[known] / counts[known] / FIXED_POINT)


def _cycles_in(pattern: Array) -> list[int]:
    """Find a day, week or year in undated steps: the usual lag at which changes recur most."""
    changes = np.diff(pattern)
    if not changes.any():
        return []
    lags = [lag for lag in USUAL_CYCLES if 2 * lag <= len(pattern)]
    likeness = [changes[lag:] @ changes[:-lag] / (changes @ changes) for lag in lags]
    if not lags or max(likeness) < 0.3:
        return []
    lag = lags[int(np.argmax(likeness))]
    return [lag] if lag < 24 else [lag, 7 * lag]


def learn_gaps(matrix: Array, axis: Axis) -> GapModel:
    """Learn from meters with some readings, in time order."""
    pattern = _fleet_pattern(matrix)
    cycles = _cycles_in(pattern) if axis.wall is None else axis.cycles()
    return GapModel(pattern, [lag for lag in cycles if lag < len(pattern)])


@subroutine
def _explain(readings: Array, pattern: Array, doubt: float, estimate: Array) -> None:
    """Regress the readings on the pattern, leaning to a response in proportion to their mean."""
    count = mean = centre = 0.0
    for step in range(len(readings)):
        if readings[step] == readings[step]:
            count, mean, centre = count + 1, mean + readings[step], centre + pattern[step]
    mean, centre = mean / count, centre / count
    uu = uy = yy = 0.0
    for step in range(len(readings)):
        if readings[step] == readings[step]:
            u, y = pattern[step] - centre, readings[step] - mean
            uu, uy, yy = uu + u * u, uy + u * y, yy + y * y
    noise = max(yy - uy * uy / (uu + 1e-300), 0.0) / count / doubt
    weight = noise / (mean * mean + yy / count + 1e-300) + 1e-12
    # In a small fleet a meter can match the pattern closely just by being part of it.
    size = np.sqrt(mean * mean + yy / count)
    slope = min(max((uy + weight * mean) / (uu + weight), mean - 2 * size), mean + 2 * size)
    for step in range(len(readings)):
        estimate[step] = mean + slope * (pattern[step] - centre)


@subroutine
def _smooth(readings: Array, lag: int, decay: float, prior: float, work: Array) -> None:
    """Add to each estimate the weighted mean error at multiples of `lag` away, but not its own."""
    n_steps, estimate = len(readings), work[0]
    for side in range(2):
        sums, weights = work[1 + 2 * side], work[2 + 2 * side]
        for k in range(n_steps):
            step = k if side == 0 else n_steps - 1 - k
            other = step - lag if side == 0 else step + lag
            total = weight = 0.0
            if k >= lag:
                total, weight = decay * sums[other], decay * weights[other]
                if readings[other] == readings[other]:
                    total, weight = total + readings[other] - estimate[other], weight + 1
            sums[step], weights[step] = total, weight
    for step in range(n_steps):
        estimate[step] += (work[1, step] + work[3, step]) / (work[2, step] + work[4, step] + prior)


@compiled
def _fill(
    matrix: Array, rows: Array, pattern: Array, doubt: float, passes: Array, work: Array
) -> None:
    for row in rows:
        readings, low, high = matrix[row], np.inf, -np.inf
        for value in readings:
            if value == value:
                low, high = min(low, value), max(high, value)
        _explain(readings, pattern, doubt, work[0])
        for k in range(len(passes)):
            _smooth(readings, int(passes[k, 0]), passes[k, 1], passes[k, 2], work)
        for step in range(len(readings)):
            if readings[step] != readings[step]:
                readings[step] = low if low == high else max(work[0, step], min(low, 0.0))


def fill_gaps(matrix: Array, model: GapModel) -> None:
    """Fill a C-ordered matrix in place. Every row must have a reading."""
    rows = np.flatnonzero(np.isnan(matrix).any(axis=1))
    cycles = [(lag, *weights) for lag, weights in zip(model.cycles, (SHORT_CYCLE, LONG_CYCLE))]
    passes, n_steps = np.array([*cycles, (1, *NEIGHBOURS)], np.float64), matrix.shape[1]

    def fill(span: tuple[int, int]) -> None:
        work = np.empty((5, n_steps))
        _fill(matrix, rows[slice(*span)], model.pattern, PATTERN_DOUBT, passes, work)

    map_threads(fill, spans(0, len(rows), JOB_READINGS // n_steps))
