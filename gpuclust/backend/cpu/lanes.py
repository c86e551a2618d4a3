"""Vector instructions that move or add up values within one register."""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from .simd import instruction


def _shuffled(builder: Any, vector: Any, lanes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(vector, vector, mask)


@instruction(lambda block: block)
def mirrored(builder: Any, result: Any, block: Any) -> Any:
    """Reverse a vector's lanes."""
    return [_shuffled(builder, block[0], list(range(result.lanes))[::-1])]


@instruction(lambda block: block.real)
def lane_sum(builder: Any, _result: Any, block: Any) -> Any:
    """Add up all the lanes of all of a block's vectors."""
    total, *others = block
    for vector in others:
        total = builder.fadd(total, vector)
    while (half := total.type.count // 2) > 0:
        halves = (_shuffled(builder, total, list(range(k, k + half))) for k in (0, half))
        total = builder.fadd(*halves)
    return builder.extract_element(total, ir.IntType(32)(0))


@instruction(lambda block, mask: block)
def partners(builder: Any, result: Any, block: Any, mask: Any) -> Any:
    """Give each lane the value of the lane whose number differs from its own in the `mask` bits."""
    vector = block[0]
    for bit in (1 << k for k in range(result.lanes.bit_length() - 1)):
        is_set = builder.icmp_unsigned("!=", builder.and_(mask, mask.type(bit)), mask.type(0))
        swapped = _shuffled(builder, vector, [lane ^ bit for lane in range(result.lanes)])
        vector = builder.select(is_set, swapped, vector)
    return [vector]
