"""Preparing readings for the kernels: once, on the host, in float64."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..backend.cpu.warp import self_alignments
from ..backend.protocol import Array, Backend, Kind, Series
from ..compiling import compiled
from ..threads import map_threads, spans
from .metrics import Metric

JOB_READINGS = 1 << 19
# CuPy flushes float32 denormals and CPUs do not. Without magnitudes under this, none arise.
TINY = 1e-10


def step_order(n_steps: int) -> Array:
    """Return the fixed shuffle of `Series.values`. NumPy keeps this generator's stream frozen."""
    return np.random.RandomState(0).permutation(n_steps)


@compiled
def _fill(
    matrix: Array, rows: Array, steps: Array, tiny: float, values: Array, shapes: Array
) -> None:
    """Fill `values`, `shapes` or both: an unwanted one has no rows."""
    n_steps = len(steps)
    for k in range(len(values)):
        readings = matrix[rows[k]]
        for step in range(n_steps):
            value = readings[steps[step]]
            values[k, step] = value if abs(value) >= tiny else 0.0
    for k in range(len(shapes)):
        readings = matrix[rows[k]]
        # Measured from the first reading, a constant series is exactly zero.
        origin, total, reach = np.float64(readings[0]), 0.0, 0.0
        for step in range(n_steps):
            total += readings[step] - origin
            reach = max(reach, abs(readings[step] - origin))
        if reach < 1e-300:
            for step in range(n_steps):
                shapes[k, step] = 1 / math.sqrt(n_steps)
            continue
        mean, scale, squares = total / n_steps, 1 / reach, 0.0
        for step in range(n_steps):
            deviation = (readings[step] - origin - mean) * scale
            squares += deviation * deviation
        scale /= math.sqrt(squares)
        for step in range(n_steps):
            value = (readings[step] - origin - mean) * scale
            shapes[k, step] = value if abs(value) >= tiny else 0.0


def prepared_bytes(shape: tuple[int, ...], metric: Metric, dtype: np.dtype[Any]) -> int:
    """Return the size of what `prepare` returns."""
    return math.prod(shape) * dtype.itemsize * (metric.uses_values + metric.uses_shapes)


def prepare(
    matrix: Array, metric: Metric, dtype: np.dtype[Any], rows: Array | None = None
) -> Series:
    """Prepare all rows, or those listed in `rows`.

    A constant series gets the shape 1/sqrt(T) at every step. Its correlation is then 0 with any
    varying series, and 1 with another constant one.
    """
    chosen, n_steps = np.arange(len(matrix)) if rows is None else rows, matrix.shape[1]
    values = np.empty((len(chosen) * metric.uses_values, n_steps), dtype)
    shapes = np.empty((len(chosen) * metric.uses_shapes, n_steps), dtype)
    steps = np.arange(n_steps) if metric.kind.warps else step_order(n_steps)
    tiny = TINY if dtype.itemsize == 4 else 0.0

    def fill(span: tuple[int, int]) -> None:
        part = slice(*span)
        _fill(matrix, chosen[part], steps, tiny, values[part], shapes[part])

    map_threads(fill, spans(0, len(chosen), JOB_READINGS // n_steps))
    pair = values if metric.uses_values else shapes, shapes if metric.uses_shapes else values
    if metric.kind == Kind.GAK:
        pair = values, self_alignments(metric.formula(dtype), values)
    return Series(*pair, np.arange(len(chosen), dtype=np.int32))


def upload(backend: Backend, series: Series) -> Series:
    """Put prepared readings where the kernels run."""
    values = backend.upload(series.values)
    shapes = values if series.shapes is series.values else backend.upload(series.shapes)
    return Series(values, shapes, backend.upload(series.meters))
