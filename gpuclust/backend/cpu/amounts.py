"""The terms of the distances between eight rows and one panel. Twin of kernels/amounts.cuh.

Where only near or only far pairs matter, a bound that costs a few operations a step settles most
of them before any ranks are selected.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...compiling import inlined
from ..protocol import CHUNK, Array, Formula, bound_shrink, least_weight
from .panels import ROWS
from .select import rth_largest
from .simd import (
    advance,
    any_exceeds,
    fma,
    lanes_of,
    larger,
    load,
    magnitude,
    smaller,
    splat,
    spread,
    store,
    zeros,
)

ALL_ROWS = (1 << ROWS) - 1
BOUNDED_RANKS = 8  # with fewer, selecting them is as cheap as bounding them from above


class Terms(NamedTuple):
    """A formula's numbers in the series' float type, and those of its bounds."""

    weights: Any
    amount_weight: Any
    shape_weight: Any
    four: Any
    least_weight: Any
    largest_weight: Any
    guess: Any  # times the amount that would matter: a threshold near the r-th largest gap
    shrink: Any  # makes room for the rounding in a bound and in the distance


def make_terms(formula: Formula) -> Terms:
    """Spell a formula out for compiled code."""
    weights, amount = formula.weights, formula.amount_weight
    bounds = least_weight(weights), weights.max(initial=0), 0.75 / amount if amount else 0
    shrink = bound_shrink(weights)
    return Terms(
        weights, *map(weights.dtype.type, (amount, formula.shape_weight, 4, *bounds, shrink))
    )


@inlined
def _differences(pairs: Any, step: int) -> Any:
    readings = spread(advance(pairs.rows, step), pairs.stride, ROWS)
    return load(advance(pairs.panel, step * lanes_of(pairs.panel))) - readings


@inlined
def sum_squares(pairs: Any) -> Any:
    total = zero = zeros(pairs.rows, ROWS)
    for start in range(0, pairs.n_steps, CHUNK):
        part = zero
        for step in range(start, min(start + CHUNK, pairs.n_steps)):
            gaps = _differences(pairs, step)
            part = fma(gaps, gaps, part)
        total = total + part
    return total


@inlined
def _excess(pairs: Any, weight: Any, thresholds: Any) -> Any:
    total = zero = zeros(pairs.rows, ROWS)
    for start in range(0, pairs.n_steps, CHUNK):
        part = zero
        for step in range(start, min(start + CHUNK, pairs.n_steps)):
            part = fma(
                weight, larger(magnitude(_differences(pairs, step)) - thresholds, zero), part
            )
        total = total + part
    return total


@inlined
def _lower_bounds(pairs: Any, terms: Any, shape_terms: Any) -> Any:
    """The r largest gaps add up to at least the largest in each of r stretches."""
    total, r = zeros(pairs.rows, ROWS), len(terms.weights)
    length = pairs.n_steps // r
    for start in range(0, length * r, length):
        peak = zeros(pairs.rows, ROWS)
        for step in range(start, start + length):
            peak = larger(peak, magnitude(_differences(pairs, step)))
        total = total + peak
    return fma(splat(terms.least_weight), total, shape_terms) * splat(terms.shrink)


@inlined
def _upper_bounds(pairs: Any, terms: Any, shape_terms: Any, floor: Any) -> Any:
    """For any threshold, the r largest gaps add up to at most r of it and all that exceeds it."""
    thresholds = larger(floor - shape_terms, zeros(pairs.rows)) * splat(terms.guess)
    excess = _excess(pairs, splat(terms.largest_weight), thresholds)
    return fma(splat(terms.amount_weight), thresholds, excess) + shape_terms


@inlined
def _mark_open(lower: Any, upper: Any, spare: Any) -> int:
    """Return a bit for each row in which some lane of `lower` is under `upper`."""
    lanes, marks = lanes_of(spare), 0
    store(larger(upper - lower, zeros(spare)), spare, lanes)
    for k in range(ROWS):
        marks |= any_exceeds(load(advance(spare, k * lanes)), zeros(spare)) << k
    return marks


@inlined
def open_rows(values: Any, terms: Any, squares: Any, floor: Any, ceiling: Any, spare: Any) -> int:
    """Return a bit for each row that may have a distance above `floor` and under `ceiling`."""
    shape_terms = splat(terms.shape_weight) * smaller(squares, splat(terms.four))
    if ceiling < np.inf:
        if not any_exceeds(splat(ceiling), shape_terms):
            return 0
        return _mark_open(_lower_bounds(values, terms, shape_terms), splat(ceiling), spare)
    if floor > 0 and len(terms.weights) >= BOUNDED_RANKS and values.n_rows > 2:
        upper = _upper_bounds(values, terms, shape_terms, splat(floor))
        return _mark_open(splat(floor * terms.shrink), upper, spare)
    return ALL_ROWS


@inlined
def threshold_amounts(values: Any, terms: Any, selection: Any, readings: Array, out: Any) -> None:
    """Write the amounts of `THRESHOLD`, a vector to a row."""
    thresholds = zeros(out, ROWS)
    if len(terms.weights) < values.n_steps:
        rth_largest(values, readings, len(terms.weights), selection, out)
        thresholds = load(out, lanes_of(out), ROWS)
    excess = _excess(values, splat(terms.weights[0]), thresholds)
    store(fma(splat(terms.amount_weight), thresholds, excess), out, lanes_of(out))
