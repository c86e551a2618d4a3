"""Compiled steps on one tricluster: random draws, and edits of a sorted list of indices.

`state` is a one-word array that the caller seeds from NumPy's generator.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backend.protocol import Array
from ..compiling import subroutine


@subroutine
def uniform(state: Array) -> float:
    """Draw from [0, 1), by SplitMix64. NumPy's generator would cost more than most moves."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    word = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((word ^ word >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53


@subroutine
def below(state: Array, count: int) -> int:
    """Draw a whole number under `count`."""
    return int(uniform(state) * count)


@subroutine
def holds(own: Any, size: int, index: int) -> bool:
    """Say whether the list has an index."""
    for k in range(size):  # noqa: SIM110  (numba has no generator expressions)
        if own[k] == index:
            return True
    return False


@subroutine
def insert(own: Any, size: int, index: int) -> int:
    """Add an index that the list lacks. Returns the new size."""
    place = size
    while place > 0 and own[place - 1] > index:
        own[place] = own[place - 1]
        place -= 1
    own[place] = index
    return size + 1


@subroutine
def remove(own: Any, size: int, place: int) -> int:
    """Take out the entry at a place. Returns the new size."""
    for k in range(place, size - 1):
        own[k] = own[k + 1]
    return size - 1


@subroutine
def absent(state: Array, own: Any, size: int, length: int) -> int:
    """Draw one of the indices under `length` that the list lacks."""
    index = below(state, length - size)
    for k in range(size):
        index += own[k] <= index
    return index
