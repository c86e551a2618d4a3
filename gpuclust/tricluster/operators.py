"""TriGen's genetic operators, over whole populations. Every result keeps to the size limits."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..backend.cpu.simd import address, advance
from ..backend.protocol import Array, Population
from ..compiling import compiled, subroutine
from .sets import absent, below, holds, insert, remove, uniform

RANDOM, BOX, LEAST_USED = range(3)
ADD, REMOVE, SWAP = range(3)
CROSSOVERS = "reference", "paper"


class Limits(NamedTuple):
    """For each axis, its length and the least and largest size. `cycle` is a day, in instances."""

    lengths: Array
    least: Array
    most: Array
    is_contiguous: bool
    cycle: int

    def empty(self, count: int) -> Population:
        """Allocate a population."""
        first = 1 if self.is_contiguous else int(self.most[0])
        offsets = 0, first, first + int(self.most[1])
        members = np.zeros((count, offsets[2] + self.most[2]), np.int32)
        return Population(np.zeros((count, 3), np.int32), members, offsets)


def seeded(rng: np.random.Generator) -> Array:
    """Return a state for compiled draws."""
    return rng.integers(1 << 63, size=1, dtype=np.uint64)


@subroutine
def indices_of(population: Any, row: int, axis: int) -> Any:
    """Point at a tricluster's list for one axis."""
    members = population.members
    return advance(address(members), row * members.shape[1] + population.offsets[axis])


@subroutine
def _fit_size(state: Array, own: Any, size: int, least: int, most: int, length: int) -> int:
    while size < least:
        size = insert(own, size, absent(state, own, size, length))
    while size > most:
        size = remove(own, size, below(state, size))
    return size


@compiled
def _draw(state: Array, limits: Any, kinds: Array, usage: Array, population: Any) -> None:
    for row in range(len(kinds)):
        for axis in range(3):
            length, least, own = (
                limits.lengths[axis],
                limits.least[axis],
                indices_of(population, row, axis),
            )
            size = population.sizes[row, axis] = least + below(state, limits.most[axis] - least + 1)
            is_interval = axis == 0 and limits.is_contiguous
            n_tries = 4 if kinds[row] == LEAST_USED else 1  # of which the least used one wins
            if is_interval or kinds[row] == BOX:
                start = below(state, length - size + 1)
                for _ in range(n_tries - 1):
                    other = below(state, length - size + 1)
                    if usage[axis, other + size // 2] < usage[axis, start + size // 2]:
                        start = other
                for k in range(1 if is_interval else size):
                    own[k] = start + k
                continue
            for count in range(size):
                index = absent(state, own, count, length)
                for _ in range(n_tries - 1):
                    other = absent(state, own, count, length)
                    if usage[axis, other] < usage[axis, index]:
                        index = other
                insert(own, count, index)


def draw(rng: np.random.Generator, limits: Limits, kinds: Array, usage: Array) -> Population:
    """Draw a tricluster of each kind. `usage[axis, index]` counts the results with that index."""
    population = limits.empty(len(kinds))
    _draw(seeded(rng), limits, kinds, usage, population)
    return population


def select(rng: np.random.Generator, fitness: Array, count: int) -> Array:
    """Split the population in three at random, and take the fittest of each group."""
    order = np.argsort(fitness)
    groups = rng.integers(3, size=len(order), dtype=np.uint8)
    quotas = 1 + rng.multinomial(max(count - 3, 0), [1 / 3] * 3)
    is_taken = np.zeros(len(order), bool)
    for group, quota in enumerate(quotas):
        is_taken[np.flatnonzero(groups == group)[:quota]] = True
    # A group that runs out leaves its places to the others.
    return np.concatenate([order[is_taken], order[~is_taken]])[:count]


@subroutine
def _union(first: Any, n_first: int, second: Any, n_second: int, out: Any) -> int:
    size = i = j = 0
    while i < n_first or j < n_second:
        takes_first = j == n_second or (i < n_first and first[i] <= second[j])
        takes_second = i == n_first or (j < n_second and second[j] <= first[i])
        out[size] = first[i] if takes_first else second[j]
        size, i, j = size + 1, i + takes_first, j + takes_second
    return size


@compiled
def _cross(
    state: Array, limits: Any, parents: Any, as_paper: bool, children: Any, spare: Array
) -> None:
    n_parents, cuts = len(parents.sizes), (0.0, 0.0, 0.0)
    mother = father = 0
    for row in range(len(children.sizes)):
        if row % 2 == 0:
            mother = below(state, n_parents)
            father = (mother + 1 + below(state, n_parents - 1)) % n_parents
            cuts = uniform(state), uniform(state), uniform(state)
        else:
            mother, father = father, mother
        for axis in range(3):
            first, n_first = indices_of(parents, mother, axis), parents.sizes[mother, axis] + 0
            second, n_second = indices_of(parents, father, axis), parents.sizes[father, axis] + 0
            own, least, most = (
                indices_of(children, row, axis),
                limits.least[axis],
                limits.most[axis],
            )
            is_interval, source = axis == 0 and limits.is_contiguous, address(spare)
            if as_paper:
                source, size = (second, n_second) if axis == 1 else (first, n_first)
            elif is_interval:  # what the two share, or their union if they touch, or the gap
                start, stop = (
                    max(first[0], second[0]),
                    min(first[0] + n_first, second[0] + n_second),
                )
                if start == stop:
                    start, stop = (
                        min(first[0], second[0]),
                        start + (n_first if first[0] > second[0] else n_second),
                    )
                size = min(max(abs(stop - start), least), most)
                source[0] = min(start, stop, limits.lengths[0] - size)
            else:
                head, tail = int(cuts[axis] * n_first), int(cuts[axis] * n_second)
                size = _union(first, head, advance(second, tail), n_second - tail, source)
                size = _fit_size(state, source, size, least, most, limits.lengths[axis])
            for k in range(1 if is_interval else size):
                own[k] = source[k]
            children.sizes[row, axis] = size


def cross(
    rng: np.random.Generator, limits: Limits, parents: Population, count: int, kind: str
) -> Population:
    """Make `count` children, in pairs, each pair of two different parents."""
    children, spare = limits.empty(count), np.empty(2 * limits.most.max(), np.int32)
    _cross(seeded(rng), limits, parents, kind == "paper", children, spare)
    return children


@subroutine
def _move_interval(state: Array, limits: Any, own: Any, size: int) -> int:
    """Slide it, or move one end or both. Short moves are the likeliest."""
    length, least, most = limits.lengths[0], limits.least[0], limits.most[0]
    sign, start = 2 * below(state, 2) - 1, own[0] + 0
    if least == most or below(state, 2) == 0:
        far = limits.cycle * (1 + below(state, max(length // limits.cycle, 1)))
        start += (
            sign
            * (1, 1, 1 + below(state, 4), 1 + below(state, 16), limits.cycle, far)[below(state, 6)]
        )
    else:
        room = most - size if sign > 0 else size - least
        change = sign * min(int((room + 1) ** uniform(state)), room)
        start, size = start - change * below(state, 3) // 2, size + change
    own[0] = min(max(start, 0), length - size)
    return size


@subroutine
def _move_set(state: Array, limits: Any, axis: int, move: int, own: Any, size: int) -> int:
    """An addition or removal that the limits forbid becomes a swap."""
    length = limits.lengths[axis]
    if size > limits.least[axis] and (move == REMOVE or size == length):
        return remove(own, size, below(state, size))
    if size == length:
        return size
    index = absent(state, own, size, length)
    if move != ADD or size == limits.most[axis]:
        size = remove(own, size, below(state, size))
    return insert(own, size, index)


@compiled
def _mutate(
    state: Array, limits: Any, rate: float, again: float, odds: Array, population: Any
) -> None:
    for row in range(len(population.sizes)):
        chance = rate
        while uniform(state) < chance:
            pick, chance = uniform(state), again
            axis = (pick >= odds[0]) + (pick >= odds[1])
            own, size = indices_of(population, row, axis), population.sizes[row, axis] + 0
            if axis == 0 and limits.is_contiguous:
                size = _move_interval(state, limits, own, size)
            else:
                size = _move_set(state, limits, axis, below(state, 3), own, size)
            population.sizes[row, axis] = size


def mutate(
    rng: np.random.Generator, limits: Limits, population: Population, rate: float, again: float
) -> None:
    """Give each tricluster a move with probability `rate`, and after each another with `again`."""
    # Axes with more swaps to try get more of the moves.
    n_moves = (limits.least * (limits.lengths - limits.least)).astype(np.float64)
    n_moves[0] = min(n_moves[0], 40) if limits.is_contiguous else n_moves[0]
    odds = np.cumsum(np.sqrt(n_moves) + 1e-9)
    _mutate(seeded(rng), limits, rate, again, odds / odds[-1], population)


@compiled
def _combine(limits: Any, base: Any, moved: Any, out: Any) -> None:
    for row in range(len(out.sizes)):
        for axis in range(3):
            source, at = (base, 0) if row == 0 else (out, row - 1)
            own, size = indices_of(out, row, axis), source.sizes[at, axis] + 0
            is_interval = axis == 0 and limits.is_contiguous
            for k in range(1 if is_interval else size):
                own[k] = indices_of(source, at, axis)[k]
            old, n_old = indices_of(base, 0, axis), base.sizes[0, axis] + 0
            new, n_new = indices_of(moved, row, axis), moved.sizes[row, axis] + 0
            gone = added = -1
            for k in range(0 if is_interval else max(n_old, n_new)):
                if k < n_old and not holds(new, n_new, old[k]):
                    gone = old[k]
                if k < n_new and not holds(old, n_old, new[k]):
                    added = new[k]
            after = size - (gone >= 0) + (added >= 0)
            is_free = (gone < 0 or holds(own, size, gone)) and (
                added < 0 or not holds(own, size, added)
            )
            if is_free and limits.least[axis] <= after <= limits.most[axis]:
                for k in range(size if gone >= 0 else 0):
                    if own[k] == gone:
                        size = remove(own, size, k)
                        break
                if added >= 0:
                    size = insert(own, size, added)
            out.sizes[row, axis] = size


def combine(limits: Limits, base: Population, moved: Population) -> Population:
    """Each of `moved` is one move from `base`. Row k of the result has the first k + 1 moves."""
    out = limits.empty(len(moved.sizes))
    _combine(limits, base, moved, out)
    return out


def join(*populations: Population) -> Population:
    """Put populations one after another."""
    sizes, members, offsets = zip(*populations)
    return Population(np.concatenate(sizes), np.concatenate(members), offsets[0])
