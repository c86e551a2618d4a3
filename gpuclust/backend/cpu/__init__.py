"""The numba twins of the CUDA kernels, on vector instructions and all cores."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import DTypeLike

from ...memory import free_host_bytes
from ...threads import n_threads
from ..batches import cut
from ..protocol import Array, Backend, BackendInfo, Edges, Formula, Population, Probes, Series, Tile
from ..turns import run_jobs
from .cells import cell_sums
from .panels import ROWS
from .simd import CPU_NAME, VECTOR_BYTES
from .tile import distances, farthest, near
from .tricluster import tricluster_terms

JOB_ROWS = 512
JOB_STEPS = 1 << 22, 1 << 27  # pair-steps in a job: worth a thread, yet short enough for Ctrl-C


def _split(tile: Tile, n_steps: int, lanes: int, n_workers: int) -> list[Tile]:
    """Cut a tile into enough jobs to keep every thread busy to the end."""
    n_rows, n_columns = tile.row_stop - tile.row_start, tile.column_stop - tile.column_start
    even_share = n_rows * n_columns * n_steps // (12 * n_workers)
    n_pairs = min(max(even_share, JOB_STEPS[0]), JOB_STEPS[1]) // n_steps + 1
    # Tall enough to repay packing the columns, and otherwise wide, to write long runs of memory.
    height = max(min(JOB_ROWS, 8 * math.ceil(n_pairs / 128)), n_pairs // max(n_columns, 16))
    height = max(min(height, n_rows), 1)
    width = 16 * math.ceil(n_pairs / height / 16)
    if JOB_STEPS[1] // n_steps < ROWS * 16:  # so expensive that a job is one vector, or a few
        height, width = 1, lanes * math.ceil(n_pairs / lanes)
    return [Tile(*part, *tile[4:]) for part in cut(tile[:4], height, width, tile.condensed)]


class CpuBackend:
    """The `Backend` protocol on NumPy arrays."""

    job_steps = 1 << 29
    busy_pairs = VECTOR_BYTES // 4
    block_side = VECTOR_BYTES // 4
    buffer_bytes = 0
    cell_sums = staticmethod(cell_sums)
    farthest = staticmethod(farthest)

    def __init__(self, reason: str, n_workers: int | None = None) -> None:
        self.n_workers = n_workers or n_threads()
        self.speed = self.n_workers / 2
        device = f"{CPU_NAME}, {self.n_workers} threads, {8 * VECTOR_BYTES}-bit vectors"
        self.info = BackendInfo("cpu", device, reason)
        self.in_job: Backend = self if self.n_workers == 1 else CpuBackend(reason, 1)

    def free_bytes(self) -> int:
        return free_host_bytes()

    def empty(self, size: int, dtype: DTypeLike) -> Array:
        return np.empty(size, dtype)

    def upload(self, array: Array) -> Array:
        return array

    def download(self, array: Array, out: Array | None = None) -> Array:
        if out is None:
            return array
        out[...] = array
        return out

    def holds(self, array: object) -> bool:
        return isinstance(array, np.ndarray)

    def distances(
        self, formula: Formula, rows: Series, columns: Series, tile: Tile, out: Array
    ) -> None:
        n_steps = max(rows.values.shape[1], columns.values.shape[1])
        jobs = _split(tile, formula.work(n_steps), VECTOR_BYTES // out.itemsize, self.n_workers)
        run_jobs(lambda job: distances(formula, rows, columns, job, out), jobs, self.n_workers)

    def can_probe(self, formula: Formula, n_steps: int) -> bool:
        return False  # its pairs are on the host already, where `farthest` does the same

    def near(
        self,
        formula: Formula,
        series: Series,
        rectangles: Array,
        height: float,
        capacity: int,
        probes: Probes | None = None,
    ) -> tuple[Edges, int]:
        return near(formula, series, rectangles, height, capacity)

    def tricluster_terms(self, cube: Array, population: Population, wanted: int) -> Array:
        return tricluster_terms(cube, population, wanted, self.n_workers)
