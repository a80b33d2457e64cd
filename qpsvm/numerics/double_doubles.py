"""Numbers held as the sum of two doubles, a high and a low part, for compiled code.

The parts are floats or lanes. The compiler may fuse `a * b + c`, so a product whose rounding
matters is written `fma(a, b, 0.0)`. Errors are derived in docs/certificate.md.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from qpsvm.numerics.compiled import internal
from qpsvm.numerics.lanes import Lanes, smaller, splat, times_two_to
from qpsvm.numerics.summation import two_sum

FUNCTION_ERROR = 2.0**-15  # roundoffs of 1 in exp, and of the value in tanh
LN_2, LN_2_LOW = math.log(2), 2.3190468138462996e-17
# The series of (exp(r) - 1) / r, and the number of its terms that need both parts.
_EXACT = [Fraction(1, math.factorial(k)) for k in range(1, 18)]
SERIES = np.array([[float(each), float(each - Fraction(float(each)))] for each in _EXACT])
LEADING = 6

Pair = tuple[Any, Any]
_intrinsic: Any = intrinsic  # what it returns is called without the first argument


@_intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c with one rounding, on any processor."""
    result: Any = next((kind for kind in (a, b, c) if isinstance(kind, Lanes)), types.float64)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [
            value if kind == result else splat(builder, value, result.count)
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        shape = f"v{result.count}f64" if isinstance(result, Lanes) else "f64"
        kind = ir.FunctionType(operands[0].type, [operands[0].type] * 3)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fma.{shape}")
        return builder.call(function, operands)

    return result(*(kind if kind == result else types.float64 for kind in (a, b, c))), emit


@internal
def times(high: Any, low: Any, factor: Any) -> Pair:
    product = fma(high, factor, 0.0)
    return product, fma(low, factor, fma(high, factor, 0 - product))


@internal
def plus(a: Pair, b: Pair) -> Pair:
    total, lost = two_sum(a[0], b[0])
    return total, a[1] + (lost + b[1])


@internal
def add_small(high: Any, low: Any, a: Any, b: Any) -> Pair:
    """Add a b, if that changes `high` by at most a factor of 2. The change is then exact."""
    total = fma(a, b, high)
    return total, low + fma(a, b, high - total)


@internal
def _exp_parts(t: Pair) -> tuple[Any, Pair]:
    """A power of two and p, such that exp(-t) = power (1 + p). NaN counts as a large t."""
    high, low = two_sum(t[0], t[1])
    high, low = smaller(high, 200.0), _clipped(low)
    rounder = 1.5 * 2**52
    k = rounder - high * (1 / LN_2)
    rest, rest_low = fma(rounder - k, LN_2, 0 - high), (rounder - k) * LN_2_LOW - low
    series, lost = rest * SERIES[-1, 0] + SERIES[-2, 0], rest * 0
    for term in range(len(SERIES) - 3, LEADING - 1, -1):
        series = fma(series, rest, SERIES[term, 0])
    for term in range(LEADING - 1, -1, -1):
        series, lost = add_small(SERIES[term, 0], lost * rest + SERIES[term, 1], series, rest)
    p, p_low = times(series, lost, rest)
    return times_two_to(rest * 0 + 1, k), (p, p_low + rest_low * (p + 1))


@internal
def exp_minus(t: Pair) -> Pair:
    """exp(-t), on lanes."""
    power, p = _exp_parts(t)
    high, low = add_small(1.0, p[1], p[0], 1.0)
    return high * power, low * power


@internal
def tanh(x: Pair) -> Pair:
    """On lanes, by way of exp(2x) - 1, which does not cancel near 0."""
    high, low = two_sum(x[0], x[1])
    power, p = _exp_parts((-2 * smaller(high, 40.0), -2 * _clipped(low)))
    above, above_low = plus(two_sum(power, -1.0), (power * p[0], power * p[1]))
    below, below_low = plus((above, above_low), (2.0, 0.0))
    quotient = above / below
    left = fma(0 - quotient, below, above) + above_low - quotient * below_low
    return quotient, left / below


@internal
def _clipped(low: Any) -> Any:
    """The low part of a number up to 200 as it is, and that of a larger one made harmless."""
    return 0 - smaller(0 - smaller(low, 2.0**-44), 2.0**-44)
