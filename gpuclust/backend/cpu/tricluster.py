"""Scoring a population of triclusters. Twin of kernels/tricluster.cu.

Each block is copied out with its instances along the vector lanes, and zeros after them.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...compiling import compiled, inlined
from ...threads import spans
from ..protocol import Array, Population, Term
from ..turns import run_jobs
from .angles import atan_coefficients, mean_angle_gap
from .correlations import GROUP, N_RANKINGS, mean_correlation
from .lanes import lane_sum
from .pair_gaps import first_lanes
from .simd import (
    VECTOR_BYTES,
    address,
    advance,
    aligned_zeros,
    fma,
    lanes_of,
    like,
    load,
    load_first,
    splat,
    store,
    zeros,
)

JOB_CELLS = 1 << 19  # worth a thread
MAX_JOB_CELLS = 1 << 26  # short enough for Ctrl-C
_MSR3D, _LSL, _MSL, _PEQ, _SPQ = map(int, Term)


class _Scratch(NamedTuple):
    block: Array
    work: Array
    table: Array
    ramp: Array
    counting: Array
    places: Array
    keys: Array


@inlined
def _copy_curve(source: Any, instances: Any, n: int, is_contiguous: bool, curve: Any) -> None:
    lanes = lanes_of(curve)
    if is_contiguous:
        for start in range(0, n, lanes):
            store(
                load_first(advance(source, instances[0] + start), n - start), advance(curve, start)
            )
    else:
        store(zeros(curve), advance(curve, (n - 1) // lanes * lanes))
        for i in range(n):
            curve[i] = source[instances[i]]


@inlined
def _centre(rows: Any, count: int, stride: int, share: Any) -> None:
    """Measured from the first row, a large common level costs no digits."""
    origin, mean = load(rows), zeros(rows)
    for k in range(1, count):
        mean = fma(load(advance(rows, k * stride)) - origin, share, mean)
    for k in range(count):
        store(load(advance(rows, k * stride)) - origin - mean, advance(rows, k * stride))


@inlined
def _mean_square_residue(
    block: Any, n: int, a: int, n_layers: int, stride: int, ramp: Any
) -> float:
    """Centres the block in place, along each axis in turn."""
    lanes, total = lanes_of(block), 0.0
    of_layers, of_attributes = splat(like(1 / n_layers, block[0])), splat(like(1 / a, block[0]))
    for start in range(0, n, lanes):
        for j in range(a):
            _centre(advance(block, j * n_layers * stride + start), n_layers, stride, of_layers)
        for k in range(n_layers):
            _centre(advance(block, k * stride + start), a, n_layers * stride, of_attributes)
    for curve in range(a * n_layers):
        own, sums, squares = advance(block, curve * stride), zeros(block), zeros(block)
        for start in range(0, n, lanes):
            sums = sums + load(advance(own, start))
        mean = splat(like(lane_sum(sums) / n, block[0]))
        for start in range(0, n, lanes):
            residues = (load(advance(own, start)) - mean) * first_lanes(ramp, n - start)
            squares = fma(residues, residues, squares)
        total += lane_sum(squares)
    return total / (float(n) * a * n_layers)


@compiled
def _score(
    cube: Array, population: Any, wanted: int, scratch: Any, coefficients: Any, terms: Array
) -> None:
    sizes, members, (_, attributes_at, layers_at) = population
    work, ramp = address(scratch.work), address(scratch.ramp)
    lanes = lanes_of(work)
    block = advance(address(scratch.block), lanes)  # a mirrored load may start before it
    for_angles = work, address(scratch.table), ramp, address(scratch.counting), coefficients
    for_correlations = work, ramp, address(scratch.places), address(scratch.keys)
    for row in range(len(sizes)):
        n, a, n_layers = sizes[row, 0] + 0, sizes[row, 1] + 0, sizes[row, 2] + 0
        stride, own = (
            (n + lanes - 1) // lanes * lanes,
            advance(address(members), row * members.shape[1]),
        )
        for j in range(a):
            for k in range(n_layers):
                curve = own[attributes_at + j] * cube.shape[1] + own[layers_at + k]
                source = advance(address(cube), curve * cube.shape[2])
                _copy_curve(
                    source, own, n, attributes_at == 1, advance(block, (j * n_layers + k) * stride)
                )
        for term in range(_LSL, _MSL + 1):
            if wanted >> term & 1:
                terms[row, term] = mean_angle_gap(
                    block, n, a, n_layers, stride, term == _MSL, for_angles
                )
        for term in range(_PEQ, _PEQ + 2 * (wanted >> _PEQ & 1)):
            terms[row, term] = mean_correlation(
                block, n, a, n_layers, stride, term == _SPQ, for_correlations
            )
        if wanted >> _MSR3D & 1:
            terms[row, _MSR3D] = _mean_square_residue(block, n, a, n_layers, stride, ramp)


def _make_scratch(largest: list[int], dtype: np.dtype[Any]) -> _Scratch:
    (n, a, n_layers), lanes = largest, VECTOR_BYTES // dtype.itemsize
    room = ((n + lanes) * a + GROUP + 3 * lanes) * (n_layers + 1)
    floats = (aligned_zeros(size, dtype) for size in (room, room, (max(largest) + 2) * lanes))
    block, work, table = floats
    ramp, counting = (np.arange(2 * lanes) < lanes).astype(dtype), np.arange(lanes, dtype=dtype)
    places, keys = np.zeros((2, N_RANKINGS), np.int32)
    return _Scratch(block, work, table, ramp, counting, places, keys)


def tricluster_terms(cube: Array, population: Population, wanted: int, n_workers: int) -> Array:
    """See `Backend.tricluster_terms`."""
    terms, coefficients = (
        np.zeros((len(population.sizes), len(Term))),
        atan_coefficients(cube.dtype),
    )
    if len(terms) == 0:
        return terms
    largest = [int(sizes.max()) for sizes in population.sizes.T]
    n, a, n_layers = largest
    # Pairs of curves and of profiles cost more than the cells themselves, in a large block.
    cost = n * a * (n_layers * (1 + n // 100) + (wanted >> _PEQ & 1) * n * a // 16)

    def score(span: tuple[int, int]) -> None:
        rows, scratch = slice(*span), _make_scratch(largest, cube.dtype)
        _score(cube, population.take(rows), wanted, scratch, coefficients, terms[rows])

    n_jobs = min(max(len(terms) * cost // JOB_CELLS, 1), 4 * n_workers)
    job_size = min(-(-len(terms) // n_jobs), MAX_JOB_CELLS // cost)
    run_jobs(score, spans(0, len(terms), job_size), n_workers)
    return terms
