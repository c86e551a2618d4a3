"""The distances of tiles, stored or reduced. Twin of kernels/tile.cu and kernels/reduce.cu."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...compiling import compiled, inlined
from ..batches import batches
from ..protocol import Array, Edges, Formula, Kind, Series, Tile, areas
from ..turns import give_turn
from .amounts import ALL_ROWS, make_terms, open_rows, sum_squares, threshold_amounts
from .panels import ROWS, Pairs, Room, copy_rows, make_room, pack_columns
from .ranks import plan, ranked_sum
from .select import plan_selection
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
    like,
    load,
    next_up,
    smaller,
    splat,
    sqrt,
    store,
)
from .sort import table_rows
from .warp import dtw, gak, plan_warping

CALL_STEPS = 1 << 31  # pairs times steps between two turns: some tenths of a second in float32
_STORE, _NEAR, _FARTHEST = range(3)
_EUCLIDEAN, _CORRELATION, _RANKED, _THRESHOLD, _DTW, _GAK = map(int, Kind)


class _Task(NamedTuple):
    """What becomes of the distances. It is decided at run time, so one compilation serves all."""

    action: int
    out: Array
    limit: Any
    first: Array = np.empty(0, np.int32)
    second: Array = np.empty(0, np.int32)
    condensed: bool = False
    width: int = 0
    origin: int = 0


class _Scratch(NamedTuple):
    values: Room
    shapes: Room
    squares: Array
    amounts: Array
    table: Array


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
def _keep(distances: Any, row: int, column: int, stop: int, task: Any, count: int) -> int:
    """Append the lanes within the limit to the `count` pairs found so far, without a branch."""
    first, second, out = address(task.first), address(task.second), address(task.out)
    for lane in range(max(row + 1 - column, 0), min(lanes_of(out), stop - column)):
        first[count], second[count], out[count] = row, column + lane, distances[lane]
        count += distances[lane] <= task.limit
    return count


@inlined
def _pairs(room: Any, n_rows: int, columns: Any, start: int, column: int, stop: int) -> Any:
    panel = advance(address(room.panels), (column - start) * room.stride)
    meters, n_steps = advance(address(columns.meters), column), columns.values.shape[1]
    n_columns = min(lanes_of(panel), stop - column)
    return Pairs(address(room.rows), room.stride, n_rows, panel, meters, n_columns, n_steps)


@functools.cache
def _kernel(kind: int, n_steps: int, r: int, dtype: np.dtype[Any]) -> Callable[..., Any]:
    """Compile for one kind of distance; for `RANKED`, also for one length and number of ranks."""

    def tiles(
        rows: Any,
        columns: Any,
        rectangles: Array,
        task: Any,
        terms: Any,
        scratch: Any,
        method: Any,
    ) -> tuple[int, int]:
        squares, amounts = address(scratch.squares), address(scratch.amounts)
        weights, table, lanes = address(terms.weights), address(scratch.table), lanes_of(squares)
        shape_weight, four = splat(terms.shape_weight), splat(terms.four)
        zero = like(0.0, task.limit)
        ceiling = next_up(task.limit) if task.action == _NEAR else like(np.inf, zero)
        strip, packed, count = len(scratch.shapes.panels) // scratch.shapes.stride, (0, 0), 0
        for index in range(len(rectangles)):
            sides = advance(address(rectangles), 4 * index)
            top, bottom, left, right = sides[0] + 0, sides[1] + 0, sides[2] + 0, sides[3] + 0
            if task.action == _NEAR and count + (bottom - top) * (right - left) >= len(task.out):
                return index, count
            floor = task.out[index] if task.action == _FARTHEST else zero
            for start in range(left, right, strip):
                stop = min(start + strip, right)
                for row in range(top, min(bottom, stop - 1) if task.condensed else bottom, ROWS):
                    if floor > task.limit:
                        break
                    if packed != (start, stop):
                        packed, meters = (start, stop), advance(address(columns.meters), start)
                        pack_columns(columns.shapes, meters, stop - start, scratch.shapes)
                        if kind >= _RANKED:
                            pack_columns(columns.values, meters, stop - start, scratch.values)
                    n_rows, meters = min(ROWS, bottom - row), advance(address(rows.meters), row)
                    copy_rows(rows.shapes, meters, n_rows, scratch.shapes)
                    if kind >= _RANKED:
                        copy_rows(rows.values, meters, n_rows, scratch.values)
                    largest = splat(floor)
                    for column in range(start, stop, lanes):
                        if task.condensed and column + lanes <= row + 1:
                            continue
                        shapes = _pairs(scratch.shapes, n_rows, columns, start, column, stop)
                        values = _pairs(scratch.values, n_rows, columns, start, column, stop)
                        wanted = ALL_ROWS
                        if kind < _DTW:
                            sums = sum_squares(shapes)
                            store(sums, squares, lanes)
                        if _RANKED <= kind < _DTW:
                            wanted = open_rows(values, terms, sums, floor, ceiling, amounts)
                        if wanted == 0:
                            continue
                        if kind == _THRESHOLD:
                            threshold_amounts(values, terms, method, columns.values, amounts)
                        for k in range(n_rows):
                            if not wanted >> k & 1:
                                continue
                            total = load(advance(squares, k * lanes))
                            own = advance(values.rows, k * values.stride)
                            if kind == _EUCLIDEAN:
                                total = sqrt(total)
                            elif kind == _CORRELATION:
                                total = shape_weight * smaller(total, four)
                            elif kind == _THRESHOLD:
                                amount = load(advance(amounts, k * lanes))
                                total = fma(shape_weight, smaller(total, four), amount)
                            elif kind == _DTW:
                                total = dtw(own, rows.values.shape[1], values, method, ceiling)
                            elif kind == _GAK:
                                total = gak(own, rows.values.shape[1], values, shapes, k, method)
                            else:
                                amount = ranked_sum(own, values.panel, weights, table, n_steps, r)
                                total = fma(shape_weight, smaller(total, four), amount)
                            if task.action == _STORE:
                                _write(total, row + k, column, stop, task, squares)
                            elif task.action == _FARTHEST:
                                largest = larger(largest, total)
                            elif any_exceeds(splat(ceiling), total):
                                store(total, squares)
                                count = _keep(squares, row + k, column, stop, task, count)
                    floor = largest_lane(largest)
            if task.action == _FARTHEST:
                task.out[index] = floor
        return len(rectangles), count

    return compiled(tiles, kind, n_steps, r, dtype)


def _run(
    formula: Formula, rows: Series, columns: Series, rectangles: Array, task: _Task
) -> tuple[int, int]:
    """Return how many rectangles are done, and how many pairs were kept."""
    n_steps = max(rows.values.shape[1], columns.values.shape[1])
    dtype, r = task.out.dtype, len(formula.weights)
    lanes, ranked = VECTOR_BYTES // dtype.itemsize, formula.kind == Kind.RANKED
    padded = plan(n_steps, r).padded_steps if ranked else n_steps
    squares, amounts, table = (
        aligned_zeros(n * lanes, dtype) for n in (ROWS, ROWS, table_rows(2 * padded) * ranked)
    )
    scratch = _Scratch(make_room(padded, dtype), make_room(padded, dtype), squares, amounts, table)
    method: Any = plan_selection(formula, n_steps) if formula.kind == Kind.THRESHOLD else None
    if formula.kind.warps:
        method = plan_warping(formula, n_steps)
    kernel = _kernel(int(formula.kind), n_steps * ranked, r * ranked, dtype)
    task = task._replace(limit=dtype.type(min(task.limit, float(np.finfo(dtype).max))))
    return kernel(rows, columns, rectangles, task, make_terms(formula), scratch, method)


def distances(formula: Formula, rows: Series, columns: Series, tile: Tile, out: Array) -> None:
    """Write the distances of a tile into `out`, on the calling thread."""
    task = _Task(
        _STORE, out, np.inf, condensed=tile.condensed, width=tile.width, origin=tile.origin
    )
    _run(formula, rows, columns, np.array([tile[:4]], np.int32), task)


def _calls(
    formula: Formula, rows: Series, columns: Series, rectangles: Array
) -> Iterator[tuple[slice, Array]]:
    """Divide rectangles among short calls of the kernel; see `batches`."""
    size = formula.weights.itemsize
    work = formula.worst_work(max(rows.values.shape[1], columns.values.shape[1])) * size // 4
    return batches(rectangles, CALL_STEPS // work, (1, VECTOR_BYTES // size))


def near(
    formula: Formula, series: Series, rectangles: Array, height: float, capacity: int
) -> tuple[Edges, int]:
    """See `Backend.near`."""
    room = Edges.empty(capacity + 1, series.values.dtype)  # `_keep` writes one past the last
    n_done, count = 0, 0
    for owners, batch in _calls(formula, series, series, rectangles):
        # The kernel checks the room for each part, but a rectangle is done whole or not at all.
        if owners.start == n_done and count + areas(rectangles[n_done : n_done + 1])[0] > capacity:
            break
        rest = room.take(slice(count, None))
        task = _Task(_NEAR, rest.distance, height, rest.first, rest.second, condensed=True)
        n_finished, n_found = _run(formula, series, series, batch, task)
        n_done = owners.start + n_finished
        count += n_found
        give_turn()
        if n_finished < len(batch):
            break
    return room.take(slice(count)), n_done


def farthest(
    formula: Formula, rows: Series, columns: Series, rectangles: Array, floors: Array, limit: float
) -> Array:
    """See `Backend.farthest`."""
    order = np.argsort(rectangles[:, 2])  # neighbours with the same columns share their panels
    found, largest = floors[order], np.empty_like(floors)
    for owners, batch in _calls(formula, rows, columns, rectangles.take(order, axis=0)):
        _run(formula, rows, columns, batch, _Task(_FARTHEST, found[owners], limit))
        give_turn()
    largest[order] = found
    return largest
