"""A list of pairs on the device, to which kernels append."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..protocol import Edges
from .device import Device


class Queue:
    """Room for `capacity` pairs, and for their distances if those have a `dtype`."""

    def __init__(self, device: Device, capacity: int, dtype: np.dtype[Any] | None = None) -> None:
        self._device = device
        self.capacity = capacity
        self._counter = device.zeros(1, np.int32)
        dtypes: list[DTypeLike] = (
            [np.int32, np.int32] if dtype is None else [np.int32, np.int32, dtype]
        )
        # A power of two, so that CuPy's pool can hand the same blocks out again.
        size = 1 << (capacity - 1).bit_length()
        self.columns = [device.empty(size, each) for each in dtypes]

    @property
    def arguments(self) -> tuple[Any, ...]:
        """The capacity, the count and the columns, as the kernels take them."""
        return np.int32(self.capacity), self._counter, *self.columns

    def count(self) -> int:
        """Return how many pairs were offered. Above the capacity, some are lost."""
        return int(self._device.download(self._counter)[0])

    def download(self, count: int) -> Edges:
        """Return the first `count` pairs, with their distances."""
        return Edges(*(self._device.download(column[:count]) for column in self.columns))
