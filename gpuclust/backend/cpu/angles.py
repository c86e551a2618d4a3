"""MSL and LSL of a block, whose curves lie `stride` floats apart with instances along the lanes."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ...compiling import inlined, subroutine
from .lanes import lane_sum, mirrored
from .simd import (
    advance,
    fma,
    if_less,
    lanes_of,
    larger,
    like,
    load,
    magnitude,
    smaller,
    splat,
    spread,
    store,
    zeros,
)

FEW = 24  # rows whose pairs are cheaper to visit than to sort


@functools.cache
def atan_coefficients(dtype: np.dtype[Any]) -> tuple[Any, ...]:
    """Fit atan(x) / x as a polynomial in x squared, for x up to tan(pi / 8); highest power first."""
    degree, end = 4 if dtype.itemsize == 4 else 11, math.tan(math.pi / 8) ** 2
    fit = np.polynomial.Chebyshev.interpolate(
        lambda z: np.arctan(z**0.5) / z**0.5, degree, [0, end]
    )
    return tuple(fit.convert(kind=np.polynomial.Polynomial).coef[::-1].astype(dtype))


@inlined
def _angle(slopes: Any, coefficients: Any) -> Any:
    """Return atan, plus a full turn for a negative slope. One division serves all three ranges."""
    model, size = coefficients[0], magnitude(slopes)
    zero, one = splat(like(0.0, model)), splat(like(1.0, model))
    low, high = (
        splat(like(math.tan(math.pi / 8), model)),
        splat(like(math.tan(3 * math.pi / 8), model)),
    )
    eighth = splat(like(math.pi / 4, model))
    x = if_less(size, low, size, if_less(size, high, size - one, zero - one))
    x = x / if_less(size, low, one, if_less(size, high, size + one, size))
    square, total = x * x, zero
    for coefficient in coefficients:
        total = fma(total, square, splat(coefficient))
    angle = fma(total, x, if_less(size, low, zero, if_less(size, high, eighth, eighth + eighth)))
    return if_less(slopes, zero, splat(like(2 * math.pi, model)) - angle, angle)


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
            for first in range(start, count - reach, 2 * run):
                for k in range(first, min(first + run, count - reach)):
                    _exchange(table, k * lanes, (k + reach) * lanes)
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
def _gaps_across(rows: Any, count: int, stride: int, width: int, table: Any) -> float:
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
def _gaps_along(rows: Any, count: int, stride: int, n: int, table: Any, ramp: Any) -> float:
    """Sum the gaps between every two of the `n` places, in each of `count` rows."""
    lanes, total = lanes_of(rows), 0.0
    for top in range(0, count, lanes):
        n_rows = min(lanes, count - top)
        if n_rows * n > 16 * lanes + 4 * n:  # enough of the lanes are in use for sorting to pay
            for place in range(n):
                store(zeros(rows), advance(table, place * lanes))
            for row in range(n_rows):
                own = advance(rows, (top + row) * stride)
                for place in range(n):
                    table[place * lanes + row] = own[place]
            total += _sorted_gaps(table, n)
        else:
            for row in range(top, top + n_rows):
                total += _gaps_within(advance(rows, row * stride), n, ramp)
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
def _slope_scale(m: int, model: Any) -> Any:
    return like(6 / (m * (float(m) * m - 1)), model)


@inlined
def _curve_slope(curve: Any, n: int, counting: Any, ramp: Any) -> Any:
    """Pairing the two ends makes the slope of a symmetric curve exactly zero."""
    lanes, total = lanes_of(curve), zeros(curve)
    for start in range(0, n // 2, lanes):
        rises = mirrored(load(advance(curve, n - lanes - start))) - load(advance(curve, start))
        weights = splat(like(float(n - 1 - 2 * start), curve[0])) - load(counting) - load(counting)
        total = fma(rises * first_lanes(ramp, n // 2 - start), weights, total)
    return lane_sum(total) * _slope_scale(n, curve[0])


@subroutine
def mean_angle_gap(
    block: Any, n: int, a: int, n_layers: int, stride: int, each_step: bool, room: Any
) -> float:
    """Return MSL if `each_step`, and else LSL."""
    angles, table, ramp, counting, coefficients = room
    lanes, q, total = lanes_of(block), n - 1 if each_step else 1, 0.0
    for curve in range(a * n_layers):
        own = advance(block, curve * stride)
        for start in range(0, q, lanes):
            if each_step:
                slopes = load(advance(own, start + 1)) - load(advance(own, start))
            else:
                slopes = splat(_curve_slope(own, n, counting, ramp))
            found = _angle(slopes, coefficients) * first_lanes(ramp, q - start)
            store(found, advance(angles, curve * stride + start))
    for j in range(a):
        total += _gaps_across(advance(angles, j * n_layers * stride), n_layers, stride, q, table)
    for k in range(n_layers):
        total += _gaps_across(advance(angles, k * stride), a, n_layers * stride, q, table)
    along_instances = total / (0.5 * q * a * n_layers * (a + n_layers - 2))

    q = n_layers - 1 if each_step else 1
    for j in range(a):
        for t in range(q):
            for start in range(0, n, lanes):
                own = advance(block, (j * n_layers + t) * stride + start)
                if each_step:
                    slopes = load(advance(own, stride)) - load(own)
                else:
                    slopes = zeros(own)
                    for k in range(n_layers // 2):
                        last = load(advance(own, (n_layers - 1 - k) * stride))
                        weight = splat(like(float(n_layers - 1 - 2 * k), own[0]))
                        slopes = slopes + weight * (last - load(advance(own, k * stride)))
                    slopes = slopes * splat(_slope_scale(n_layers, own[0]))
                found = _angle(slopes, coefficients) * first_lanes(ramp, n - start)
                store(found, advance(angles, (j * q + t) * stride + start))
    total = _gaps_along(angles, a * q, stride, n, table, ramp)
    for t in range(q):
        total += _gaps_across(advance(angles, t * stride), a, q * stride, n, table)
    return (2 * along_instances + total / (0.5 * q * n * a * (n + a - 2))) / 3
