"""A Numba type for a few hundred bytes of floats that compiled code treats as one value.

LLVM keeps such a value in a few vector registers on any processor. Its loop vectoriser cannot do
that for a sum that is carried across an outer loop, as a kernel's sum over features is.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# Eight registers' worth. With fewer, each operation waits for the one before it.
_chosen = getattr(config, "CPU_FEATURES", None)
_features = get_host_cpu_features() if _chosen is None else _chosen
BYTES = 512 if "+avx512f" in _features else 256
SINGLES = BYTES // 4  # the lanes of float32, and so a multiple of those of any type

Instruction = Callable[[Any, "Lanes", Any, Any], Any]  # from a builder and two operands


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.bits, self.count = dtype, dtype.bitwidth, 8 * BYTES // dtype.bitwidth
        super().__init__(f"Lanes({self.count} x {dtype})")  # the name tells cached code apart


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


_intrinsic: Any = intrinsic  # what it returns is called without the first argument


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    return builder.bitcast(start, context.get_value_type(Lanes(kind.dtype)).as_pointer())


@_intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The lanes that start at array.flat[offset]. Bounds are not checked."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1)

    return Lanes(array.dtype)(array, types.intp), emit


@_intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)

    return (types.void(array, types.intp, lanes), emit) if lanes == Lanes(array.dtype) else None


def splat(builder: Any, scalar: Any, count: int) -> Any:
    first = ir.Constant(ir.VectorType(ir.IntType(32), count), None)
    empty = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
    one = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(one, empty, first)


def _lanewise(*functions: Any) -> Callable[[Instruction], None]:
    """Define functions of two operands, of which one may be a scalar that stands in every lane."""

    def result_type(a: Any, b: Any) -> Lanes | None:
        return a if isinstance(a, Lanes) else b if isinstance(b, Lanes) else None

    def define(instruction: Instruction) -> None:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            lanes = signature.return_type
            a, b = (
                value
                if kind == lanes
                else splat(builder, context.cast(builder, value, kind, lanes.dtype), lanes.count)
                for kind, value in zip(signature.args, arguments, strict=True)
            )
            return instruction(builder, lanes, a, b)

        for function in functions:
            type_callable(function)(lambda _: result_type)
            for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
                lower_builtin(function, *operands)(emit)

    return define


def _arithmetic(name: str) -> Instruction:
    return lambda builder, _, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _smaller(builder: Any, _: Lanes, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def smaller(a: Any, b: Any) -> Any:
    return min(a, b)


def distance(a: Any, b: Any) -> Any:
    """|a - b|."""
    return abs(a - b)


def times_two_to(a: Any, b: Any) -> Any:
    """a 2^k, where k is the integer in the low bits of b. Compiled code only."""
    raise NotImplementedError


def _distance(builder: Any, lanes: Lanes, a: Any, b: Any) -> Any:
    name = f"llvm.fabs.v{lanes.count}f{lanes.bits}"
    fabs = cgutils.get_or_insert_function(builder.module, ir.FunctionType(a.type, [a.type]), name)
    return builder.call(fabs, [builder.fsub(a, b)])


def _times_two_to(builder: Any, lanes: Lanes, a: Any, b: Any) -> Any:
    whole = ir.VectorType(ir.IntType(lanes.bits), lanes.count)
    exponent = builder.shl(
        builder.bitcast(b, whole), ir.Constant(whole, 23 if lanes.bits == 32 else 52)
    )
    return builder.bitcast(builder.add(builder.bitcast(a, whole), exponent), a.type)


_lanewise(operator.add, operator.iadd)(_arithmetic("fadd"))
_lanewise(operator.sub)(_arithmetic("fsub"))
_lanewise(operator.mul, operator.imul)(_arithmetic("fmul"))
_lanewise(operator.truediv)(_arithmetic("fdiv"))
_lanewise(smaller)(_smaller)
_lanewise(distance)(_distance)
_lanewise(times_two_to)(_times_two_to)
