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
    Probes,
    Series,
    Tile,
)
from .cells import cell_sums
from .device import Device
from .farthest import farthest
from .known_cases import check_kernels
from .near import near
from .tile import SIDE, distances, is_self_contained
from .tricluster import tricluster_terms

MULTIPROCESSOR_SPEED = 2.0  # as a multiple of two cores


class CudaBackend(Device):
    """The `Backend` protocol on CuPy's current device.

    Creating it checks the kernels on known cases, unless `check` is false.
    """

    n_workers = 1
    block_side = 4 * SIDE

    def __init__(self, xp: Any, reason: str, check: bool = True) -> None:
        super().__init__(xp)
        self.info = BackendInfo("cuda", self.description, reason)
        self.speed = MULTIPROCESSOR_SPEED * self.multiprocessors
        self.in_job: Backend = self
        if check:
            check_kernels(self)

    def distances(
        self, formula: Formula, rows: Series, columns: Series, tile: Tile, out: DeviceArray
    ) -> None:
        distances(self, formula, rows, columns, tile, out)

    def can_probe(self, formula: Formula, n_steps: int) -> bool:
        return is_self_contained(formula, n_steps)

    def near(
        self,
        formula: Formula,
        series: Series,
        rectangles: Array,
        height: float,
        capacity: int,
        probes: Probes | None = None,
    ) -> tuple[Edges, int]:
        return near(self, formula, series, rectangles, height, capacity, probes)

    def farthest(
        self,
        formula: Formula,
        rows: Series,
        columns: Series,
        rectangles: Array,
        floors: Array,
        limit: float,
    ) -> Array:
        return np.maximum(farthest(self, formula, rows, columns, rectangles, limit), floors)

    def tricluster_terms(self, cube: DeviceArray, population: Population, wanted: int) -> Array:
        return tricluster_terms(self, cube, population, wanted)

    def cell_sums(self, readings: Array, origins: Array, cells: Array, out: Array) -> None:
        cell_sums(self, readings, origins, cells, out)
