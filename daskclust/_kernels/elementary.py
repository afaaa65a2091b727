"""exp and log on vectors, to within a few units in the last place. LLVM would call libm once for each lane."""

import math
from typing import Any

from llvmlite import ir

from .simd import call_llvm, integers, lanewise

_LN2_HIGH, _LN2_LOW = 0.693359375, -2.121944400546905827679e-4  # Small multiples of the first are exact.


class _Format:
    """Constants of a vector's floating-point format."""

    def __init__(self, vector: Any) -> None:
        self.kind, self.bits = vector.type, integers(vector)
        self.is_single = isinstance(vector.type.element, ir.FloatType)
        self.mantissa, self.bias = (23, 127) if self.is_single else (52, 1023)

    def real(self, value: float) -> Any:
        return ir.Constant(self.kind, [float(value)] * self.kind.count)

    def whole(self, value: int) -> Any:
        return ir.Constant(self.bits, [value] * self.kind.count)

    def polynomial(self, builder: Any, x: Any, coefficients: list[float]) -> Any:
        result = self.real(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            result = call_llvm(builder, "fmuladd", result, x, self.real(coefficient))
        return result


def _exp(builder: Any, x: Any) -> Any:
    """2^n e^r, with |r| <= ln(2) / 2. Results too small for a normal number are 0."""
    f = _Format(x)
    # Adding this rounds to a whole number, and leaves the biased exponent of 2^n in the lowest bits.
    magic = f.real(1.5 * 2**f.mantissa + f.bias)
    shifted = call_llvm(builder, "fmuladd", x, f.real(1 / math.log(2)), magic)
    n, r = builder.fsub(shifted, magic), x
    for part in (_LN2_HIGH, _LN2_LOW):
        r = call_llvm(builder, "fmuladd", n, f.real(-part), r)
    power = builder.bitcast(builder.shl(builder.bitcast(shifted, f.bits), f.whole(f.mantissa)), f.kind)
    series = f.polynomial(builder, r, [1 / math.factorial(i) for i in range(8 if f.is_single else 13)])
    result = builder.fmul(series, power)
    result = builder.select(builder.fcmp_ordered("<", x, f.real((2 - f.bias) * math.log(2))), f.real(0), result)
    return builder.select(builder.fcmp_ordered(">", x, f.real(f.bias * math.log(2))), f.real(math.inf), result)


def _log(builder: Any, x: Any) -> Any:
    """n ln 2 + 2 artanh((m - 1) / (m + 1)), with m near 1. Zero counts as the smallest normal number, halved."""
    f = _Format(x)
    bits, root_half = builder.bitcast(x, f.bits), builder.bitcast(f.real(math.sqrt(0.5)), f.bits)
    exponent = builder.ashr(builder.sub(bits, root_half), f.whole(f.mantissa))
    m = builder.bitcast(builder.sub(bits, builder.shl(exponent, f.whole(f.mantissa))), f.kind)
    s = builder.fdiv(builder.fsub(m, f.real(1)), builder.fadd(m, f.real(1)))
    series = f.polynomial(builder, builder.fmul(s, s), [2 / (2 * i + 1) for i in range(5 if f.is_single else 10)])
    narrow = exponent if f.is_single else builder.trunc(exponent, ir.VectorType(ir.IntType(32), f.kind.count))
    return call_llvm(builder, "fmuladd", builder.sitofp(narrow, f.kind), f.real(math.log(2)), builder.fmul(series, s))


exp = lanewise(_exp)
log = lanewise(_log)
