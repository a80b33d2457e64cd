"""Asking the processor for memory ahead of its use, where it could not guess the order."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to load array.flat[offset]. It is only a hint, so the offset may lie past the end."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        reading, into_every_cache, as_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(hint, [address, reading, into_every_cache, as_data])

    return types.void(array, types.intp), emit


prefetch: Any = _prefetch  # callers leave out the first argument
