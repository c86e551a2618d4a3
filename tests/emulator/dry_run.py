"""A card of any size that records launches without running them, for jobs of a real size."""

import math
from typing import NamedTuple

import numpy as np

from . import Emulator


class Placeholder:
    """A device array that has a shape and no contents."""

    def __init__(self, shape, dtype):
        self.shape = shape if isinstance(shape, tuple) else (shape,)
        self.size, self.dtype = math.prod(self.shape), np.dtype(dtype)

    def __len__(self):
        return self.shape[0]

    def __getitem__(self, span):
        return Placeholder(len(range(self.size)[span]), self.dtype)

    def reshape(self, shape):
        return Placeholder(shape, self.dtype)

    def set(self, array):
        pass

    def get(self, out=None):
        return np.zeros(self.shape, self.dtype) if out is None else out


class Launch(NamedTuple):
    name: str
    grid: tuple
    arguments: tuple


class DryRun(Emulator):
    ndarray = empty = zeros = Placeholder

    def __init__(self, **card):
        super().__init__(**card)
        self.launches = []

    def compile(self, code, options, name):
        return lambda grid, _, arguments: self.launches.append(Launch(name, grid, arguments))
