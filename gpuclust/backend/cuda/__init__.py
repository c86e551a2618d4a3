"""The launch code of kernels/. `xp` is CuPy, or the tests' emulator in its place."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..protocol import (
    Array,
    Backend,
    BackendInfo,
    DeviceArray,
    Edges,
    Formula,
    Population,
    Series,
    Tile,
)
from .cells import cell_sums
from .known_cases import check_kernels
from .reduce import farthest, near
from .tile import distances
from .tricluster import tricluster_terms


class CudaBackend:
    """The `Backend` protocol on CuPy's current device. Creating it checks the kernels."""

    n_workers = 1
    speed = 30.0
    job_steps = 1 << 35

    def __init__(self, xp: Any, reason: str) -> None:
        self.xp, runtime = xp, xp.cuda.runtime
        card = runtime.getDeviceProperties(runtime.getDevice())
        device = f"{card['name'].decode()}, {card['totalGlobalMem'] / 2**30:.0f} GiB"
        self.info = BackendInfo("cuda", device, reason)
        self.buffer_bytes = min(1 << 30, card["totalGlobalMem"] // 16)
        self.in_job: Backend = self
        check_kernels(self)

    def free_bytes(self) -> int:
        # CuPy's pool keeps freed blocks, which the driver counts as used.
        return self.xp.cuda.runtime.memGetInfo()[0] + self.xp.get_default_memory_pool().free_bytes()

    def empty(self, size: int, dtype: DTypeLike) -> DeviceArray:
        return self.xp.empty(size, dtype)

    def upload(self, array: Array) -> DeviceArray:
        return self.xp.asarray(array)

    def download(self, array: DeviceArray) -> Array:
        return self.xp.asnumpy(array)

    def holds(self, array: object) -> bool:
        return isinstance(array, self.xp.ndarray)

    def distances(
        self, formula: Formula, rows: Series, columns: Series, tile: Tile, out: DeviceArray
    ) -> None:
        distances(self.xp, formula, rows, columns, tile, out)

    def near(
        self, formula: Formula, series: Series, rectangles: Array, height: float, capacity: int
    ) -> tuple[Edges, int]:
        return near(self.xp, self.buffer_bytes, formula, series, rectangles, height, capacity)

    def farthest(
        self,
        formula: Formula,
        rows: Series,
        columns: Series,
        rectangles: Array,
        floors: Array,
        limit: float,
    ) -> Array:
        largest = farthest(self.xp, self.buffer_bytes, formula, rows, columns, rectangles)
        return np.maximum(largest, floors)

    def tricluster_terms(self, cube: DeviceArray, population: Population, wanted: int) -> Array:
        return tricluster_terms(self.xp, self.buffer_bytes, cube, population, wanted)

    def cell_sums(self, readings: Array, origins: Array, cells: Array, out: Array) -> None:
        cell_sums(self.xp, self.buffer_bytes, readings, origins, cells, out)
