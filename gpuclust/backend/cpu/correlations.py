"""PEQ and SPQ of a block, laid out as in angles.py."""

from __future__ import annotations

from typing import Any

from ...compiling import inlined, subroutine
from .lanes import lane_sum
from .pair_gaps import first_lanes
from .simd import (
    advance,
    fma,
    if_less,
    lanes_of,
    like,
    load,
    magnitude,
    splat,
    spread,
    sqrt,
    store,
    zeros,
)

GROUP = 8  # profiles that meet each vector of others
GROUPED_LAYERS = 5  # up to here, there are few enough different rankings to count them
N_RANKINGS = (2 * GROUPED_LAYERS - 1) ** (GROUPED_LAYERS - 1)


@inlined
def _shapes(
    block: Any,
    n: int,
    a: int,
    n_layers: int,
    stride: int,
    by_rank: bool,
    shapes: Any,
    pitch: int,
    ramp: Any,
) -> None:
    """Write each profile as differences from its first layer, or as centred ranks."""
    zero, one = zeros(block), load(ramp)
    for j in range(a):
        for start in range(0, n, lanes_of(block)):
            own, used = advance(block, j * n_layers * stride + start), first_lanes(ramp, n - start)
            for k in range(n_layers):
                value = load(advance(own, k * stride))
                total = zero if by_rank else value - load(own)
                for other in range(n_layers if by_rank else 0):
                    rival = load(advance(own, other * stride))
                    total = total + if_less(
                        rival, value, one, if_less(value, rival, zero - one, zero)
                    )
                store(total * used, advance(shapes, k * pitch + j * n + start))


@inlined
def _count_rankings(
    shapes: Any, count: int, n_layers: int, pitch: int, places: Any, keys: Any
) -> int:
    """Keep one profile of each ranking, and how many have it in the row after the last layer."""
    weights, n_distinct = advance(shapes, n_layers * pitch), 0
    for profile in range(count):
        key = 0
        for k in range(n_layers - 1):
            key = key * (2 * n_layers - 1) + int(shapes[k * pitch + profile]) + n_layers - 1
        if places[key] == 0:
            for k in range(n_layers):
                shapes[k * pitch + n_distinct] = shapes[k * pitch + profile]
            keys[n_distinct], weights[n_distinct] = key, 0
            n_distinct += 1
            places[key] = n_distinct
        weights[places[key] - 1] += 1
    for profile in range(n_distinct):
        places[keys[profile]] = 0
    return n_distinct


@inlined
def _normalise(
    shapes: Any, count: int, n_layers: int, pitch: int, weighted: bool, ramp: Any
) -> float:
    """Make unit vectors, times their weights, with zeros after. Returns how many vary."""
    zero, n_varying, lanes = zeros(shapes), 0.0, lanes_of(shapes)
    for start in range(0, count + GROUP + lanes, lanes):
        own, mean, squares = advance(shapes, start), zero, zero
        weights = first_lanes(ramp, max(count - start, 0))
        if weighted:
            weights = weights * load(advance(own, n_layers * pitch))
        for k in range(n_layers):
            mean = mean + load(advance(own, k * pitch))
        mean = mean / splat(like(float(n_layers), own[0]))
        for k in range(n_layers):
            value = load(advance(own, k * pitch)) - mean
            squares = fma(value, value, squares)
        n_varying += lane_sum(if_less(zero, squares, weights, zero))
        scale = if_less(zero, squares, weights / sqrt(squares), zero)
        for k in range(n_layers):
            store((load(advance(own, k * pitch)) - mean) * scale, advance(own, k * pitch))
    return n_varying


@inlined
def _sum_of_pairs(shapes: Any, count: int, n_layers: int, pitch: int, ramp: Any) -> float:
    """Sum |dot| over the pairs of profiles, plus half that of each with itself."""
    total, half = 0.0, splat(like(0.5, shapes[0]))
    for first in range(0, count, GROUP):
        part = zeros(shapes, GROUP)
        for start in range(first, count, lanes_of(shapes)):
            dots = spread(advance(shapes, first), 1, GROUP) * load(advance(shapes, start))
            for k in range(1, n_layers):
                own = advance(shapes, k * pitch)
                dots = fma(spread(advance(own, first), 1, GROUP), load(advance(own, start)), dots)
            # The pairs inside a group turn up twice.
            weights = load(ramp) - half * first_lanes(ramp, max(first + GROUP - start, 0))
            part = fma(magnitude(dots), weights, part)
        total += lane_sum(part)
    return total


@subroutine
def mean_correlation(
    block: Any, n: int, a: int, n_layers: int, stride: int, by_rank: bool, room: Any
) -> float:
    """Return the mean absolute correlation between the block's profiles across its layers."""
    shapes, ramp, places, keys = room
    count = n_kept = n * a
    pitch, is_grouped = count + GROUP + 2 * lanes_of(block), by_rank and n_layers <= GROUPED_LAYERS
    _shapes(block, n, a, n_layers, stride, by_rank, shapes, pitch, ramp)
    if is_grouped:
        n_kept = _count_rankings(shapes, count, n_layers, pitch, places, keys)
    n_varying = _normalise(shapes, n_kept, n_layers, pitch, is_grouped, ramp)
    total = _sum_of_pairs(shapes, n_kept, n_layers, pitch, ramp) - n_varying / 2
    return total / (0.5 * count * (count - 1))
