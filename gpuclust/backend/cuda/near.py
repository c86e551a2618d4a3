"""Launching kernels/near.cu.

Each step passes a queue of pairs to the next, and only the last queue goes to the host. If one
overflows, the steps are repeated on fewer rectangles.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..protocol import (
    Array,
    Edges,
    Formula,
    Kind,
    Probes,
    Series,
    areas,
    bound_shrink,
    least_weight,
)
from ..turns import give_turn
from . import reduce
from .blocks import launch_blocks
from .device import WARP, Device
from .placement import kernel_weights
from .queue import Queue
from .tile import bound_variant, choose_variant, is_self_contained

THREADS = 128
MAX_PAIRS = 1 << 30  # in one attempt, since the kernels count in 32 bits
QUEUES_BYTES = 64  # what a pair takes in all the queues, each rounded up to a power of two
FILL = 0.8  # of a queue, that the next attempt aims at
CONFIRM_COST, PROBE_COST = 16, 128  # of a listed pair, in pairs of a block
PROBE_BLOCKS = 256  # for each multiprocessor


def has_lower_bound(formula: Formula, n_steps: int) -> bool:
    """Say whether the kernel `candidates` pays. It needs a block of four steps for each rank."""
    is_ranked = formula.kind == Kind.RANKED and is_self_contained(formula, n_steps)
    return is_ranked and 4 * len(formula.weights) <= n_steps


class _Search(NamedTuple):
    """The steps of one call of `near`."""

    device: Device
    formula: Formula
    series: Series
    height: float
    probes: Probes | None

    @property
    def _max_pairs(self) -> int:
        """The pairs of a block that one launch may compute."""
        work = self.formula.worst_work(self.series.values.shape[1])
        return self.device.launch_steps(self.formula.weights.dtype) // work

    def _candidates(self, rectangles: Array, found: Queue) -> None:
        weights = self.formula.weights
        real, limits = weights.dtype.type, np.finfo(weights.dtype)
        # Each of a distance's terms may underflow where the bound's single product does not.
        ceiling = float(self.height) / bound_shrink(weights) + len(weights) * float(limits.tiny)
        numbers = least_weight(weights), self.formula.shape_weight, min(ceiling, float(limits.max))
        variant = bound_variant(self.formula, self.series.values.shape[1])
        arguments = *self.series, *map(real, numbers), *found.arguments
        launch_blocks(
            self.device, "near", "candidates", variant, self._max_pairs, rectangles, *arguments
        )

    def _narrow(self, listed: Queue, count: int, probes: Probes | None = None) -> Queue:
        """Return the listed pairs that pass `probe` or, without `probes`, `confirm`."""
        device, formula, n_steps = self.device, self.formula, self.series.values.shape[1]
        if probes:
            function, lanes, cost = "probe", WARP, PROBE_COST
        else:
            function, lanes, cost = "confirm", 1, CONFIRM_COST
        found = Queue(device, max(count, 1), formula.weights.dtype)
        name = f"{function}<{choose_variant(formula, n_steps).amount}, {n_steps}>"
        arguments = (
            *(probes or self.series),
            *kernel_weights(device, formula),
            *listed.columns[:2],
            formula.weights.dtype.type(self.height),
            *found.arguments,
        )
        for start, stop in device.portions(count, lanes, self._max_pairs // cost):
            n_blocks = -(-(stop - start) * lanes // THREADS)
            if probes:
                n_blocks = min(n_blocks, max(PROBE_BLOCKS * device.multiprocessors, 1))
            portion = np.int32(start), np.int32(stop)
            device.launch("near", name, (n_blocks,), (THREADS,), *arguments, *portion)
            give_turn()
        return found

    def attempt(self, rectangles: Array, room: int) -> tuple[Queue, int, int]:
        """Search some of the first rectangles.

        Returns the last queue, how many rectangles that was, and how many pairs the first queue was
        offered. If those exceed `room`, the result is void.
        """
        device, formula, series, height, probes = self
        is_bounded = has_lower_bound(formula, series.values.shape[1])
        if is_bounded:
            found = Queue(device, room)
            self._candidates(rectangles, found)
            n_done = len(rectangles)
        else:
            found = Queue(device, room, formula.weights.dtype)
            n_done = reduce.list_near(device, formula, series, rectangles, height, found)
        n_offered = found.count()
        if is_bounded and n_offered <= room:
            found = self._narrow(found, n_offered)
        if probes and n_offered <= room:
            found = self._narrow(found, found.count(), probes)
        return found, n_done, n_offered


def near(
    device: Device,
    formula: Formula,
    series: Series,
    rectangles: Array,
    height: float,
    capacity: int,
    probes: Probes | None,
) -> tuple[Edges, int]:
    """See `Backend.near`."""
    if not is_self_contained(formula, series.values.shape[1]):
        probes = None
    search = _Search(device, formula, series, height, probes)
    starts = np.append(0, np.cumsum(areas(rectangles)))
    parts = [Edges.empty(0, formula.weights.dtype)]
    n_done, max_pairs = 0, MAX_PAIRS
    while n_done < len(rectangles):
        n_fitting = int(np.searchsorted(starts, starts[n_done] + max_pairs, "right")) - 1
        stop = max(n_fitting, n_done + 1)
        first_area, area = (int(starts[at] - starts[n_done]) for at in (n_done + 1, stop))
        room = min(area, max(device.buffer_bytes // QUEUES_BYTES, first_area))
        found, n_tried, n_offered = search.attempt(rectangles[n_done:stop], room)
        n_tried_pairs = int(starts[n_done + n_tried] - starts[n_done])
        if n_offered > room:
            max_pairs = int(FILL * n_tried_pairs * room / n_offered)
        elif (count := found.count()) <= capacity:
            parts.append(found.download(count))
            n_done += n_tried
            capacity -= count
        elif n_done == 0 and n_tried > 1:
            max_pairs = int(FILL * n_tried_pairs * capacity / count)
        else:
            break
        del found  # before the next one is allocated
    return Edges.join(parts), n_done
