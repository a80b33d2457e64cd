"""exp and tanh on lanes, with known errors. u is one roundoff, and t = k ln 2 - r for a whole k."""

import math
from typing import Any

import numpy as np
from numba.extending import overload

from qpsvm.numerics.compiled import internal
from qpsvm.numerics.lanes import distance, smaller, times_two_to

EXP_ERROR = 4  # roundoffs of 1: the series is cut within 1.5, and r and Horner's rule cost under 2
TANH_ERROR = 16  # roundoffs of the value: exp(x) - 1 is within 10, and the quotient adds under 4

# The polynomial nearest to 2^-r on [-1/2, 1/2] that is 1 at 0. It is within 2 roundoffs of float32.
_HALVING = np.array([-1.326473e-3, 9.671513e-3, -5.550734e-2, 0.24022242, -0.693147, 1], np.float32)
HALVING_ERROR = 8  # roundoffs of the value, with those of Horner's rule
HALVINGS = 60  # smaller values are raised to 2^-60, since subnormal numbers are slow
SINGLE_ROUNDER = 1.5 * 2**23


def _exp_parts(t: Any, more_terms: int) -> Any:
    """k and p such that exp(-t) = 2^k (1 + p), with k in the low bits. Compiled code only."""
    raise NotImplementedError


@overload(_exp_parts, jit_options={"forceinline": True}, prefer_literal=True)
def _exp_parts_for(t: Any, more_terms: Any) -> Any:
    # The cut-off keeps products clear of subnormal numbers, which are slow.
    bits, degree, cutoff = (23, 6, 40.0) if t.bits == 32 else (52, 12, 200.0)
    degree += more_terms.literal_value
    taylor = np.array([1 / math.factorial(k) for k in range(degree, 0, -1)])
    rounder, ln_2 = 1.5 * 2**bits, math.log(2)

    def implementation(t: Any, more_terms: Any) -> Any:
        capped = smaller(t, cutoff)
        k = rounder - capped * (1 / ln_2)
        rest = (rounder - k) * ln_2 - capped
        series = rest * taylor[0] + taylor[1]
        for term in range(2, degree):
            series = series * rest + taylor[term]
        return k, series * rest

    return implementation


@internal
def exp_minus(t: Any) -> Any:
    """exp(-t) for t >= 0."""
    k, p = _exp_parts(t, 0)
    return times_two_to(p + 1, k)


def decay(distances: Any, gamma: float) -> Any:
    """exp(-gamma distances). Float32 data is scaled so that gamma is ln 2. Compiled code only."""
    raise NotImplementedError


@overload(decay, jit_options={"forceinline": True})
def _decay_for(distances: Any, gamma: Any) -> Any:
    def in_doubles(distances: Any, gamma: Any) -> Any:
        return exp_minus(distance(0, distances * gamma))  # cancellation can leave it below zero

    def in_singles(distances: Any, gamma: Any) -> Any:
        capped = smaller(distances, HALVINGS)
        k = SINGLE_ROUNDER - capped
        rest = capped + (k - SINGLE_ROUNDER)
        series = rest * _HALVING[0] + _HALVING[1]
        for term in range(2, len(_HALVING)):
            series = series * rest + _HALVING[term]
        return times_two_to(series, k)

    return in_singles if distances.bits == 32 else in_doubles


@internal
def tanh(x: Any) -> Any:
    """By way of exp(2x) - 1, which does not cancel near 0 as 1 - 2 / (1 + exp(2x)) would."""
    k, p = _exp_parts(-2 * smaller(x, 20.0), 1)
    power = times_two_to(p * 0 + 1, k)
    less_one = power * p + (power - 1)
    return less_one / (less_one + 2)
