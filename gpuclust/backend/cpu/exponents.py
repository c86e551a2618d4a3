"""Vector instructions for floats of unbounded range: a mantissa from 1 to 2, and an exponent.

An exponent is an integer, carried in the bits of a block of floats.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from ...compiling import inlined
from ..protocol import GAK_TERMS
from .simd import elementwise, emit_fma, fill, instruction, integers


def _layout(bits: Any) -> tuple[int, int]:
    """Return the bits in a mantissa, and the exponent's bias."""
    return (23, 127) if bits.element.width == 32 else (52, 1023)


def _on_bits(emit: Callable[..., Any]) -> Any:
    def cast(builder: Any, *vectors: Any) -> Any:
        bits = (builder.bitcast(vector, integers(vector.type)) for vector in vectors)
        return builder.bitcast(emit(builder, *bits), vectors[0].type)

    return elementwise(cast)


plus, minus = _on_bits(ir.IRBuilder.add), _on_bits(ir.IRBuilder.sub)
highest = _on_bits(lambda builder, a, b: builder.select(builder.icmp_signed(">", a, b), a, b))


@_on_bits
def scaled(builder: Any, value: Any, exponent: Any) -> Any:
    """Multiply by a power of two. The result must be a normal float."""
    return builder.add(value, builder.shl(exponent, value.type(_layout(value.type)[0])))


@_on_bits
def exponent_of(builder: Any, value: Any) -> Any:
    """Return the exponent of a positive float."""
    width, bias = map(value.type, _layout(value.type))
    return builder.sub(builder.lshr(value, width), bias)


@_on_bits
def mantissa_of(builder: Any, value: Any) -> Any:
    """Return the mantissa of a positive float."""
    width, bias = _layout(value.type)
    fraction = builder.and_(value, value.type((1 << width) - 1))
    return builder.or_(fraction, value.type(bias << width))


@instruction(lambda value, model: model)
def as_exponent(builder: Any, result: Any, value: Any, _model: Any) -> Any:
    """Fill a block like `model` with one exponent."""
    bits = fill(builder, builder.trunc(value, integers(result.vector).element), result.lanes)
    return [builder.bitcast(bits, result.vector)] * result.count


@instruction(lambda block, series: block)
def power_of_two(builder: Any, result: Any, block: Any, series: Any) -> Any:
    """Evaluate the polynomial `series`, highest term first, by Horner's rule."""
    places = range(GAK_TERMS[result.real.bitwidth // 8])
    terms = (builder.load(builder.gep(series, [ir.IntType(64)(k)])) for k in places)
    first, *others = (fill(builder, term, result.lanes) for term in terms)
    totals = [first] * result.count
    for term in others:
        totals = [emit_fma(builder, total, x, term) for total, x in zip(totals, block)]
    return totals


@elementwise
def whole_number(builder: Any, exponent: Any) -> Any:
    """Turn an exponent into a float."""
    return builder.sitofp(builder.bitcast(exponent, integers(exponent.type)), exponent.type)


@elementwise
def _without_fraction(_builder: Any, model: Any) -> Any:
    """Return a float so large that its last bit counts ones."""
    return model.type(1.5 * 2.0 ** _layout(integers(model.type))[0])


@inlined
def rounded(values: Any) -> tuple[Any, Any]:
    """Return the nearest whole numbers to values within 2 ** 22: as floats, and as exponents."""
    large = _without_fraction(values)
    return values + large - large, minus(values + large, large)
