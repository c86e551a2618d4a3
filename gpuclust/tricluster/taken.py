"""The cells that a tricluster may not hold, being NaN or in an earlier result; and the overlap."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backend.protocol import Array, Population
from ..compiling import compiled, subroutine
from .operators import Limits, indices_of, seeded
from .sets import absent, insert, remove

REPAIR_TRIES = 8  # for each attribute


@subroutine
def _n_barred(counts: Array, population: Any, row: int, attribute: int) -> int:
    """Count the barred cells that a tricluster would hold in one attribute."""
    instances, layers, total = indices_of(population, row, 0), indices_of(population, row, 2), 0
    n, is_contiguous = population.sizes[row, 0], population.offsets[1] == 1
    for k in range(population.sizes[row, 2]):
        first, last = instances[0], instances[0] + n - 1 if is_contiguous else instances[n - 1]
        within = counts[attribute, layers[k], last + 1] - counts[attribute, layers[k], first]
        if is_contiguous:
            total += within
        elif within:
            for i in range(n):
                at = instances[i]
                total += counts[attribute, layers[k], at + 1] - counts[attribute, layers[k], at]
    return total


@compiled
def _repair(state: Array, counts: Array, population: Any, n_tries: int, shares: Array) -> None:
    for row in range(len(shares)):
        own, size, total = indices_of(population, row, 1), population.sizes[row, 1] + 0, 0
        place, tries_left = 0, n_tries * size * (size < len(counts))
        while place < size:
            found = _n_barred(counts, population, row, own[place])
            while found and tries_left:
                other, tries_left = absent(state, own, size, len(counts)), tries_left - 1
                if _n_barred(counts, population, row, other) == 0:
                    moves_back = other < own[place]
                    insert(own, remove(own, size, place), other)
                    place, found = place - 1 + moves_back, 0
            place, total = place + 1, total + found
        shares[row] = total / (population.sizes[row, 0] * float(size) * population.sizes[row, 2])


@compiled
def _overlaps(population: Any, before: Array, shares: Array) -> None:
    for row in range(len(shares)):
        for result in range(len(before)):
            share = 1.0
            for axis in range(2, -1, -1):
                own, size, count = indices_of(population, row, axis), population.sizes[row, axis], 0
                if axis == 0 and population.offsets[1] == 1:
                    count = before[result, 0, own[0] + size] - before[result, 0, own[0]]
                elif share > 0:
                    for k in range(size):
                        count += before[result, axis, own[k] + 1] - before[result, axis, own[k]]
                share *= count / size
            shares[row] = max(shares[row], share)


class Taken:
    """Running counts along the instances make each check a subtraction."""

    def __init__(self, is_missing: Array, limits: Limits, allows_overlap: bool) -> None:
        n_instances, n_attributes, n_layers = is_missing.shape
        self._counts = np.zeros((n_attributes, n_layers, n_instances + 1), np.int32)
        np.cumsum(is_missing.transpose(1, 2, 0), axis=2, out=self._counts[:, :, 1:])
        self._allows_overlap = allows_overlap
        self._before = np.zeros((0, 3, limits.lengths.max() + 1), np.int32)
        self.usage = np.zeros((3, limits.lengths.max()), np.int32)

    def add(self, indices: tuple[Array, Array, Array]) -> None:
        """Record a result."""
        is_member = np.zeros_like(self.usage)
        for axis, own in enumerate(indices):
            is_member[axis, own] = 1
        self.usage += is_member
        before = np.pad(is_member.cumsum(axis=1, dtype=np.int32), ((0, 0), (1, 0)))
        self._before = np.concatenate([self._before, before[None]])
        if not self._allows_overlap:
            self._counts[np.ix_(*indices[1:])] += before[0, : self._counts.shape[2]]

    def barred(self, population: Population, rng: np.random.Generator | None = None) -> Array:
        """Return each one's share of barred cells. With `rng`, swap attributes to shed them."""
        shares, state = (
            np.empty(len(population.sizes)),
            np.zeros(1, np.uint64) if rng is None else seeded(rng),
        )
        _repair(state, self._counts, population, REPAIR_TRIES * (rng is not None), shares)
        return shares

    def overlaps(self, population: Population) -> Array:
        """Return the largest share of each one's cells that one earlier result holds."""
        shares = np.zeros(len(population.sizes))
        if self._allows_overlap and len(self._before):
            _overlaps(population, self._before, shares)
        return shares
