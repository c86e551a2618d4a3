"""Deciding whether float32 is enough for a fleet."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..backend.protocol import Array, Kind
from ..compiling import compiled
from ..fleet.readings import Readings, refuse_cells
from ..threads import map_threads, spans
from .metrics import ROOTED, Metric
from .prepare import JOB_READINGS

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
TOLERANCE = 1e-5  # times (distance + 0.5)
LOPSIDED = 16
# Steps. An alignment is one long sum or product, which float32 rounds visibly past these.
LONGEST_WARP = {Kind.DTW: 2048, Kind.GAK: 640}
LARGEST_READING = 1e150  # its square must fit in float64


def requested_dtype(dtype: DTypeLike | None) -> np.dtype[Any]:
    """Check a `dtype=` argument."""
    chosen = FLOAT32 if dtype is None else np.dtype(dtype)
    if chosen not in (FLOAT32, FLOAT64):
        raise ValueError(f"dtype must be float32 or float64, not {chosen}")
    return chosen


@compiled
def _project(matrix: Array, direction: Array, keys: Array) -> None:
    for row in range(len(matrix)):  # BLAS would round by the row's position
        key = 0.0
        for step in range(len(direction)):
            key += matrix[row, step] * direction[step]
        keys[row] = key


@compiled
def _compare(A: Array, rows: Array, B: Array, others: Array, gaps: Array, errors: Array) -> None:
    """Find each pair's largest gap, and the most that narrowing moves any of its gaps."""
    for k in range(len(gaps)):
        x, y = A[rows[k]], B[others[k]]
        widest = worst = 0.0
        for step in range(len(x)):
            gap = x[step] - y[step]
            narrowed = np.float64(np.float32(x[step])) - np.float64(np.float32(y[step]))
            widest, worst = max(widest, abs(gap)), max(worst, abs(gap - narrowed))
        gaps[k], errors[k] = widest, worst


def _in_parts(kernel: Callable[[slice], None], count: int, n_steps: int) -> None:
    map_threads(lambda span: kernel(slice(*span)), spans(0, count, JOB_READINGS // n_steps))


def _keys(matrix: Array) -> Array:
    keys, direction = (
        np.empty(len(matrix)),
        np.random.default_rng(0).uniform(-1, 1, matrix.shape[1]),
    )
    _in_parts(lambda part: _project(matrix[part], direction, keys[part]), *matrix.shape)
    return keys


def _neighbours(matrices: list[Array]) -> tuple[Array, Array, Array, Array]:
    """Pair meters with their neighbours along a fixed direction: ``A[rows]`` with ``B[others]``."""
    few, many = min(matrices, key=len), max(matrices, key=len)
    if 0 < LOPSIDED * len(few) < len(many):  # only pairs across count, so spare sorting the many
        order = np.argsort(keys := _keys(few))
        others = order[np.searchsorted((keys[order[1:]] + keys[order[:-1]]) / 2, _keys(many))]
        return many, np.arange(len(many)), few, others
    together = matrices[0] if len(matrices) == 1 else np.concatenate(matrices)
    order = np.argsort(_keys(together))
    return together, order[:-1], together, order[1:]


def _narrowing_shows(matrices: list[Array], metric: Metric) -> bool:
    """Try float32 on neighbours, as rounding hurts similar meters most."""
    A, rows, B, others = _neighbours(matrices)
    gaps, errors = np.empty((2, len(rows)))
    _in_parts(
        lambda part: _compare(A, rows[part], B, others[part], gaps[part], errors[part]),
        len(rows),
        A.shape[1],
    )
    if not errors.any():
        return False
    # In a large unit every distance is far below 0.5, and a typical one stands in for it.
    floor = min(0.5, metric.shape_weight + metric.gain * float(np.median(gaps[gaps > 0])))
    return bool((metric.gain * errors > TOLERANCE * (metric.gain * gaps + floor)).any())


def working_dtype(
    fleets: Sequence[Readings], metric: Metric, wanted: np.dtype[Any], result: np.dtype[Any]
) -> np.dtype[Any]:
    """Return `wanted`, or float64 where float32 would visibly move the distances.

    Raises if the distances could overflow a `result` of that type.
    """
    matrices = [fleet.matrix for fleet in fleets]
    peak = max(max(float(m.max(initial=0)), -float(m.min(initial=0))) for m in matrices)
    lengths = {matrix.shape[1] for matrix in matrices}
    growth = math.sqrt(2 * max(lengths)) if metric.kind in ROOTED else math.fsum(metric.weights)
    limit = min(LARGEST_READING, float(np.finfo(result).max) / 2 / max(growth, 1e-300))
    if peak > limit:
        remedy = "Use a larger unit" + (" or dtype='float64'" if limit < LARGEST_READING else "")
        for fleet in fleets:
            refuse_cells(fleet, np.abs(fleet.matrix) > limit, f"That is out of range. {remedy}.")
    if wanted == FLOAT64 or not metric.uses_values or peak == 0:
        return wanted
    # Outside these ranges float32 would overflow, or underflow as CPUs and GPUs disagree on.
    if not 1e-3 <= peak <= 1e15 or ((metric.weights < 1e-15) | (metric.weights > 1e15)).any():
        return FLOAT64
    if metric.kind.warps and (
        max(lengths) > LONGEST_WARP[metric.kind] or not 1e-3 <= metric.sigma <= 1e15
    ):
        return FLOAT64
    if sum(map(len, matrices)) < 2 or all(matrix.dtype == FLOAT32 for matrix in matrices):
        return FLOAT32
    if len(lengths) > 1:  # pairs across the two are then judged by their first steps
        matrices = [np.ascontiguousarray(matrix[:, : min(lengths)]) for matrix in matrices]
    return FLOAT64 if _narrowing_shows(matrices, metric) else FLOAT32
