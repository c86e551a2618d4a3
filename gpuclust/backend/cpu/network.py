"""Sorting networks on blocks of registers: each lane is sorted on its own, largest first.

Twin of kernels/network.cuh. No step depends on the data, so nothing branches. LLVM removes the
steps whose results nobody reads, which turns a sort into a selection.
"""

from __future__ import annotations

from typing import Any

from .simd import emit_extreme, instruction

Wires = list[Any]


def _ordered(builder: Any, first: Any, second: Any) -> Wires:
    return [emit_extreme(builder, sign, first, second) for sign in "><"]


def emit_merge(builder: Any, first: Wires, second: Wires) -> Wires:
    """Emit Batcher's odd-even merge of two sorted lists of any lengths."""
    if not first or not second:
        return first + second
    if len(first) == len(second) == 1:
        return _ordered(builder, first[0], second[0])
    head, *even = emit_merge(builder, first[::2], second[::2])
    odd = emit_merge(builder, first[1::2], second[1::2])
    paired = [wire for pair in zip(odd, even) for wire in _ordered(builder, *pair)]
    return [head, *paired, *odd[len(even) :], *even[len(odd) :]]


def _emit_valley_sort(builder: Any, wires: Wires) -> Wires:
    """Emit a bitonic merge of any length, as if infinities stood in front up to a power of two."""
    if len(wires) < 2:
        return wires
    reach = 1 << (len(wires) - 1).bit_length() - 1
    wires, split = list(wires), len(wires) - reach
    for k in range(split):
        wires[k], wires[k + reach] = _ordered(builder, wires[k], wires[k + reach])
    return _emit_valley_sort(builder, wires[:split]) + _emit_valley_sort(builder, wires[split:])


def emit_top(builder: Any, first: Wires, second: Wires, count: int) -> Wires:
    """Emit the `count` largest of two sorted lists, in order."""
    if len(first) < count or len(second) < count:
        return emit_merge(builder, first[:count], second[:count])[:count]
    pairs = zip(first, reversed(second[:count]))
    return _emit_valley_sort(builder, [emit_extreme(builder, ">", *pair) for pair in pairs])


def emit_largest(builder: Any, wires: Wires, count: int) -> Wires:
    """Emit the `count` largest wires, in order. Depth first, so that few are live at a time."""
    if len(wires) < 2:
        return wires
    half = len(wires) // 2 if len(wires) <= count else max(len(wires) // 2 // count, 1) * count
    first, second = (emit_largest(builder, part, count) for part in (wires[:half], wires[half:]))
    return emit_top(builder, first, second, count)


@instruction(lambda block: block)
def sort_block(builder: Any, _result: Any, block: Wires) -> Wires:
    """Sort a block."""
    return emit_largest(builder, block, len(block))


@instruction(lambda block: block)
def sort_bitonic(builder: Any, _result: Any, block: Wires) -> Wires:
    """Sort a bitonic block whose length is a power of two."""
    return _emit_valley_sort(builder, block)


@instruction(lambda top, block: top)
def keep_largest(builder: Any, _result: Any, top: Wires, block: Wires) -> Wires:
    """Merge two sorted blocks, and keep as many values as the first has."""
    return emit_top(builder, top, block, len(top))
