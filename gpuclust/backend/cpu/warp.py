"""DTW and GAK between a row and a panel, a pair to a lane. Twin of kernels/warp.cu.

The table of alignments is crossed in strips of a few of the row's steps, which stay in registers.
Vector k of a strip lags k columns behind the first, so none of them waits for another. Only a
strip's last line goes to memory. Cells off the table's end hold rubbish that feeds no real cell.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...compiling import compiled, inlined, subroutine
from ...threads import n_threads, spans
from ..protocol import GAK_FLOOR, GAK_LARGEST, GAK_NEGLIGIBLE, Array, Formula
from ..turns import run_jobs
from .exponents import (
    as_exponent,
    exponent_of,
    highest,
    mantissa_of,
    minus,
    plus,
    power_of_two,
    rounded,
    scaled,
    whole_number,
)
from .panels import make_room, pack_columns
from .simd import (
    VECTOR_BYTES,
    address,
    advance,
    aligned_zeros,
    any_exceeds,
    fma,
    if_less,
    lanes_of,
    larger,
    last,
    like,
    load,
    shifted,
    smaller,
    splat,
    spread,
    sqrt,
    store,
    zeros,
)

DTW_STRIP, GAK_STRIP = 8, 4
MARGIN = 2 * DTW_STRIP  # steps of room around a series, for the lagging vectors
JOB_STEPS = 1 << 27


class Warping(NamedTuple):
    """Room for one panel of pairs. The first four have a vector for each step, after `MARGIN`."""

    xs: Array
    ys: Array
    line: Array
    exponents: Array
    walls: Array  # for each j - i, from -(band + 2 * MARGIN): 0 inside the band, else infinite
    band: int
    scale: Any
    beyond: Any
    series: Array


def plan_warping(formula: Formula, n_steps: int) -> Warping:
    """Allocate for series of up to `n_steps`."""
    dtype, band = formula.weights.dtype, formula.reach(n_steps)
    size = (n_steps + 2 * MARGIN) * VECTOR_BYTES // dtype.itemsize
    walls = np.full(2 * band + 4 * MARGIN + 1, np.inf, dtype)
    walls[2 * MARGIN : -2 * MARGIN] = 0
    xs, ys, line, exponents = (aligned_zeros(size, dtype) for _ in range(4))
    scale, beyond = dtype.type(formula.amount_weight), dtype.type(formula.shape_weight)
    return Warping(xs, ys, line, exponents, walls, band, scale, beyond, formula.weights)


@inlined
def _first_step(table: Array) -> Any:
    return advance(address(table), MARGIN * lanes_of(address(table)))


@inlined
def _lay_out(row: Any, n: int, panel: Any, m: int, room: Any) -> tuple[Any, Any]:
    xs, ys, lanes = _first_step(room.xs), _first_step(room.ys), lanes_of(row)
    for i in range(n):
        store(spread(advance(row, i)), advance(xs, i * lanes))
    for j in range(m):
        store(load(advance(panel, j * lanes)), advance(ys, j * lanes))
    return xs, ys


@inlined
def dtw(row: Any, n: int, pairs: Any, room: Any, ceiling: Any) -> Any:
    """Return the distances, or infinities once all of them are sure to reach `ceiling`."""
    m = pairs.n_steps
    xs, ys = _lay_out(row, n, pairs.panel, m, room)
    line, lanes, band = _first_step(room.line), lanes_of(row), room.band
    walls, is_banded = advance(address(room.walls), band + 2 * MARGIN), band < max(n, m)
    far, cells = splat(like(np.inf, ceiling)), splat(like(np.inf, ceiling), DTW_STRIP)
    for j in range(m + DTW_STRIP):
        store(far, advance(line, j * lanes))
    store(zeros(line), advance(line, -lanes))
    for top in range(0, n, DTW_STRIP):
        own, height = load(advance(xs, top * lanes), lanes, DTW_STRIP), min(DTW_STRIP, n - top)
        start, least = max(top - band, 0), far
        cells = splat(like(np.inf, ceiling), DTW_STRIP)
        diagonal = shifted(load(advance(line, (start - 1) * lanes)), cells)
        for j in range(start, min(top + height + band, m) + height - 1):
            gaps = load(advance(ys, j * lanes), -lanes, DTW_STRIP) - own
            above = shifted(load(advance(line, j * lanes)), cells)
            cells = fma(gaps, gaps, smaller(smaller(diagonal, above), cells))
            if is_banded:
                cells = larger(cells, spread(advance(walls, j - top), -2, DTW_STRIP))
            diagonal, least = above, smaller(least, last(cells))
            store(last(cells), advance(line, (j + 1 - DTW_STRIP) * lanes))
        if top + DTW_STRIP < n and not any_exceeds(splat(ceiling), sqrt(least)):
            return far
    store(cells, line, lanes)
    return sqrt(load(advance(line, (n - 1) % DTW_STRIP * lanes)))


@inlined
def _aligned(mantissas: Any, exponents: Any, largest: Any) -> Any:
    return scaled(
        mantissas, highest(minus(exponents, largest), as_exponent(-GAK_NEGLIGIBLE, largest))
    )


@inlined
def _likeness(own: Any, ys: Any, series: Any, scale: Any) -> tuple[Any, Any]:
    """Return the kernel between a strip's readings and those from `ys` back, and its halvings."""
    gaps = (load(ys, -lanes_of(ys), GAK_STRIP) - own) * scale
    halvings = smaller(gaps * gaps, splat(like(GAK_LARGEST, ys[0])))
    whole, drop = rounded(halvings)
    gauss = power_of_two(whole - halvings, series)
    return gauss / (splat(like(2.0, ys[0])) - _aligned(gauss, zeros(ys), drop)), drop


@subroutine
def _alignments(xs: Any, n: int, ys: Any, m: int, room: Any) -> tuple[Any, Any]:
    """Return the kernel's sum over all alignments, as mantissas and exponents."""
    line, powers, lanes = _first_step(room.line), _first_step(room.exponents), lanes_of(xs)
    series, scale = address(room.series), splat(room.scale)
    ones = splat(like(1.0, room.scale), GAK_STRIP)
    floors, nought = as_exponent(GAK_FLOOR, ones), zeros(line)
    for j in range(-1, m + GAK_STRIP):
        store(last(ones), advance(line, j * lanes))
        store(nought if j < 0 else last(floors), advance(powers, j * lanes))
    cells, exponents = ones, floors
    for top in range(0, n, GAK_STRIP):
        own, cells, exponents = load(advance(xs, top * lanes), lanes, GAK_STRIP), ones, floors
        diagonal, before = ones, shifted(load(advance(powers, -lanes)), floors)
        ahead = _likeness(own, ys, series, scale)
        for j in range(m + min(GAK_STRIP, n - top) - 1):
            # A step ahead, so that its long chain overlaps the sums' own.
            local, drop = ahead
            ahead = _likeness(own, advance(ys, (j + 1) * lanes), series, scale)
            above = shifted(load(advance(line, j * lanes)), cells)
            over = shifted(load(advance(powers, j * lanes)), exponents)
            largest = highest(highest(before, over), exponents)
            total = _aligned(above, over, largest) + _aligned(cells, exponents, largest)
            total = (total + _aligned(diagonal, before, largest)) * local
            cells, diagonal, before = mantissa_of(total), above, over
            exponents = highest(plus(minus(largest, drop), exponent_of(total)), floors)
            store(last(cells), advance(line, (j + 1 - GAK_STRIP) * lanes))
            store(last(exponents), advance(powers, (j + 1 - GAK_STRIP) * lanes))
    store(cells, line, lanes)
    store(exponents, powers, lanes)
    place = (n - 1) % GAK_STRIP * lanes
    return load(advance(line, place)), whole_number(load(advance(powers, place)))


@inlined
def gak(row: Any, n: int, pairs: Any, selves: Any, k: int, room: Any) -> Any:
    """Return the distances of the k-th row. `selves` pairs the meters' `self_alignments`."""
    xs, ys = _lay_out(row, n, pairs.panel, pairs.n_steps, room)
    mantissas, exponents = _alignments(xs, n, ys, pairs.n_steps, room)
    own, others = advance(selves.rows, k * selves.stride), selves.panel
    square = mantissas * mantissas / (spread(own) * load(others))
    both = spread(advance(own, 1)) + load(advance(others, lanes_of(own)))
    nought, one = zeros(own), splat(like(1.0, own[0]))
    halvings = both - (exponents + exponents)
    # Past these, the ratio is at least 1, or too small to change 1.
    low, high = splat(like(-2.0, own[0])), splat(like(120.0, own[0]))
    drop = rounded(smaller(if_less(halvings, low, low, halvings), high))[1]
    distances = one - smaller(sqrt(scaled(square, minus(nought, drop))), one)
    beyond = splat(room.beyond) * smaller(halvings, splat(like(-float(GAK_FLOOR), own[0])))
    return if_less(distances, one, distances, one + beyond)


@functools.cache
def _self_kernel(dtype: np.dtype[Any]) -> Callable[..., Any]:
    def each_with_itself(values: Array, meters: Array, packing: Any, room: Any, out: Array) -> None:
        panel, n_steps = address(packing.panels), values.shape[1]
        ys, lanes = _first_step(room.ys), lanes_of(panel)
        for first in range(0, len(meters), lanes):
            count = min(lanes, len(meters) - first)
            pack_columns(values, advance(address(meters), first), count, packing)
            for j in range(n_steps):
                store(load(advance(panel, j * lanes)), advance(ys, j * lanes))
            mantissas, exponents = _alignments(ys, n_steps, ys, n_steps, room)
            store(mantissas, panel)
            store(exponents, advance(panel, lanes))
            for lane in range(count):
                meter = meters[first + lane]
                out[meter, 0], out[meter, 1] = panel[lane], panel[lanes + lane]

    return compiled(each_with_itself, dtype)


def self_alignments(formula: Formula, values: Array) -> Array:
    """Return each series' kernel with itself, which normalises GAK: a mantissa and an exponent."""
    (n_meters, n_steps), kernel = values.shape, _self_kernel(values.dtype)
    out = np.empty((n_meters, 2), values.dtype)

    def fill(span: tuple[int, int]) -> None:
        rooms = make_room(n_steps, values.dtype), plan_warping(formula, n_steps)
        kernel(values, np.arange(*span, dtype=np.int32), *rooms, out)

    lanes = VECTOR_BYTES // values.itemsize
    job_meters = lanes * max(JOB_STEPS // (lanes * formula.work(n_steps)), 1)
    run_jobs(fill, spans(0, n_meters, job_meters), n_threads())
    return out
