"""FasterPAM (Schubert and Rousseeuw, 2021) on the stored distances of a weighted sample.

With each meter's distances to its two nearest medoids, one pass over a candidate's distances
prices swapping it for every medoid at once. The paper takes the first candidate that gains. Here
64 are priced together, in vector lanes, and the best of those is taken.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...backend.protocol import Array
from ...compiling import compiled, subroutine
from ...distance.space import Space
from ...distance.tiling import Report
from ...threads import map_threads, spans

BLOCK = 64
LEAST_GAIN = 1e-9  # of the cost; below it, rounding could swap for ever


class Solution(NamedTuple):
    """Medoids as ascending places in the sample, and the weighted sum of distances to them."""

    cost: float
    medoids: Array


@compiled
def _transpose_bands(bands: Array, spare: Array) -> None:
    size = len(spare) // BLOCK
    for band in range(len(bands)):
        own = bands[band]
        for k in range(len(spare)):
            spare[k] = own[k]
        for first in range(0, size, 8):
            for lane in range(BLOCK):
                for meter in range(first, first + 8):
                    own[meter * BLOCK + lane] = spare[lane * size + meter]


@subroutine
def _offer(panels: Array, slot: int, medoid: int, meters: range, slots: Array, gaps: Array) -> None:
    """Let a medoid become each meter's nearest or second nearest."""
    for meter in meters:
        distance = panels[meter // BLOCK, medoid, meter % BLOCK]
        if distance < gaps[0, meter]:
            slots[1, meter], gaps[1, meter] = slots[0, meter], gaps[0, meter]
            slots[0, meter], gaps[0, meter] = slot, distance
        elif distance < gaps[1, meter]:
            slots[1, meter], gaps[1, meter] = slot, distance


@subroutine
def _cost(weights: Array, gaps: Array) -> float:
    total = 0.0
    for meter in range(len(weights)):
        total += np.float64(weights[meter]) * gaps[0, meter]
    return total


@subroutine
def _seed(
    panels: Array, weights: Array, medoids: Array, draws: Array, slots: Array, gaps: Array
) -> int:
    """Draw the medoids that are -1, each by its distance to those before. Returns their number."""
    for slot in range(len(medoids)):
        if medoids[slot] < 0:
            target, total = draws[slot] * _cost(weights, gaps), 0.0
            for meter in range(len(weights)):
                if total <= target and weights[meter] > 0 and gaps[0, meter] > 0:
                    medoids[slot] = meter
                    total += np.float64(weights[meter]) * gaps[0, meter]
            if medoids[slot] < 0:
                return slot
        _offer(panels, slot, medoids[slot], range(len(weights)), slots, gaps)
    return len(medoids)


@subroutine
def _price(panel: Array, weights: Array, slots: Array, gaps: Array, sums: Array) -> None:
    """For each cluster and candidate: the change if the cluster's medoid stays, and if it goes."""
    for k in range(len(sums)):
        for lane in range(2 * BLOCK):
            sums[k, lane] = 0
    for meter in range(len(weights)):
        weight, first, second = weights[meter], gaps[0, meter], gaps[1, meter]
        own = slots[0, meter]
        for lane in range(BLOCK):
            distance = panel[meter, lane]
            sums[own, lane] += weight * ((distance if distance < first else first) - first)
            sums[own, BLOCK + lane] += weight * (
                (distance if distance < second else second) - first
            )


@subroutine
def _best_swap(
    block: int, weights: Array, slots: Array, gaps: Array, sums: Array
) -> tuple[int, int]:
    """Return the slot and the candidate, or -1 if nothing gains."""
    best, chosen = 0.0, (-1, -1)
    for lane in range(BLOCK):
        meter, shared = block * BLOCK + lane, 0.0
        for slot in range(len(sums)):
            shared += sums[slot, lane]
        for slot in range(len(sums)):
            change = shared - sums[slot, lane] + sums[slot, BLOCK + lane]
            # At distance 0 from a medoid that stays, a candidate would have no cluster.
            rival = gaps[int(slots[0, meter] == slot), meter]
            if change < best and weights[meter] > 0 and rival > 0:
                best, chosen = change, (slot, meter)
    return chosen


@subroutine
def _true_change(
    panels: Array, weights: Array, slot: int, medoid: int, slots: Array, gaps: Array
) -> float:
    change = 0.0
    for meter in range(len(weights)):
        rival = gaps[int(slots[0, meter] == slot), meter]
        distance = min(panels[meter // BLOCK, medoid, meter % BLOCK], rival)
        change += np.float64(weights[meter]) * (np.float64(distance) - gaps[0, meter])
    return change


@compiled
def _descend(
    panels: Array,
    weights: Array,
    medoids: Array,
    draws: Array,
    slots: Array,
    gaps: Array,
    sums: Array,
) -> tuple[float, int]:
    """Seed, and swap until no swap gains. Returns the cost and the number of medoids."""
    far, n_blocks = gaps[0, 0], len(panels)
    k = _seed(panels, weights, medoids, draws, slots, gaps)
    cost, block, n_idle = _cost(weights, gaps), int(draws[-1] * n_blocks), 0
    while k == len(medoids) and n_idle < n_blocks:
        block, n_idle = (block + 1) % n_blocks, n_idle + 1
        _price(panels[block], weights, slots, gaps, sums)
        slot, medoid = _best_swap(block, weights, slots, gaps, sums)
        if (
            slot < 0
            or _true_change(panels, weights, slot, medoid, slots, gaps) >= -LEAST_GAIN * cost
        ):
            continue
        medoids[slot], n_idle = medoid, 0
        for meter in range(len(weights)):
            if slots[0, meter] == slot or slots[1, meter] == slot:
                gaps[0, meter] = gaps[1, meter] = far
                for other in range(k):
                    if other != slot:
                        _offer(panels, other, medoids[other], range(meter, meter + 1), slots, gaps)
        _offer(panels, slot, medoid, range(len(weights)), slots, gaps)
        cost = _cost(weights, gaps)
    return cost, k


class Table:
    """All distances within a sample, as panels of shape (meters, `BLOCK` candidates)."""

    def __init__(self, space: Space, meters: Array, report: Report = None) -> None:
        self.size, padded = len(meters), np.pad(meters, (0, -len(meters) % BLOCK), "edge")
        bands = space.square(space.listing(padded), report=report).reshape(-1, BLOCK * len(padded))
        map_threads(
            lambda span: _transpose_bands(bands[slice(*span)], np.empty_like(bands[0])),
            spans(0, len(bands), 16),
        )
        self._panels = bands.reshape(-1, len(padded), BLOCK)

    def labels(self, medoids: Array) -> Array:
        """Return each meter's nearest medoid."""
        return self._panels[:, medoids].argmin(axis=1).ravel()[: self.size]

    def sums(self, labels: Array) -> Array:
        """Return each meter's total distance to each cluster."""
        members = (labels == np.arange(labels.max() + 1)[:, None]).astype(self._panels.dtype)
        return np.hstack(list(members @ self._panels[:, : self.size])).T[: self.size]

    def search(self, weights: Array, k: int, draws: Array, start: Array | None = None) -> Solution:
        """Descend from the medoids in `start`, and others seeded by k + 1 `draws` from 0 to 1.

        There are fewer than k only if the weighted meters have no more that differ.
        """
        size, dtype = self._panels.shape[1], self._panels.dtype
        medoids, padded = np.full(k, -1), np.zeros(size, dtype)
        padded[: self.size] = weights / weights.sum()
        if start is not None:
            medoids[: len(start)] = start
        nearest = np.zeros((2, size), np.int32), np.full((2, size), np.finfo(dtype).max)
        sums = np.empty((k, 2 * BLOCK), dtype)
        cost, k = _descend(self._panels, padded, medoids, draws, *nearest, sums)
        return Solution(cost, np.sort(medoids[:k]))

    def best_of(
        self, weights: Array, k: int, n_starts: int, rng: np.random.Generator
    ) -> list[Solution]:
        """Return the solutions from several random starts, the best first."""
        draws = list(rng.random((n_starts, k + 1)))
        found = map_threads(lambda own: self.search(weights, k, own), draws)
        return sorted(found, key=lambda solution: solution.cost)
