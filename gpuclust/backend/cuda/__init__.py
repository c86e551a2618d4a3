"""The launch code of kernels/."""

from __future__ import annotations

from typing import Any

import numpy as np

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
from .device import Device
from .known_cases import check_kernels
from .reduce import farthest, near
from .tile import distances
from .tricluster import tricluster_terms


class CudaBackend(Device):
    """The `Backend` protocol on CuPy's current device.

    Creating it checks the kernels on known cases, unless `check` is false.
    """

    n_workers = 1
    speed = 30.0

    def __init__(self, xp: Any, reason: str, check: bool = True) -> None:
        super().__init__(xp)
        self.info = BackendInfo("cuda", self.description, reason)
        self.in_job: Backend = self
        if check:
            check_kernels(self)

    def distances(
        self, formula: Formula, rows: Series, columns: Series, tile: Tile, out: DeviceArray
    ) -> None:
        distances(self, formula, rows, columns, tile, out)

    def near(
        self, formula: Formula, series: Series, rectangles: Array, height: float, capacity: int
    ) -> tuple[Edges, int]:
        return near(self, formula, series, rectangles, height, capacity)

    def farthest(
        self,
        formula: Formula,
        rows: Series,
        columns: Series,
        rectangles: Array,
        floors: Array,
        limit: float,
    ) -> Array:
        return np.maximum(farthest(self, formula, rows, columns, rectangles), floors)

    def tricluster_terms(self, cube: DeviceArray, population: Population, wanted: int) -> Array:
        return tricluster_terms(self, cube, population, wanted)

    def cell_sums(self, readings: Array, origins: Array, cells: Array, out: Array) -> None:
        cell_sums(self, readings, origins, cells, out)
