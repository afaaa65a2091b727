"""x86's integer dot products. Their operands and sums travel in the bits of float vectors."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from .simd import TILE_BYTES, cpu_flags, integers, join, lanewise, pointer, shuffle

HAS_SHORT_DOT = "+avx2" in cpu_flags()
HAS_BYTE_DOT = {"+avx512f", "+avx512vnni"} <= set(cpu_flags())
_I16, _I32 = ir.IntType(16), ir.IntType(32)


def _by_registers(builder: Any, name: str, size: int, element: Any, *vectors: Any) -> Any:
    """Emit an instruction for each `size` bytes of the vectors, taken as `element`. Its results are int32."""
    count, register = 8 * size // element.width, ir.VectorType(_I32, size // 4)
    kind = ir.FunctionType(register, [ir.VectorType(element, count)] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.{name}")
    whole = [builder.bitcast(vector, ir.VectorType(element, 8 * TILE_BYTES // element.width)) for vector in vectors]
    spans = [list(range(first, first + count)) for first in range(0, whole[0].type.count, count)]
    return join(builder, [builder.call(function, [shuffle(builder, x, x, span) for x in whole]) for span in spans])


@lanewise
def byte_dot(builder: Any, partial: Any, unsigned: Any, signed: Any) -> Any:
    """Add four products of bytes to each int32."""
    sums = _by_registers(builder, "avx512.vpdpbusd.512", 64, _I32, partial, unsigned, signed)
    return builder.bitcast(sums, partial.type)


@lanewise
def short_dot(builder: Any, partial: Any, a: Any, b: Any) -> Any:
    """Add two products of int16 to each int32."""
    if not HAS_SHORT_DOT:
        return partial  # It is compiled, but never run.
    instruction = ("avx512.pmaddw.d.512", 64) if "+avx512bw" in cpu_flags() else ("avx2.pmadd.wd", 32)
    products = _by_registers(builder, *instruction, _I16, a, b)
    return builder.bitcast(builder.add(builder.bitcast(partial, products.type), products), partial.type)


def _like(vector: Any, value: float) -> Any:
    return ir.Constant(vector.type, [value] * vector.type.count)


@lanewise
def from_sums(builder: Any, sums: Any) -> Any:
    """Return, as a float, the int32 in each lane. A lane of float64 holds two, which are added."""
    bits = builder.bitcast(sums, integers(sums))
    if bits.type.element.width == 64:
        both = builder.add(bits, builder.lshr(bits, _like(bits, 32)))
        bits = builder.trunc(both, ir.VectorType(_I32, bits.type.count))
    return builder.sitofp(bits, sums.type)


@lanewise
def shift_in(builder: Any, word: Any, value: Any) -> Any:
    """Round a value, and shift it into the low 16 bits of a word."""
    # After this addition, the low bits of the mantissa hold the nearest integer.
    whole = builder.fadd(value, _like(value, 1.5 * 2.0 ** (23 if integers(word).element.width == 32 else 52)))
    old, new = (builder.bitcast(vector, integers(word)) for vector in (word, whole))
    joined = builder.or_(builder.shl(old, _like(old, 16)), builder.and_(new, _like(new, 0xFFFF)))
    return builder.bitcast(joined, word.type)


@intrinsic
def store_bytes(typing: Any, array: Any, position: Any, vector: Any) -> Any:
    """Store whole numbers as int8."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        small = builder.trunc(builder.fptosi(args[2], integers(args[2])), ir.VectorType(ir.IntType(8), vector.count))
        builder.store(small, pointer(context, builder, array, args[0], args[1], small.type), align=1)

    return types.void(array, types.intp, vector), lower
