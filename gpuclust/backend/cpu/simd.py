"""Vector instructions for numba, which does not find them unaided.

A `Block` is a fixed number of vector registers. Operations act on every register of a block, and
a block of one is broadcast against a larger one. LLVM lowers them to AVX-512, AVX2 or NEON.
Memory is addressed by raw pointers, so the caller must keep the arrays alive.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from ..protocol import Array

CPU_NAME = config.CPU_NAME or binding.get_host_cpu_name()
_AVX512 = not config.CPU_NAME and binding.get_host_cpu_features().get("avx512f", False)
VECTOR_BYTES = 64 if _AVX512 else 32 if binding.get_process_triple().startswith("x86") else 16

# Floats that are not negative order as their bits do. Integer min and max are the faster ones,
# except at 512 bits on Intel, where they have one port to the floats' two.
_COMPARE_BITS = not _AVX512 or CPU_NAME.startswith("znver")

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_ZERO = _I64(0)


class Block(types.Type):
    """The numba type of `count` vectors of the float type `real`."""

    def __init__(self, real: Any, count: int = 1) -> None:
        self.real, self.count = real, count
        self.lanes = VECTOR_BYTES * 8 // real.bitwidth
        super().__init__(f"Block({real}, {count})")

    @property
    def vector(self) -> Any:
        """The LLVM type of one register."""
        element = ir.FloatType() if self.real.bitwidth == 32 else ir.DoubleType()
        return ir.VectorType(element, self.lanes)


@register_model(Block)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, block: Block) -> None:
        super().__init__(manager, block, ir.ArrayType(block.vector, block.count))


def instruction(result_type: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Turn ``emit(builder, result, *arguments)`` into a function for compiled code.

    `result_type` maps the arguments' numba types to the result's. In `emit`, a block is a list of
    LLVM vectors, and an integer is 64 bits wide.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def typing(_context: Any, *arguments: Any) -> Any:
            result = result_type(*arguments)

            def generate(context: Any, builder: Any, _signature: Any, packed: Any) -> Any:
                # These loops are vectorised and unrolled by hand; LLVM's attempts are slower.
                builder.function.attributes.add("optsize")
                values = []
                for kind, value in zip(arguments, cgutils.unpack_tuple(builder, packed[0])):
                    if isinstance(kind, Block):
                        value = cgutils.unpack_tuple(builder, value, kind.count)
                    elif isinstance(kind, types.IntegerLiteral):
                        value = _I64(kind.literal_value)
                    elif isinstance(kind, types.Integer):
                        value = context.cast(builder, value, kind, types.int64)
                    values.append(value)
                value = emit(builder, result, *values)
                if isinstance(result, Block):
                    return cgutils.pack_array(builder, value)
                return context.get_dummy_value() if value is None else value

            return result(types.StarArgTuple.from_types(arguments)), generate

        typing.__name__ = emit.__name__
        return intrinsic(prefer_literal=True)(typing)

    return decorate


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _width(vector: Any) -> int:
    return VECTOR_BYTES * 8 // int(vector.count)


def _suffix(vector: Any) -> str:
    return f"v{vector.count}f{_width(vector)}"


def integers(vector: Any) -> Any:
    """Return the LLVM type of a vector's bits."""
    return ir.VectorType(ir.IntType(_width(vector)), vector.count)


def fill(builder: Any, scalar: Any, lanes: int) -> Any:
    """Emit a vector with `scalar` in every lane."""
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, scalar, _I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, lanes), None))


def _at(builder: Any, pointer: Any, stride: Any, index: int) -> Any:
    return builder.gep(pointer, [builder.mul(stride, _I64(index))])


def _as_vector(builder: Any, pointer: Any, vector: Any) -> Any:
    return builder.bitcast(pointer, vector.as_pointer())


# Addresses


def aligned_zeros(size: int, dtype: np.dtype[Any]) -> Array:
    """Allocate an array that starts on a cache line."""
    padded = np.zeros(size + 64 // dtype.itemsize, dtype)
    return padded[-padded.ctypes.data % 64 // dtype.itemsize :][:size]


@instruction(lambda array: types.CPointer(array.dtype))
def address(builder: Any, _result: Any, array: Any) -> Any:
    """Return a pointer to an array's first element."""
    return builder.extract_value(array, 4)  # after meminfo, parent, nitems and itemsize


@instruction(lambda pointer, count: pointer)
def advance(builder: Any, _result: Any, pointer: Any, count: Any) -> Any:
    """Return the pointer `count` elements further on."""
    return builder.gep(pointer, [count])


@instruction(lambda pointer: types.literal(Block(pointer.dtype).lanes))
def lanes_of(_builder: Any, result: Any, _pointer: Any) -> Any:
    """Return, as a constant, how many of the pointer's floats make a vector."""
    return _I64(result.literal_value)


# Loads and stores


def _loaded_type(pointer: Any, _stride: Any = None, count: Any = None) -> Block:
    return Block(pointer.dtype, count.literal_value if count else 1)


@instruction(_loaded_type)
def load(builder: Any, result: Any, pointer: Any, stride: Any = _ZERO, _count: Any = 1) -> Any:
    """Load one vector, or a constant count of them that lie `stride` floats apart."""
    places = (_at(builder, pointer, stride, k) for k in range(result.count))
    return [builder.load(_as_vector(builder, at, result.vector), align=1) for at in places]


@instruction(_loaded_type)
def spread(builder: Any, result: Any, pointer: Any, stride: Any = _ZERO, _count: Any = 1) -> Any:
    """Like `load`, but fill each vector with a single float."""
    places = (_at(builder, pointer, stride, k) for k in range(result.count))
    return [fill(builder, builder.load(at), result.lanes) for at in places]


@instruction(lambda pointer, count: Block(pointer.dtype))
def load_first(builder: Any, result: Any, pointer: Any, count: Any) -> Any:
    """Load a vector's first `count` floats, and zeros in place of the rest."""
    limit = fill(builder, builder.trunc(count, _I32), result.lanes)
    mask = builder.icmp_signed("<", limit.type(list(range(result.lanes))), limit)
    at, name = (
        _as_vector(builder, pointer, result.vector),
        f"llvm.masked.load.{_suffix(result.vector)}.p0",
    )
    return [_call(builder, name, result.vector, at, _I32(1), mask, result.vector(None))]


@instruction(lambda *_: types.none)
def store(builder: Any, _result: Any, block: Any, pointer: Any, stride: Any = _ZERO) -> None:
    """Store a block's vectors `stride` floats apart."""
    for k, vector in enumerate(block):
        at = _as_vector(builder, _at(builder, pointer, stride, k), vector.type)
        builder.store(vector, at, align=1)


@instruction(lambda value, count=None: Block(value, count.literal_value if count else 1))
def splat(builder: Any, result: Any, value: Any, _count: Any = 1) -> Any:
    """Fill one vector, or a constant count of them, with a float."""
    return [fill(builder, value, result.lanes)] * result.count


@instruction(lambda pointer, count=None: _loaded_type(pointer, None, count))
def zeros(_builder: Any, result: Any, _pointer: Any, _count: Any = 1) -> Any:
    """Return one vector of zeros of the pointer's float type, or a constant count of them."""
    return [ir.Constant(result.vector, None)] * result.count


@instruction(lambda block, weights: Block(block.real))
def weighted_sum(builder: Any, result: Any, block: Any, weights: Any) -> Any:
    """Return the sum of a block's vectors, each times its weight, fused and in order."""
    total = ir.Constant(result.vector, None)
    for k, vector in enumerate(block):
        weight = fill(builder, builder.load(builder.gep(weights, [_I64(k)])), result.lanes)
        total = emit_fma(builder, weight, vector, total)
    return [total]


def emit_fma(builder: Any, *vectors: Any) -> Any:
    """Emit the first vector times the second, plus the third, rounded once."""
    return _call(builder, f"llvm.fma.{_suffix(vectors[0].type)}", vectors[0].type, *vectors)


def emit_gap(builder: Any, kind: Block, row: Any, panel: Any, step: Any) -> Any:
    """Emit the gaps between a row and a panel at one step."""
    reading = fill(builder, builder.load(builder.gep(row, [step])), kind.lanes)
    others = builder.load(builder.gep(_as_vector(builder, panel, kind.vector), [step]))
    return _call(
        builder, f"llvm.fabs.{_suffix(kind.vector)}", kind.vector, builder.fsub(others, reading)
    )


@instruction(lambda block: Block(block.real))
def last(_builder: Any, _result: Any, block: Any) -> Any:
    """Return a block's last vector."""
    return block[-1:]


@instruction(lambda block: Block(block.real, block.count - 1))
def all_but_last(_builder: Any, _result: Any, block: Any) -> Any:
    """Return a block without its last vector."""
    return block[:-1]


@instruction(lambda vector, block: block)
def shifted(_builder: Any, _result: Any, vector: Any, block: Any) -> Any:
    """Put a vector in front of a block, and drop the block's last."""
    return [*vector, *block[:-1]]


@instruction(lambda block: block)
def transpose(builder: Any, result: Any, block: Any) -> Any:
    """Transpose a block that has as many vectors as lanes."""
    lanes, half = result.lanes, result.lanes // 2
    zips = [
        [k + side for k in range(first, first + half) for side in (0, lanes)] for first in (0, half)
    ]
    for _ in range(lanes.bit_length() - 1):
        block = [
            builder.shuffle_vector(block[k], block[k + half], ir.VectorType(_I32, lanes)(order))
            for k in range(half)
            for order in zips
        ]
    return block


# Arithmetic


def elementwise(emit: Callable[..., Any]) -> Any:
    """Turn ``emit(builder, *vectors)`` into a function of blocks."""

    def over_registers(builder: Any, result: Any, *blocks: Sequence[Any]) -> Any:
        return [
            emit(builder, *(block[k % len(block)] for block in blocks)) for k in range(result.count)
        ]

    return instruction(lambda *blocks: max(blocks, key=lambda block: block.count))(over_registers)


def _float_function(name: str) -> Any:
    return elementwise(lambda b, *v: _call(b, f"llvm.{name}.{_suffix(v[0].type)}", v[0].type, *v))


def emit_extreme(builder: Any, sign: str, first: Any, second: Any) -> Any:
    """Emit the larger (">") or smaller ("<") of two vectors, at most one of them negative."""
    if _COMPARE_BITS and _width(first.type) == 32:
        bits = integers(first.type)
        name = f"llvm.{'smax' if sign == '>' else 'smin'}.v{bits.count}i32"
        chosen = _call(builder, name, bits, *(builder.bitcast(v, bits) for v in (first, second)))
        return builder.bitcast(chosen, first.type)
    wins = builder.fcmp_ordered(sign, first, second, flags=("nnan", "nsz"))
    return builder.select(wins, first, second, flags=("nnan", "nsz"))


larger = elementwise(lambda builder, a, b: emit_extreme(builder, ">", a, b))
smaller = elementwise(lambda builder, a, b: emit_extreme(builder, "<", a, b))
fma = elementwise(emit_fma)
sqrt = _float_function("sqrt")
magnitude = _float_function("fabs")


def _define_operator(symbol: Callable[..., Any], operation: Any) -> None:
    @overload(symbol, jit_options={"forceinline": True})
    def _(a, b):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        return (lambda a, b: operation(a, b)) if isinstance(a, Block) else None


_define_operator(operator.add, elementwise(ir.IRBuilder.fadd))
_define_operator(operator.sub, elementwise(ir.IRBuilder.fsub))
_define_operator(operator.mul, elementwise(ir.IRBuilder.fmul))
_define_operator(operator.truediv, elementwise(ir.IRBuilder.fdiv))
# if_less(a, b, x, y) is x where a < b, and else y.
if_less = elementwise(lambda b, p, q, x, y: b.select(b.fcmp_ordered("<", p, q), x, y))


# Lanes picked by value


def _across_lanes(name: str) -> Any:
    def emit(builder: Any, _result: Any, block: Any) -> Any:
        kind = block[0].type
        return _call(builder, f"llvm.vector.reduce.{name}.{_suffix(kind)}", kind.element, block[0])

    return instruction(lambda block: block.real)(emit)


largest_lane, smallest_lane = _across_lanes("fmax"), _across_lanes("fmin")


def _mask_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), _I64)


def _compress(builder: Any, vector: Any, mask: Any) -> Any:
    """Move the lanes chosen by `mask` to the front; the others end up arbitrary."""
    if _AVX512:  # filling from the vector itself avoids a false dependency on Zen
        name = f"llvm.x86.avx512.mask.compress.{_suffix(vector.type)}"
        return _call(builder, name, vector.type, vector, vector, mask)
    lanes = vector.type.count
    rows = [sorted(range(lanes), key=lambda lane: ~bits >> lane & 1) for bits in range(1 << lanes)]
    name = f"lane_orders_{lanes}"
    table = builder.module.globals.get(name) or cgutils.global_constant(
        builder, name, ir.Constant.literal_array([ir.VectorType(_I32, lanes)(r) for r in rows])
    )
    order = builder.load(builder.gep(table, [_I64(0), _mask_bits(builder, mask)]))
    moved = vector  # LLVM folds this loop into one permutation
    for lane in map(_I32, range(lanes)):
        source = builder.extract_element(vector, builder.extract_element(order, lane))
        moved = builder.insert_element(moved, source, lane)
    return moved


@instruction(lambda block, low, high, pointer: types.UniTuple(types.int64, 2))
def store_within(builder: Any, _result: Any, block: Any, low: Any, high: Any, pointer: Any) -> Any:
    """Store the floats in [low, high] side by side. Returns how many lie above, and within.

    Up to a vector past the last one is overwritten.
    """
    n_above = n_within = _ZERO
    for vector in block:
        above = builder.fcmp_ordered(">", vector, high[0])
        within = builder.and_(builder.not_(above), builder.fcmp_ordered(">=", vector, low[0]))
        at = _as_vector(builder, builder.gep(pointer, [n_within]), vector.type)
        builder.store(_compress(builder, vector, within), at, align=1)
        n_above = builder.add(n_above, builder.ctpop(_mask_bits(builder, above)))
        n_within = builder.add(n_within, builder.ctpop(_mask_bits(builder, within)))
    return cgutils.pack_array(builder, [n_above, n_within])


@instruction(lambda a, b: types.boolean)
def any_exceeds(builder: Any, _result: Any, first: Any, second: Any) -> Any:
    """Say whether a vector is greater than some vector of a block, in any lane."""
    least = functools.reduce(functools.partial(emit_extreme, builder, "<"), second)
    greater = _mask_bits(builder, builder.fcmp_ordered(">", first[0], least))
    return builder.icmp_unsigned("!=", greater, _I64(0))


# Single floats that are not negative, by their bits


def _bits_of(builder: Any, value: Any) -> Any:
    return builder.bitcast(value, _I32 if value.type == ir.FloatType() else _I64)


@instruction(lambda value: value)
def next_up(builder: Any, _result: Any, value: Any) -> Any:
    """Return the next larger float."""
    bits = _bits_of(builder, value)
    return builder.bitcast(builder.add(bits, bits.type(1)), value.type)


@instruction(lambda low, high: low)
def midpoint(builder: Any, _result: Any, low: Any, high: Any) -> Any:
    """Return the float with as many others between it and `low` as `high`, rounding down."""
    total = builder.add(_bits_of(builder, low), _bits_of(builder, high))
    return builder.bitcast(builder.lshr(total, total.type(1)), low.type)


@instruction(lambda value, model: model)
def like(builder: Any, _result: Any, value: Any, model: Any) -> Any:
    """Round a float64 to the float type of `model`."""
    return builder.fptrunc(value, model.type)
