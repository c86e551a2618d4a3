"""MSL and LSL of a block, whose curves lie `stride` floats apart with instances along the lanes."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ...compiling import inlined, subroutine
from .lanes import lane_sum, mirrored
from .pair_gaps import first_lanes, gaps_across, gaps_along
from .simd import (
    advance,
    fma,
    if_less,
    lanes_of,
    like,
    load,
    magnitude,
    splat,
    store,
    zeros,
)


@functools.cache
def atan_coefficients(dtype: np.dtype[Any]) -> tuple[Any, ...]:
    """Fit atan(x) / x up to tan(pi / 8), as a polynomial in x squared; highest power first."""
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
        total += gaps_across(advance(angles, j * n_layers * stride), n_layers, stride, q, table)
    for k in range(n_layers):
        total += gaps_across(advance(angles, k * stride), a, n_layers * stride, q, table)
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
    total = gaps_along(angles, a * q, stride, n, table, ramp, counting)
    for t in range(q):
        total += gaps_across(advance(angles, t * stride), a, q * stride, n, table)
    return (2 * along_instances + total / (0.5 * q * n * a * (n + a - 2))) / 3
