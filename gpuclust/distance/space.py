"""A fleet, prepared and uploaded under one metric, that can be asked for distances."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backend.protocol import Array, Backend, Formula, Series, areas
from ..executor import Executor
from ..memory import require
from .metrics import Metric
from .prepare import upload
from .tiling import Report, cut_up, fill_matrix, job_cuts, n_pairs, square_form

SMALL_BUFFER = 1 << 22
MIRROR_STEPS = 128  # up to here, computing a distance again is faster than copying it across
RECTANGLE_PAIRS = 100  # starting on a rectangle costs about as much as this many pairs


def _farthest(
    backend: Backend,
    job: tuple[Array, Array],
    formula: Formula,
    rows: Series,
    columns: Series,
    limit: float,
) -> Array:
    return backend.farthest(formula, rows, columns, *job, limit)


class Space:
    """Meters are named by their rows in `host`."""

    def __init__(self, executor: Executor, metric: Metric, host: Series) -> None:
        self.executor, self.backend = executor, executor.backend
        self.metric, self.host = metric, host
        self.n_meters, self.n_steps = host.values.shape
        self.dtype: np.dtype[Any] = host.values.dtype
        self.formula = metric.formula(self.dtype)
        self.work = self.formula.work(self.n_steps)
        self._uploaded = upload(self.backend, host)
        executor.hold(host)

    def listing(self, meters: Array) -> Series:
        """Return the readings, with `meters` as the list that tiles and rectangles count in."""
        listed = self.backend.upload(np.ascontiguousarray(meters, np.int32))
        return self._uploaded._replace(meters=listed)

    def condensed(
        self,
        series: Series,
        formula: Formula | None = None,
        dtype: Any = None,
        report: Report = None,
    ) -> Array:
        """Return all distances within a listing, on the host."""
        out = np.empty(n_pairs(len(series.meters)), dtype or self.dtype)
        return self._fill(series, None, formula, out, report)

    def square(
        self, series: Series, formula: Formula | None = None, report: Report = None
    ) -> Array:
        """Return the same as a square matrix."""
        size = len(series.meters)
        if self.work > MIRROR_STEPS:
            return square_form(self.condensed(series, formula, None, report), size)
        out = np.empty(size * size, self.dtype)
        return self._fill(series, series, formula, out, report).reshape(size, size)

    def _fill(
        self,
        rows: Series,
        columns: Series | None,
        formula: Formula | None,
        out: Array,
        report: Report,
    ) -> Array:
        spare_bytes = max(out.nbytes // 16, SMALL_BUFFER)
        fill_matrix(self.executor, formula or self.formula, rows, columns, out, spare_bytes, report)
        return out

    def job_pairs(self, total_pairs: float) -> int:
        """See `Executor.job_size`."""
        return self.executor.job_size(total_pairs, self.work)

    def farthest(
        self,
        rows: Series,
        columns: Series,
        rectangles: Array,
        floors: Array,
        limit: float = np.inf,
        formula: Formula | None = None,
    ) -> Array:
        """`Backend.farthest` for rectangles of any size, shared among the workers."""
        largest, shared = floors.copy(), (formula or self.formula, rows, columns, limit)
        for pieces, owners in cut_up(rectangles, self.work, max(self.n_meters // 2, 4096)):
            costs = areas(pieces) + RECTANGLE_PAIRS
            executor = self.executor.for_work(int(costs.sum()) * self.work)
            cuts = job_cuts(costs, executor.job_size(costs.sum(), self.work))
            jobs = zip(np.split(pieces, cuts), np.split(floors[owners], cuts))
            found = executor.map(_farthest, jobs, *shared)
            np.maximum.at(largest, owners, np.concatenate(found))
        return largest


def require_device_room(shape: tuple[int, ...], readings_bytes: int, backend: Backend) -> None:
    """Refuse a fleet that would not fit where the kernels run."""
    job = f"Holding {shape[0]:,} meters with {shape[1]:,} steps on {backend.info.device}"
    remedy = "Use fewer steps, or another back end."
    require(readings_bytes + backend.buffer_bytes, backend.free_bytes(), job, remedy)
