"""A bitonic sort of a table of vectors in memory: each lane on its own, largest first."""

from __future__ import annotations

from typing import Any

from numba import types
from numba.core import cgutils

from ...compiling import inlined, subroutine
from .network import sort_bitonic, sort_block
from .simd import (
    advance,
    instruction,
    lanes_of,
    larger,
    load,
    magnitude,
    smaller,
    spread,
    store,
    zeros,
)


def table_rows(n_values: int) -> int:
    """Return the number of vectors that a table for `n_values` a lane must have room for."""
    padded = max(16, 1 << (n_values - 1).bit_length())
    return padded + padded // 16 + padded // 256


@inlined
def table_row(table: Any, row: int) -> Any:
    """Point at a row. Skipped rows keep power-of-two strides from sharing a few cache sets."""
    return advance(table, (row + (row >> 4) + (row >> 8)) * lanes_of(table))


@inlined
def _row_stride(table: Any, rows: int) -> int:
    return (rows + (rows >> 4) + (rows >> 8)) * lanes_of(table)


def _opening_pass(half: int) -> Any:
    """Build the first pass of a merge, which leaves ``2 * half`` ordered, bitonic parts."""

    def fold(table: Any, start: int, part: int) -> None:
        stride = _row_stride(table, part)
        for offset in range(part):
            first = table_row(table, start + offset)
            last = table_row(table, start + 2 * half * part - 1 - offset)
            upper, lower = load(first, stride, half), load(last, -stride, half)
            store(sort_bitonic(larger(upper, lower)), first, stride)
            store(sort_bitonic(smaller(upper, lower)), advance(last, (1 - half) * stride), stride)

    return subroutine(fold)


_fold2, _fold4, _fold8, _fold16 = map(_opening_pass, (1, 2, 4, 8))


@subroutine
def _merge(table: Any, start: int, size: int, n_rows: int) -> None:
    """Merge the sorted halves of `size` rows, four stages of the network to a pass."""
    part = 16
    while part * 16 < size:
        part *= 16
    if size == 2 * part:
        _fold2(table, start, part)
    elif size == 4 * part:
        _fold4(table, start, part)
    elif size == 8 * part:
        _fold8(table, start, part)
    else:
        _fold16(table, start, part)
    for row in range(start, min(start + size, n_rows), 16):  # depth first, to stay in the cache
        span = part
        while span > 1:
            if row & (span - 1) == 0:
                stride = _row_stride(table, span >> 4)
                for offset in range(span >> 4):
                    at = table_row(table, row + offset)
                    store(sort_bitonic(load(at, stride, 16)), at, stride)
            span >>= 4


@instruction(lambda *_: types.none)
def _store_skipping(builder: Any, _result: Any, run: Any, at: Any) -> None:
    first = builder.bitcast(at, run[0].type.as_pointer())
    for row, vector in enumerate(run):
        builder.store(vector, builder.gep(first, [cgutils.intp_t(row + row // 16)]))


@inlined
def store_run(run: Any, table: Any, row: int) -> None:
    """Store a block of up to 256 vectors, from a row that is a multiple of their number."""
    _store_skipping(run, table_row(table, row))


@inlined
def _pad(table: Any, n_rows: int) -> int:
    padded = 16
    while padded < n_rows:
        padded *= 2
    for row in range(n_rows, padded):
        store(zeros(table), table_row(table, row))
    return padded


@subroutine
def _merge_runs(table: Any, n_rows: int, run_length: int) -> None:
    for stop in range(run_length, _pad(table, n_rows) + 1, run_length):
        size = 2 * run_length
        while stop & (size - 1) == 0:
            if stop - size // 2 < n_rows:
                _merge(table, stop - size, size, n_rows)
            size *= 2


@inlined
def merge_runs(table: Any, n_rows: int, run_length: int) -> None:
    """Merge sorted runs of 16, 32 or 64 rows, none of them negative."""
    _merge_runs(table, n_rows + 0, run_length + 0)  # as variables, so as to compile only once


@subroutine
def sort_table(table: Any, n_rows: int) -> None:
    """Sort the first `n_rows` rows, none of them negative."""
    for row in range(n_rows, n_rows + -n_rows % 16):
        store(zeros(table), table_row(table, row))
    for row in range(0, n_rows, 16):
        store_run(sort_block(load(table_row(table, row), lanes_of(table), 16)), table, row)
    merge_runs(table, n_rows, 16)


@subroutine
def sort_gaps(row: Any, panel: Any, n_steps: int, table: Any) -> None:
    """Sort into the table the gaps between a row and a panel over their first `n_steps`."""
    for step in range(n_steps):
        gaps = spread(advance(row, step)) - load(advance(panel, step * lanes_of(panel)))
        store(magnitude(gaps), table_row(table, step))
    sort_table(table, n_steps + 0)
