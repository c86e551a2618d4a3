"""The distances of a tile. Twin of kernels/tile.cu.

Columns are packed into panels: a meter to a lane, step after step. One reading of a row then
meets a whole panel in one instruction. Rows go eight at a time, so that sums do not wait for the
step before and each panel is fetched once for all eight.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...compiling import compiled, inlined, subroutine
from ..protocol import CHUNK, Array, Formula, Kind, Series, Tile
from .ranks import plan, ranked_sum
from .select import Pairs, plan_selection, rth_largest
from .simd import (
    VECTOR_BYTES,
    address,
    advance,
    aligned_zeros,
    fma,
    lanes_of,
    larger,
    load,
    load_first,
    magnitude,
    smaller,
    splat,
    spread,
    sqrt,
    store,
    transpose,
    zeros,
)
from .sort import table_rows

ROWS = 8
PANEL_BYTES = 128 * 1024  # the packed columns stay in a laptop's second-level cache
_EUCLIDEAN, _CORRELATION, _RANKED, _THRESHOLD = map(int, Kind)


@subroutine
def _pack(series: Array, first: int, stop: int, stride: int, panels: Array) -> None:
    """Transpose rows into panels. The last meter also fills the last panel's spare lanes."""
    source, n_steps = address(series), series.shape[1]
    lanes = lanes_of(source)
    for meter in range(first, stop, lanes):
        panel = advance(address(panels), (meter - first) * stride)
        whole = n_steps - n_steps % lanes if meter + lanes <= len(series) else 0
        for step in range(0, whole, lanes):
            square = load(advance(source, meter * n_steps + step), n_steps, lanes)
            store(transpose(square), advance(panel, step * lanes), lanes)
        for step in range(whole, n_steps):
            for lane in range(lanes):
                panel[step * lanes + lane] = source[min(meter + lane, stop - 1) * n_steps + step]


@subroutine
def _copy_rows(series: Array, first: int, n_rows: int, copies: Array) -> None:
    """Copy rows to where zeros follow each of them, and eight rows may always be read."""
    source, n_steps, stride = address(series), series.shape[1], len(copies) // ROWS
    for k in range(n_rows):
        for step in range(0, n_steps, lanes_of(source)):
            readings = load_first(advance(source, (first + k) * n_steps + step), n_steps - step)
            store(readings, advance(address(copies), k * stride + step))


@inlined
def _squares(rows: Any, panel: Any, n_steps: int, stride: int) -> Any:
    total = zeros(rows, ROWS)
    for start in range(0, n_steps, CHUNK):
        part = zeros(rows, ROWS)
        for step in range(start, min(start + CHUNK, n_steps)):
            readings = spread(advance(rows, step), stride, ROWS)
            gaps = load(advance(panel, step * lanes_of(panel))) - readings
            part = fma(gaps, gaps, part)
        total = total + part
    return total


@inlined
def _excess(rows: Any, panel: Any, n_steps: int, stride: int, weight: Any, thresholds: Any) -> Any:
    total = zero = zeros(rows, ROWS)
    for start in range(0, n_steps, CHUNK):
        part = zero
        for step in range(start, min(start + CHUNK, n_steps)):
            readings = spread(advance(rows, step), stride, ROWS)
            gaps = magnitude(load(advance(panel, step * lanes_of(panel))) - readings)
            part = fma(weight, larger(gaps - thresholds, zero), part)
        total = total + part
    return total


@inlined
def _write(distances: Any, row: int, column: int, tile: Any, out: Any, spare: Any) -> None:
    """Store those of a vector of distances, from `column` on, that belong to the tile."""
    if tile.condensed:
        offset, skip = (row * (2 * tile.width - row - 3) >> 1) - 1, max(row + 1 - column, 0)
    else:
        offset, skip = row * tile.width, 0
    at = advance(out, offset + column - tile.origin)
    if skip == 0 and column + lanes_of(out) <= tile.column_stop:
        store(distances, at)
    else:
        store(distances, spare)
        for lane in range(skip, min(lanes_of(out), tile.column_stop - column)):
            at[lane] = spare[lane]


class _Scratch(NamedTuple):
    value_panels: Array
    shape_panels: Array
    value_rows: Array
    shape_rows: Array
    squares: Array
    amounts: Array
    table: Array


@functools.cache
def _kernel(kind: int, fixed_steps: int, fixed_r: int, dtype: np.dtype[Any]) -> Callable[..., None]:
    """Compile for one kind of distance; for `RANKED`, also for one length and number of ranks."""

    def distances(
        rows: Any,
        columns: Any,
        tile: Any,
        weights: Array,
        constants: Array,
        scratch: Any,
        selection: Any,
        out: Array,
    ) -> None:
        n_steps, r = rows.values.shape[1], len(weights)
        squares, amounts = address(scratch.squares), address(scratch.amounts)
        shape_weight, alpha, four = splat(constants[0]), splat(constants[1]), splat(constants[2])
        lanes, stride = lanes_of(squares), len(scratch.shape_rows) // ROWS
        shapes, values = address(scratch.shape_rows), address(scratch.value_rows)
        strip = len(scratch.shape_panels) // stride
        for strip_start in range(tile.column_start, tile.column_stop, strip):
            strip_stop = min(strip_start + strip, tile.column_stop)
            row_stop = min(tile.row_stop, strip_stop - 1) if tile.condensed else tile.row_stop
            _pack(columns.shapes, strip_start, strip_stop, stride, scratch.shape_panels)
            if kind >= _RANKED:
                _pack(columns.values, strip_start, strip_stop, stride, scratch.value_panels)
            for row in range(tile.row_start, row_stop, ROWS):
                n_rows = min(ROWS, row_stop - row)
                _copy_rows(rows.shapes, row, n_rows, scratch.shape_rows)
                if kind >= _RANKED:
                    _copy_rows(rows.values, row, n_rows, scratch.value_rows)
                for column in range(strip_start, strip_stop, lanes):
                    if tile.condensed and column + lanes <= row + 1:
                        continue
                    offset = (column - strip_start) * stride
                    panel = advance(address(scratch.shape_panels), offset)
                    store(_squares(shapes, panel, n_steps, stride), squares, lanes)
                    panel = advance(address(scratch.value_panels), offset)
                    if kind == _THRESHOLD:
                        pairs = Pairs(
                            values, stride, n_rows, columns.values[column:strip_stop], panel
                        )
                        rth_largest(pairs, r, selection, amounts)
                        thresholds, weight = load(amounts, lanes, ROWS), splat(weights[0])
                        excess = _excess(values, panel, n_steps, stride, weight, thresholds)
                        store(fma(alpha, thresholds, excess), amounts, lanes)
                    for k in range(n_rows):
                        total = load(advance(squares, k * lanes))
                        if kind == _EUCLIDEAN:
                            total = sqrt(total)
                        elif kind == _CORRELATION:
                            total = shape_weight * smaller(total, four)
                        elif kind == _THRESHOLD:
                            amount = load(advance(amounts, k * lanes))
                            total = fma(shape_weight, smaller(total, four), amount)
                        else:
                            readings = advance(values, k * stride)
                            amount = ranked_sum(
                                readings,
                                panel,
                                address(weights),
                                address(scratch.table),
                                fixed_steps,
                                fixed_r,
                            )
                            total = fma(shape_weight, smaller(total, four), amount)
                        _write(total, row + k, column, tile, address(out), squares)

    return compiled(distances, kind, fixed_steps, fixed_r, dtype)


def distances(formula: Formula, rows: Series, columns: Series, tile: Tile, out: Array) -> None:
    """Write the distances of a tile into `out`, on the calling thread."""
    n_steps, dtype, r = rows.values.shape[1], out.dtype, len(formula.weights)
    lanes = VECTOR_BYTES // dtype.itemsize
    ranked = formula.kind == Kind.RANKED
    padded = plan(n_steps, r).padded_steps if ranked else n_steps
    stride = lanes * (-(-padded // lanes) | 1)  # odd, so that the rows use different cache sets
    strip = lanes * max(1, PANEL_BYTES // (2 * VECTOR_BYTES * stride))
    sizes = [size for size in (strip * stride, ROWS * stride, ROWS * lanes) for _ in range(2)]
    sizes.append(table_rows(2 * padded) * lanes if ranked else 0)
    scratch = _Scratch(*(aligned_zeros(size, dtype) for size in sizes))
    selection = plan_selection(formula, n_steps) if formula.kind == Kind.THRESHOLD else None
    constants = np.array([formula.shape_weight, formula.amount_weight, 4], dtype)
    kernel = _kernel(int(formula.kind), n_steps * ranked, r * ranked, dtype)
    kernel(rows, columns, tile, formula.weights, constants, scratch, selection, out)
