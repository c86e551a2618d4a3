"""The distances of tiles, stored or reduced. Twin of kernels/tile.cu and kernels/reduce.cu.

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
from ..protocol import CHUNK, Array, Edges, Formula, Kind, Series, Tile, least_weight
from .ranks import plan, ranked_sum
from .select import Pairs, plan_selection, rth_largest
from .simd import (
    VECTOR_BYTES,
    address,
    advance,
    aligned_zeros,
    any_exceeds,
    fma,
    lanes_of,
    larger,
    largest_lane,
    load,
    load_first,
    magnitude,
    next_up,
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
_STORE, _NEAR, _FARTHEST = range(3)
_EUCLIDEAN, _CORRELATION, _RANKED, _THRESHOLD = map(int, Kind)


@subroutine
def _copy_rows(
    series: Any, n_steps: int, meters: Any, count: int, copies: Any, stride: int
) -> None:
    """Copy rows to `stride` floats apart, with zeros to the end of each one's last vector."""
    lanes = lanes_of(series)
    whole = n_steps - n_steps % lanes
    for k in range(count):
        row, copy = advance(series, meters[k] * n_steps), advance(copies, k * stride)
        for step in range(0, whole, lanes):
            store(load(advance(row, step)), advance(copy, step))
        if whole < n_steps:
            store(load_first(advance(row, whole), n_steps - whole), advance(copy, whole))


@subroutine
def _pack(series: Any, n_steps: int, meters: Any, count: int, panels: Any, stride: int) -> None:
    """Transpose rows into panels. The last meter also fills the last panel's spare lanes."""
    lanes = lanes_of(series)
    for first in range(0, count, lanes):
        panel = advance(panels, first * stride)
        for lane in range(lanes):
            row = advance(series, meters[min(first + lane, count - 1)] * n_steps)
            for step in range(0, n_steps, lanes):
                readings = load_first(advance(row, step), n_steps - step)
                store(readings, advance(panel, (step + lane) * lanes))
        for step in range(0, n_steps, lanes):
            square = advance(panel, step * lanes)
            store(transpose(load(square, lanes, lanes)), square, lanes)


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
def _sum_of_peaks(rows: Any, panel: Any, n_steps: int, stride: int, r: int) -> Any:
    """Add up the largest gap in each of r stretches. The r largest gaps add up to no less."""
    total, length = zeros(rows, ROWS), n_steps // r
    for start in range(0, length * r, length):
        peak = zeros(rows, ROWS)
        for step in range(start, start + length):
            readings = spread(advance(rows, step), stride, ROWS)
            peak = larger(peak, magnitude(load(advance(panel, step * lanes_of(panel))) - readings))
        total = total + peak
    return total


@inlined
def _write(distances: Any, row: int, column: int, stop: int, task: Any, spare: Any) -> None:
    """Store those of a vector of distances, from `column` on, that belong to the tile."""
    if task.condensed:
        offset, skip = (row * (2 * task.width - row - 3) >> 1) - 1, max(row + 1 - column, 0)
    else:
        offset, skip = row * task.width, 0
    at = advance(address(task.out), offset + column - task.origin)
    if skip == 0 and column + lanes_of(at) <= stop:
        store(distances, at)
    else:
        store(distances, spare)
        for lane in range(skip, min(lanes_of(at), stop - column)):
            at[lane] = spare[lane]


@inlined
def _keep(
    distances: Any, row: int, column: int, stop: int, limit: Any, task: Any, count: int
) -> int:
    """Append the lanes within `limit` to the `count` pairs found so far, without a branch."""
    first, second, out = address(task.first), address(task.second), address(task.out)
    for lane in range(max(row + 1 - column, 0), min(lanes_of(out), stop - column)):
        first[count], second[count], out[count] = row, column + lane, distances[lane]
        count += distances[lane] <= limit
    return count


class _Task(NamedTuple):
    """What becomes of the distances. It is decided at run time, so one compilation serves all."""

    action: int
    out: Array
    first: Array = np.empty(0, np.int32)
    second: Array = np.empty(0, np.int32)
    condensed: bool = False
    width: int = 0
    origin: int = 0


class _Scratch(NamedTuple):
    value_panels: Array
    shape_panels: Array
    value_rows: Array
    shape_rows: Array
    squares: Array
    amounts: Array
    table: Array


@functools.cache
def _kernel(kind: int, fixed_steps: int, fixed_r: int, dtype: np.dtype[Any]) -> Callable[..., Any]:
    """Compile for one kind of distance; for `RANKED`, also for one length and number of ranks."""

    def tiles(
        rows: Any,
        columns: Any,
        rectangles: Array,
        task: Any,
        weights: Array,
        constants: Array,
        scratch: Any,
        selection: Any,
    ) -> tuple[int, int]:
        n_steps, r, limit = rows.values.shape[1], len(weights), constants[3]
        squares, amounts = address(scratch.squares), address(scratch.amounts)
        shape_weight, alpha, four = splat(constants[0]), splat(constants[1]), splat(constants[2])
        lanes, stride = lanes_of(squares), len(scratch.shape_rows) // ROWS
        shapes, values = address(scratch.shape_rows), address(scratch.value_rows)
        shape_panels, value_panels = address(scratch.shape_panels), address(scratch.value_panels)
        strip, packed, count = len(scratch.shape_panels) // stride, (0, 0), 0
        past_limit = splat(next_up(limit) if limit < np.inf else limit)
        for index in range(len(rectangles)):
            bounds = advance(address(rectangles), 4 * index)
            top, bottom, left, right = bounds[0] + 0, bounds[1] + 0, bounds[2] + 0, bounds[3] + 0
            if task.action == _NEAR and count + (bottom - top) * (right - left) >= len(task.out):
                return index, count
            largest = zeros(squares)
            for start in range(left, right, strip):
                stop = min(start + strip, right)
                if packed != (start, stop):
                    packed, meters = (start, stop), advance(address(columns.meters), start)
                    _pack(
                        address(columns.shapes), n_steps, meters, stop - start, shape_panels, stride
                    )
                    if kind >= _RANKED:
                        _pack(
                            address(columns.values),
                            n_steps,
                            meters,
                            stop - start,
                            value_panels,
                            stride,
                        )
                row_stop = min(bottom, stop - 1) if task.condensed else bottom
                for row in range(top, row_stop, ROWS):
                    n_rows, meters = min(ROWS, row_stop - row), advance(address(rows.meters), row)
                    _copy_rows(address(rows.shapes), n_steps, meters, n_rows, shapes, stride)
                    if kind >= _RANKED:
                        _copy_rows(address(rows.values), n_steps, meters, n_rows, values, stride)
                    for column in range(start, stop, lanes):
                        if task.condensed and column + lanes <= row + 1:
                            continue
                        panel = advance(shape_panels, (column - start) * stride)
                        sums = _squares(shapes, panel, n_steps, stride)
                        store(sums, squares, lanes)
                        panel = advance(value_panels, (column - start) * stride)
                        if kind >= _RANKED and task.action == _NEAR:  # bounds settle most pairs
                            least = shape_weight * smaller(sums, four)
                            if not any_exceeds(past_limit, least):
                                continue
                            peaks = _sum_of_peaks(values, panel, n_steps, stride, r)
                            least = fma(splat(constants[4]), peaks, least) * splat(constants[5])
                            if not any_exceeds(past_limit, least):
                                continue
                            store(least, amounts, lanes)
                        if kind == _THRESHOLD:
                            lane_meters = columns.meters[column : min(column + lanes, stop)]
                            pairs = Pairs(
                                values, stride, n_rows, columns.values, lane_meters, panel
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
                                if task.action == _NEAR:
                                    if not any_exceeds(
                                        past_limit, load(advance(amounts, k * lanes))
                                    ):
                                        continue
                                readings, table = (
                                    advance(values, k * stride),
                                    address(scratch.table),
                                )
                                amount = ranked_sum(
                                    readings, panel, address(weights), table, fixed_steps, fixed_r
                                )
                                total = fma(shape_weight, smaller(total, four), amount)
                            if task.action == _STORE:
                                _write(total, row + k, column, stop, task, squares)
                            elif task.action == _FARTHEST:
                                largest = larger(largest, total)
                            elif any_exceeds(past_limit, total):
                                store(total, squares)
                                count = _keep(squares, row + k, column, stop, limit, task, count)
                    if any_exceeds(largest, splat(limit)):
                        break
                if any_exceeds(largest, splat(limit)):
                    break
            if task.action == _FARTHEST:
                task.out[index] = largest_lane(largest)
        return len(rectangles), count

    return compiled(tiles, kind, fixed_steps, fixed_r, dtype)


def _run(
    formula: Formula, rows: Series, columns: Series, rectangles: Array, limit: float, task: _Task
) -> tuple[int, int]:
    """Return how many rectangles are done, and how many pairs were kept."""
    n_steps, dtype, r = rows.values.shape[1], task.out.dtype, len(formula.weights)
    lanes = VECTOR_BYTES // dtype.itemsize
    ranked = formula.kind == Kind.RANKED
    padded = plan(n_steps, r).padded_steps if ranked else n_steps
    stride = lanes * (-(-padded // lanes) | 1)  # odd, so that the rows use different cache sets
    strip = lanes * max(1, PANEL_BYTES // (2 * VECTOR_BYTES * stride))
    sizes = [size for size in (strip * stride, ROWS * stride, ROWS * lanes) for _ in range(2)]
    sizes.append(table_rows(2 * padded) * lanes if ranked else 0)
    scratch = _Scratch(*(aligned_zeros(size, dtype) for size in sizes))
    selection = plan_selection(formula, n_steps) if formula.kind == Kind.THRESHOLD else None
    # The last two give a lower bound, with room for the rounding of both sums.
    bound = least_weight(formula.weights), 1 - 1e-4 - r * np.finfo(np.float32).eps
    constants = np.array([formula.shape_weight, formula.amount_weight, 4, limit, *bound], dtype)
    kernel = _kernel(int(formula.kind), n_steps * ranked, r * ranked, dtype)
    return kernel(rows, columns, rectangles, task, formula.weights, constants, scratch, selection)


def distances(formula: Formula, rows: Series, columns: Series, tile: Tile, out: Array) -> None:
    """Write the distances of a tile into `out`, on the calling thread."""
    task = _Task(_STORE, out, condensed=tile.condensed, width=tile.width, origin=tile.origin)
    _run(formula, rows, columns, np.array([tile[:4]], np.int32), np.inf, task)


def near(
    formula: Formula, series: Series, rectangles: Array, height: float, capacity: int
) -> tuple[Edges, int]:
    """See `Backend.near`."""
    room = Edges.empty(capacity + 1, series.values.dtype)  # `_keep` writes one past the last
    task = _Task(_NEAR, room.distance, room.first, room.second, condensed=True)
    n_done, count = _run(formula, series, series, rectangles, height, task)
    return room.take(slice(count)), n_done


def farthest(
    formula: Formula, rows: Series, columns: Series, rectangles: Array, limit: float
) -> Array:
    """See `Backend.farthest`."""
    order = np.argsort(rectangles[:, 2])  # neighbours with the same columns share their panels
    task = _Task(_FARTHEST, np.empty(len(order), rows.values.dtype))
    _run(formula, rows, columns, rectangles.take(order, axis=0), limit, task)
    largest = np.empty_like(task.out)
    largest[order] = task.out
    return largest
