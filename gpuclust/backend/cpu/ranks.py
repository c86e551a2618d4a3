"""The weighted sum of the r largest gaps, a pair to a lane.

Steps are sorted in groups of up to eight. The groups' j-th largest gaps form stream j, and later
streams rarely reach the top r, so only their largest few go on. The steps are stored in a random
order, which makes "rarely" a binomial tail whatever the data. The largest gap dropped is checked
against the result; if it mattered, everything is sorted.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils
from numba.extending import overload

from ...compiling import inlined
from ..protocol import CHUNK
from .network import Wires, emit_largest, emit_top, keep_largest
from .simd import (
    Block,
    advance,
    all_but_last,
    any_exceeds,
    emit_extreme,
    emit_gap,
    fma,
    instruction,
    lanes_of,
    larger,
    last,
    load,
    spread,
    weighted_sum,
    zeros,
)
from .sort import merge_runs, sort_gaps, store_run, table_row

RUN = 64  # the longest sorted run worth building in registers
MISS_RATE = 5e-4  # for a pair and a stream; sorting everything costs about five times as much


class Plan(NamedTuple):
    """How a series is cut into slices, and each slice reduced to a sorted run."""

    group: int  # steps in a group
    n_groups: int  # groups in a slice
    n_slices: int
    streams: tuple[tuple[int, bool], ...]  # how many go on, and whether the next needs checking
    run: tuple[int, bool]  # the same for the slice

    @property
    def padded_steps(self) -> int:
        """The length to which series must be padded with zeros."""
        return self.group * self.n_groups * self.n_slices


def _tail(trials: int, chance: float) -> list[float]:
    """Return the chance of more than k successes, for k = 0, ..., trials."""
    terms = [
        math.comb(trials, k) * chance**k * (1 - chance) ** (trials - k) for k in range(trials + 1)
    ]
    return [min(sum(terms[k + 1 :]), 1.0) for k in range(trials + 1)]


def _enough(trials: int, chance: float, certain: int, n_slices: int) -> tuple[int, bool]:
    """Return how many successes to allow for, and whether more are possible."""
    likely = next(k for k, risk in enumerate(_tail(trials, chance)) if risk * n_slices <= MISS_RATE)
    certain = min(certain, trials)
    return (likely, True) if likely + 1 < certain else (certain, False)


@functools.cache
def plan(n_steps: int, r: int) -> Plan:
    """Choose the fewest slices whose runs fit in registers."""
    share = r / n_steps
    group = 1 if r < 3 or share > 0.3 else 4 if r < 12 or share > 0.15 else 8
    for longest in range(RUN, 0, -1):
        n_slices = math.ceil(n_steps / (group * longest))
        n_groups = math.ceil(n_steps / (group * n_slices))
        run = _enough(group * n_groups, share, r, n_slices)
        if run[0] <= RUN:
            break
    if r > RUN:  # runs go into a table, whose merges take powers of two
        length = next(length for length in (16, 32, RUN) if length >= run[0])
        run = length, length < group * n_groups
    if group == 1:  # the only stream is the slice
        return Plan(group, n_groups, n_slices, ((n_groups, False),), run)
    streams = []
    for rank, chance in enumerate(_tail(group, share)[:-1], start=1):
        # With r // rank groups ahead of it, each with `rank` larger gaps, a gap is not needed.
        streams.append(_enough(n_groups, chance, r // rank, n_slices))
        if streams[-1][0] == 0:
            break
    return Plan(group, n_groups, n_slices, tuple(streams), run)


def _plan_of(n_steps: Any, r: Any) -> Plan:
    return plan(n_steps.literal_value, r.literal_value)


def _emit_streams(builder: Any, layout: Plan, kind: Block, row: Any, panel: Any) -> list[Wires]:
    """Emit the sorts of a slice's groups."""

    def sorted_group(index: Any) -> Wires:
        first = builder.mul(index, index.type(layout.group))
        steps = (builder.add(first, index.type(k)) for k in range(layout.group))
        gaps = [emit_gap(builder, kind, row, panel, step) for step in steps]
        return emit_largest(builder, gaps, layout.group)[: len(layout.streams)]

    indices = [cgutils.intp_t(index) for index in range(layout.n_groups)]
    if layout.group * layout.n_groups <= RUN:
        return [list(stream) for stream in zip(*map(sorted_group, indices))]
    # A loop, or the code would outgrow the instruction cache.
    arrays = [cgutils.alloca_once(builder, kind.vector, layout.n_groups) for _ in layout.streams]
    with cgutils.for_range(builder, cgutils.intp_t(layout.n_groups)) as loop:
        for array, wire in zip(arrays, sorted_group(loop.index)):
            builder.store(wire, builder.gep(array, [loop.index]))
    return [[builder.load(builder.gep(array, [index])) for index in indices] for array in arrays]


def _run_type(row: Any, _panel: Any, n_steps: Any, r: Any) -> Block:
    return Block(row.dtype, _plan_of(n_steps, r).run[0] + 1)


@instruction(_run_type)
def _reduce_slice(builder: Any, result: Block, row: Any, panel: Any, n_steps: Any, r: Any) -> Wires:
    """Return a slice's sorted run, followed by the largest gap that was dropped on trust."""
    layout = plan(n_steps.constant, r.constant)
    zero = dropped = ir.Constant(result.vector, None)

    def shorten(wires: Wires, count: int, check: bool) -> Wires:
        nonlocal dropped
        if check and len(wires) > count:
            dropped = emit_extreme(builder, ">", dropped, wires[count])
        return wires[:count]

    run: Wires = []
    streams = _emit_streams(builder, layout, result, row, panel)
    for stream, (count, check) in reversed(list(zip(streams, layout.streams))):
        top = emit_largest(builder, stream, max(min(count + check, sum(layout.run)), 1))
        top = shorten(top, count, check)
        run = emit_top(builder, top, run, max(sum(layout.run), 1))
    return [*shorten(run + [zero] * result.count, *layout.run), dropped]


@inlined
def _table_sum(table: Any, weights: Any, r: int) -> Any:
    total = zeros(table)
    for start in range(0, r, CHUNK):
        part = zeros(table)
        for rank in range(start, min(start + CHUNK, r)):
            part = fma(spread(advance(weights, rank)), load(table_row(table, rank)), part)
        total = total + part
    return total


@inlined
def _sum_after_full_sort(
    row: Any, panel: Any, weights: Any, table: Any, n_steps: int, r: int
) -> Any:
    sort_gaps(row, panel, n_steps, table)
    return _table_sum(table, weights, r)


def ranked_sum(row: Any, panel: Any, weights: Any, table: Any, n_steps: int, r: int) -> Any:
    """Return the weighted sums for a row and a panel, both padded. `n_steps` and `r` are constant.

    For compiled code only: the plan decides which steps there are to compile.
    """
    raise NotImplementedError


@overload(ranked_sum, prefer_literal=True, jit_options={"forceinline": True})
def _build_ranked_sum(row: Any, panel: Any, weights: Any, table: Any, n_steps: Any, r: Any) -> Any:
    layout = _plan_of(n_steps, r)
    length, n_slices, run_length = layout.group * layout.n_groups, layout.n_slices, layout.run[0]
    in_registers = r.literal_value <= RUN
    may_miss = any(check for _, check in (*layout.streams, layout.run))

    def ranked_sum(row: Any, panel: Any, weights: Any, table: Any, n_steps: Any, r: Any) -> Any:
        lanes = lanes_of(row)
        if n_slices == 1 and in_registers:
            run_and_lost = _reduce_slice(row, panel, n_steps, r)
            top, dropped = all_but_last(run_and_lost), last(run_and_lost)
        else:
            dropped = zeros(row)
            if in_registers:
                top = zeros(row, r)
            for k in range(n_slices):
                at = advance(panel, k * length * lanes)
                run_and_lost = _reduce_slice(advance(row, k * length), at, n_steps, r)
                dropped = larger(dropped, last(run_and_lost))
                if in_registers:
                    top = keep_largest(top, all_but_last(run_and_lost))
                else:
                    store_run(all_but_last(run_and_lost), table, k * run_length)
        if in_registers:
            total, smallest = weighted_sum(top, weights), last(top)
        else:
            merge_runs(table, n_slices * run_length, run_length)
            total, smallest = _table_sum(table, weights, r), load(table_row(table, r - 1))
        if may_miss:
            if any_exceeds(dropped, smallest):
                return _sum_after_full_sort(row, panel, weights, table, n_steps, r)
        return total

    return ranked_sum
