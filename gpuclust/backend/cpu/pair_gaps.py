"""Sums of the gaps between every two angles: pair by pair for a few, and else by sorting."""

from __future__ import annotations

from typing import Any

from ...compiling import inlined, subroutine
from .lanes import lane_sum, partners
from .simd import (
    advance,
    all_but_last,
    fma,
    if_less,
    lanes_of,
    larger,
    last,
    like,
    load,
    magnitude,
    smaller,
    splat,
    spread,
    store,
    zeros,
)

FEW = 16  # rows whose pairs are cheaper to visit than to sort
SHORT, LONG = 140, 400  # the same for places in a row; and past which a row is sorted by itself
PAST_ANY_ANGLE = 7.0


@inlined
def _exchange(rows: Any, first: int, second: int) -> None:
    low, high = load(advance(rows, first)), load(advance(rows, second))
    store(smaller(low, high), advance(rows, first))
    store(larger(low, high), advance(rows, second))


@subroutine
def _sorted_gaps(table: Any, count: int) -> float:
    """Sort each lane by merge exchange. The gap after rank r lies between r * (count - r) pairs."""
    lanes, top = lanes_of(table), 1
    while 2 * top < count:
        top *= 2
    run = top
    while run > 0:
        reach, start, limit = run, 0, top
        while True:
            k = start
            while k + reach < count:  # every k whose bit `run` is that of `start`
                _exchange(table, k * lanes, (k + reach) * lanes)
                k = ((k | run) + 1 & ~run) | start
            if limit == run:
                break
            reach, start, limit = limit - run, run, limit // 2
        run //= 2
    total = zeros(table)
    for rank in range(1, count):
        gap = load(advance(table, rank * lanes)) - load(advance(table, (rank - 1) * lanes))
        total = fma(gap, splat(like(float(rank * (count - rank)), table[0])), total)
    return lane_sum(total)


@inlined
def _few_gaps(rows: Any, count: int, stride: int, total: Any) -> Any:
    for first in range(count - 1):
        own, part = load(advance(rows, first * stride)), zeros(rows)
        for second in range(first + 1, count):
            part = part + magnitude(load(advance(rows, second * stride)) - own)
        total = total + part
    return total


@subroutine
def gaps_across(rows: Any, count: int, stride: int, width: int, table: Any) -> float:
    """Sum the gaps between every two of `count` rows, in each of `width` places."""
    lanes, few, total = lanes_of(rows), zeros(rows), 0.0
    for start in range(0, width, lanes):
        if count <= FEW:
            few = _few_gaps(advance(rows, start), count, stride, few)
            continue
        for row in range(count):
            store(load(advance(rows, row * stride + start)), advance(table, row * lanes))
        total += _sorted_gaps(table, count)
    return total + lane_sum(few)


@subroutine
def gaps_along(
    rows: Any, count: int, stride: int, n: int, table: Any, ramp: Any, counting: Any
) -> float:
    """Sum the gaps between every two of the `n` places, in each of `count` rows."""
    lanes, total = lanes_of(rows), 0.0
    for top in range(0, count, lanes):
        n_rows = min(lanes, count - top)
        if n_rows * n > 4 * (n + 100) and n <= LONG:  # a row to each lane
            for place in range(n):
                store(zeros(rows), advance(table, place * lanes))
            for row in range(n_rows):
                own = advance(rows, (top + row) * stride)
                for place in range(n):
                    table[place * lanes + row] = own[place]
            total += _sorted_gaps(table, n)
            continue
        for row in range(top, top + n_rows):
            if n <= SHORT:
                total += _gaps_within(advance(rows, row * stride), n, ramp)
            else:
                total += _gaps_of_row(advance(rows, row * stride), n, table, ramp, counting)
    return total


@inlined
def first_lanes(ramp: Any, count: int) -> Any:
    """Return ones in the first `count` lanes, and zeros after. `ramp` holds a vector of each."""
    return load(advance(ramp, lanes_of(ramp) - min(count, lanes_of(ramp))))


@inlined
def _gaps_within(row: Any, n: int, ramp: Any) -> float:
    """Meet each vector of the row with all the places up to its end, four at a time."""
    lanes, total = lanes_of(row), 0.0
    for start in range(0, n, lanes):
        own, before, inside = load(advance(row, start)), zeros(row, 4), zeros(row)
        for place in range(0, start - start % 4, 4):
            before = before + magnitude(own - spread(advance(row, place), 1, 4))
        for place in range(start - start % 4, start):  # only where a vector has two lanes
            inside = inside + magnitude(own - spread(advance(row, place))) * splat(
                like(2.0, row[0])
            )
        for place in range(start, min(start + lanes, n)):
            inside = inside + magnitude(own - spread(advance(row, place)))
        used = first_lanes(ramp, n - start)
        total += lane_sum(before * used) + 0.5 * lane_sum(inside * used)
    return total


@inlined
def _merge_lanes(table: Any, n_rows: int, mask: int, bit: int, flip: bool, counting: Any) -> None:
    """Exchange between lanes; with `flip`, between a row and its mirror image too."""
    lanes, numbers = lanes_of(table), load(counting)
    others = partners(numbers, bit)
    for row in range(n_rows // 2 if flip else n_rows):
        first, second = advance(table, row * lanes), advance(table, (n_rows - 1 - row) * lanes)
        own = load(first)
        other = partners(load(second) if flip else own, mask)
        low, high = smaller(own, other), larger(own, other)
        store(if_less(numbers, others, low, high), first)
        if flip:
            store(partners(if_less(numbers, others, high, low), mask), second)


@inlined
def _merge_rows(table: Any, n_rows: int, reach: int) -> None:
    """The last stages of a merge, within each lane. Two at a time halves the loads and stores."""
    lanes = lanes_of(table)
    while reach > 1:
        row, step, bits = 0, reach // 2 * lanes, reach | reach // 2
        while row < n_rows:
            at = advance(table, row * lanes)
            upper, lower = load(at, step, 2), load(advance(at, 2 * step), step, 2)
            for half, pair in enumerate((smaller(upper, lower), larger(upper, lower))):
                store(smaller(all_but_last(pair), last(pair)), advance(at, 2 * half * step))
                store(larger(all_but_last(pair), last(pair)), advance(at, (2 * half + 1) * step))
            row = (row | bits) + 1 & ~bits
        reach //= 4
    for pair_start in range(0, n_rows * reach, 2):
        _exchange(table, pair_start * lanes, (pair_start + 1) * lanes)


@subroutine
def _gaps_of_row(row: Any, n: int, table: Any, ramp: Any, counting: Any) -> float:
    """Sort one row bitonically across all the lanes. Rank r ends up in lane r // n_rows."""
    lanes, n_rows, zero = lanes_of(row), 2, zeros(row)
    while n_rows * lanes < n:
        n_rows *= 2
    for start in range(0, n_rows * lanes, lanes):
        used, own = first_lanes(ramp, max(n - start, 0)), load(advance(row, start * (start < n)))
        store(if_less(zero, used, own, splat(like(PAST_ANY_ANGLE, row[0]))), advance(table, start))
    size = 2
    while size <= n_rows * lanes:
        if size <= n_rows:
            k = 0
            while k < n_rows:
                _exchange(table, k * lanes, (k ^ size - 1) * lanes)
                k = (k | size // 2) + 1 & ~(size // 2)
        else:
            _merge_lanes(table, n_rows, size // n_rows - 1, size // n_rows // 2, True, counting)
        reach = size // 4
        while reach >= n_rows:
            _merge_lanes(table, n_rows, reach // n_rows, reach // n_rows, False, counting)
            reach //= 2
        _merge_rows(table, n_rows, reach)
        size *= 2
    count, ranks = (
        splat(like(float(n), row[0])),
        load(counting) * splat(like(float(n_rows), row[0])),
    )
    total, lowest = zero, spread(table)
    for k in range(n_rows):
        weights = if_less(ranks, count, ranks + ranks + load(ramp) - count, zero)
        total, ranks = (
            fma(load(advance(table, k * lanes)) - lowest, weights, total),
            ranks + load(ramp),
        )
    return lane_sum(total)
