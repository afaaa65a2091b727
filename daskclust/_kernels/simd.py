"""Explicit vectors for Numba, on LLVM's portable vector types.

A *lane vector* holds one value for each row of a tile and spans several registers; LLVM splits it.
An *octet* holds eight consecutive features of one row, in float64.
Loads and stores take a C-ordered array and a flat position, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

OCTET = 8
_I32 = ir.IntType(32)


def cpu_flags() -> list[str]:
    features = config.CPU_FEATURES
    return str(binding.get_host_cpu_features().flatten() if features is None else features).split(",")


def _tile_bytes(flags: list[str]) -> int:
    """Size a lane vector so that six of them, and one of input, fit in the target's registers."""
    if "+avx512f" in flags:
        return 4 * 64
    if "+avx" in flags:
        return 2 * 32
    has_32_registers = binding.get_process_triple().startswith(("aarch64", "arm64"))
    return 4 * 16 if has_32_registers else 2 * 16


TILE_BYTES = _tile_bytes(cpu_flags())


class Vector(types.Type):
    """The Numba type of `count` floats."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(ir.FloatType() if self.dtype.bitwidth == 32 else ir.DoubleType(), self.count)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.llvm)


def _lanes_of(array: Any) -> Vector:
    return Vector(array.dtype, TILE_BYTES * 8 // array.dtype.bitwidth)


def _strip_of(array: Any) -> Vector:
    """The rows of a tile that are transposed together. More would evict each other when they lie 2^n bytes apart."""
    return Vector(array.dtype, min(_lanes_of(array).count, 512 // array.dtype.bitwidth))


def _vector_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_I32, len(order)), order))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, target: Vector) -> Any:
    """Return a vector as it is, and a scalar in every lane."""
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, target.dtype)
    first = builder.insert_element(ir.Constant(target.llvm, ir.Undefined), scalar, _I32(0))
    return shuffle(builder, first, first, [0] * target.count)


def pointer(context: Any, builder: Any, kind: Any, array: Any, position: Any, target: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [position]), target.as_pointer())


def call_llvm(builder: Any, name: str, *operands: Any) -> Any:
    """Emit a call of an LLVM intrinsic whose operands and result are all of one vector type."""
    kind = operands[0].type
    suffix = f"v{kind.count}{kind.element.intrinsic_name}"
    signature = ir.FunctionType(kind, [kind] * len(operands))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), operands)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = signature.return_type
        return emit(builder, *(_broadcast(context, builder, *pair, target) for pair in zip(args, signature.args)))

    return lower


def lanewise(emit: Callable[..., Any]) -> Any:
    """Make a Numba function from `emit(builder, *vectors)`. Scalar operands are broadcast to the lanes."""

    def function(*operands: Any) -> Any:
        raise NotImplementedError("vector operations exist only in compiled code")

    _register(function, emit)
    return function


def _register(function: Any, emit: Callable[..., Any]) -> None:
    arity = emit.__code__.co_argcount - 1
    typers = {
        1: lambda a: _vector_among(a),
        2: lambda a, b: _vector_among(a, b),
        3: lambda a, b, c: _vector_among(a, b, c),
        4: lambda a, b, c, d: _vector_among(a, b, c, d),
    }
    type_callable(function)(lambda context: typers[arity])
    for first in range(arity):  # The position of the first vector among the operands.
        pattern = [types.Number] * first + [Vector] + [types.Any] * (arity - first - 1)
        lower_builtin(function, *pattern)(_lowering(emit))


for _operators, _emit in (
    ((operator.add, operator.iadd), lambda builder, a, b: builder.fadd(a, b)),
    ((operator.sub, operator.isub), lambda builder, a, b: builder.fsub(a, b)),
    ((operator.mul, operator.imul), lambda builder, a, b: builder.fmul(a, b)),
    ((operator.truediv, operator.itruediv), lambda builder, a, b: builder.fdiv(a, b)),
):
    for _operator in _operators:
        _register(_operator, _emit)


def _if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


if_less = lanewise(_if_less)
minimum = lanewise(lambda builder, a, b: _if_less(builder, a, b, a, b))
maximum = lanewise(lambda builder, a, b: _if_less(builder, b, a, a, b))
fma = lanewise(lambda builder, a, b, c: call_llvm(builder, "fmuladd", a, b, c))
absolute = lanewise(lambda builder, a: call_llvm(builder, "fabs", a))
rint = lanewise(lambda builder, a: call_llvm(builder, "rint", a))
sqrt = lanewise(lambda builder, a: call_llvm(builder, "sqrt", a))


def integers(vector: Any) -> Any:
    return ir.VectorType(ir.IntType(32 if isinstance(vector.type.element, ir.FloatType) else 64), vector.type.count)


def join(builder: Any, vectors: list[Any]) -> Any:
    while len(vectors) > 1:
        order = list(range(2 * vectors[0].type.count))
        vectors = [shuffle(builder, a, b, order) for a, b in zip(vectors[::2], vectors[1::2])]
    return vectors[0]


@intrinsic
def not_above(typing: Any, vector: Any, limit: Any) -> Any:
    """A bit for each lane that is not above `limit`, which includes NaN."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.fcmp_unordered("<=", args[0], _broadcast(context, builder, args[1], limit, vector))
        bits = builder.bitcast(bits, ir.IntType(vector.count))
        return bits if vector.count == 64 else builder.zext(bits, ir.IntType(64))

    return types.uint64(vector, limit), lower


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.intp(types.uint64), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.true_bit)


def _reduction(emit: Callable[..., Any]) -> Any:
    """Make a function that folds a vector's lanes into one value, by halves."""

    @intrinsic
    def fold(typing: Any, vector: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value, count = args[0], vector.count
            while count > 1:
                count //= 2
                low, high = (shuffle(builder, value, value, list(range(i, i + count))) for i in (0, count))
                value = emit(builder, low, high)
            return builder.extract_element(value, _I32(0))

        return vector.dtype(vector), lower

    return fold


total = _reduction(lambda builder, a, b: builder.fadd(a, b))
smallest = _reduction(lambda builder, a, b: _if_less(builder, a, b, a, b))
largest = _reduction(lambda builder, a, b: _if_less(builder, b, a, a, b))


@intrinsic
def width(typing: Any, array: Any) -> Any:
    """The number of rows in a tile of this array's type, as a compile-time constant."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, _lanes_of(array).count)


@intrinsic
def strip(typing: Any, array: Any) -> Any:
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, _strip_of(array).count)


@intrinsic
def full(typing: Any, array: Any, value: Any) -> Any:
    """A lane vector of the array's type, with `value` in every lane."""
    return _lanes_of(array)(array, value), _lowering_of_last()


@intrinsic
def full_octet(typing: Any, value: Any) -> Any:
    return Vector(types.float64, OCTET)(value), _lowering_of_last()


def _lowering_of_last() -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[-1], signature.args[-1], signature.return_type)

    return lower


@intrinsic
def load(typing: Any, array: Any, position: Any) -> Any:
    kind = _lanes_of(array)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(pointer(context, builder, array, args[0], args[1], kind.llvm), align=1)

    return kind(array, types.intp), lower


@intrinsic
def load_octet(typing: Any, array: Any, position: Any) -> Any:
    """Eight consecutive values, widened to float64."""
    stored, wide = Vector(array.dtype, OCTET), Vector(types.float64, OCTET)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(pointer(context, builder, array, args[0], args[1], stored.llvm), align=1)
        return value if stored == wide else builder.fpext(value, wide.llvm)

    return wide(array, types.intp), lower


@intrinsic
def store(typing: Any, array: Any, position: Any, vector: Any) -> Any:
    if array.dtype != vector.dtype:
        return None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], pointer(context, builder, array, args[0], args[1], vector.llvm), align=1)

    return types.void(array, types.intp, vector), lower


@intrinsic
def item(typing: Any, array: Any, position: Any) -> Any:
    """One value by flat position, without the test for a negative index that `array[i]` makes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(pointer(context, builder, array, args[0], args[1], context.get_data_type(array.dtype)))

    return array.dtype(array, types.intp), lower


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Ask for a cache line. A position outside the array is harmless."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = pointer(context, builder, array, args[0], args[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(2), _I32(1)])  # For reading, into L2, data.

    return types.void(array, types.intp), lower


def transpose_quads(builder: Any, a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    """Emit a 4 x 4 transposition within every group of four lanes."""
    count = a.type.count

    def mix(low: Any, high: Any, *pattern: int) -> Any:
        """0 to 3 pick from `low`, and 4 to 7 from `high`."""
        return shuffle(builder, low, high, [g + p % 4 + p // 4 * count for g in range(0, count, 4) for p in pattern])

    halves = [(mix(a, b, *pattern), mix(c, d, *pattern)) for pattern in ((0, 4, 1, 5), (2, 6, 3, 7))]
    return [mix(*half, *pattern) for half in halves for pattern in ((0, 1, 4, 5), (2, 3, 6, 7))]


@intrinsic
def load_columns(typing: Any, array: Any, position: Any, stride: Any) -> Any:
    """Transpose four consecutive features of a strip of rows, `stride` apart, into four vectors."""
    kind = _strip_of(array)
    count = kind.count

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def quad(row: int) -> Any:
            at = builder.add(args[1], builder.mul(args[2], args[2].type(row)))
            return builder.load(pointer(context, builder, array, args[0], at, Vector(array.dtype, 4).llvm), align=1)

        columns = transpose_quads(
            builder, *(join(builder, [quad(row) for row in range(i, count, 4)]) for i in range(4))
        )
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(kind, 4)(array, types.intp, types.intp), lower
