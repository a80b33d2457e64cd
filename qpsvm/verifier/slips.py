"""The usual slips in an answer, and how to undo each.

A suspect looks for signs of its slip in the scores that the verifier already has. Only if it finds
some does it yield the numbers with the slip undone, which cost another certificate.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.common.caching import cached_property
from qpsvm.kernels.row_sums import Bounded
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.feasibility import infeasibility
from qpsvm.problems.problem import Problem
from qpsvm.problems.sums import kernel_sums
from qpsvm.problems.terms import Terms
from qpsvm.verifier.bounds import verify
from qpsvm.verifier.certificate import Certificate, Slip
from qpsvm.verifier.offsets import best_offsets
from qpsvm.verifier.single_changes import single_changes

NOTICEABLE = 0.01  # a relative difference that no solver's tolerance explains
CLEARER = 4  # the factor by which a misfit must fall, for a certificate to be worth its cost


@dataclass(frozen=True, eq=False)
class Attempt:
    """Somebody's numbers for a problem."""

    problem: Problem
    alpha: Floats | None
    b: float | None
    w: Floats | None
    tol: float
    afresh: bool = False  # whether their b and w have been set aside

    @cached_property
    def found(self) -> Certificate:
        return verify(self.problem, self.alpha, self.b, self.w, self.tol)

    @cached_property
    def c(self) -> Floats:
        return (self.found.alpha if self.alpha is None else self.alpha) * self.found.y

    @cached_property
    def scores(self) -> Floats:
        """f(x_i). Under a kernel that had to be checked, the bounds use a repaired alpha's."""
        problem, found = self.problem, self.found
        if problem.convexity == "known" or found.verified:
            return found.scores
        change = self.c - found.alpha * found.y
        return found.scores + kernel_sums(problem, change, gram=problem.given_gram).values

    @cached_property
    def sums(self) -> Floats:
        """The scores without b."""
        return self.scores - self.found.b

    @cached_property
    def odd_row(self) -> tuple[int, float] | None:
        """The row whose c is out of line with the others, if there is one, and its right c."""
        problem, terms, c = self.problem, self.problem.terms, self.c
        if self.alpha is None or self.found.verified:
            return None
        if terms.free_intercept and self.found.dual_feasibility < self.tol / 100:
            return None  # one wrong multiplier would have spoiled the sum
        sums = self.sums if self.w is None else problem.centred.X @ (c @ problem.centred.X)
        least, best = self.misfit(terms, c, sums) / CLEARER, None
        for row, mended, moved in single_changes(problem, c, sums):
            if (misfit := self.misfit(terms, mended, moved)) < least:
                least, best = misfit, (row, float(mended[row]))
        return best

    def misfit(self, terms: Terms, c: Floats, sums: Floats, b: float | None = None) -> float:
        """Roughly how far such numbers are from the KKT conditions, with no kernel values made."""
        f, epsilon = _with_offsets(terms, c, sums, b)
        scale = self.found.scale if 0 < self.found.scale < math.inf else np.abs(self.c).sum()
        broken = terms.excesses(f, 0).max(initial=0) if terms.hard else 0.0
        unspent = 0.0 if terms.budget is None else abs(epsilon * (terms.budget - np.abs(c).sum()))
        gap = terms.row_gaps(c, f, epsilon).sum() + unspent
        return gap / scale + infeasibility(terms, c) + broken

    def fits_better(self, terms: Terms, c: Floats, sums: Floats) -> bool:
        by = CLEARER**3 if terms.squared else CLEARER  # its gap is the square of its errors
        return by * self.misfit(terms, c, sums) < self.misfit(self.problem.terms, self.c, self.sums)


Suspicions = Iterator[tuple[Slip, Attempt]]
Suspect = Callable[[Attempt], Suspicions]


def _with_offsets(
    terms: Terms, c: Floats, sums: Floats, b: float | None = None
) -> tuple[Floats, float]:
    """f(x_i) and epsilon. Without a b, it takes the one that goes with c."""
    if b is None and not terms.free_intercept:
        b = terms.looseness * c.sum()
    b, epsilon = best_offsets(terms, Bounded(sums, np.zeros(len(c))), b, c)
    return sums + b, epsilon


def signs_of_alpha(given: Attempt) -> Suspicions:
    if given.alpha is None:
        return
    terms, alpha = given.problem.terms, given.alpha
    if terms.two_sided:
        # At the optimum, target'alpha is at least |w|^2.
        if alpha @ (terms.target - terms.free_intercept * terms.target.mean()) < 0:
            text = "alpha has the opposite sign. It should be positive where a target is above f."
            yield Slip("sign of alpha", text), replace(given, alpha=-alpha)
    elif alpha.min() < -NOTICEABLE * np.abs(alpha).max():
        times_y = "The multipliers are alpha times y, or -y. alpha itself is never negative."
        negated = "alpha has the opposite sign. It is never negative."
        for name, text, signs in (
            ("sign of alpha", negated, -1),
            ("alpha times y", times_y, terms.signs),
            ("alpha times y", times_y, -terms.signs),
        ):
            if (signs * alpha).min() >= -NOTICEABLE * np.abs(alpha).max():
                yield Slip(name, text), replace(given, alpha=signs * alpha)
                return


def another_scale(given: Attempt) -> Suspicions:
    """Books and libraries scale the nu problems in several ways, which moves no boundary."""
    terms, factor = given.problem.terms, _share_spent(given)
    scaled = terms.homogeneous and 0 < factor < math.inf and abs(factor - 1) > NOTICEABLE
    if scaled and given.fits_better(terms, given.c / factor, given.sums / factor):
        numbers: dict[str, Any] = {"alpha": given.alpha, "b": given.b, "w": given.w}
        numbers = {name: part / factor for name, part in numbers.items() if part is not None}
        text = (
            f"The numbers are {factor:.4g} times those of this problem, in which alpha sums to "
            f"{terms.total or terms.budget:.6g}."
        )
        yield Slip("another scale", text), replace(given, **numbers)


def _share_spent(given: Attempt) -> float:
    """The multipliers' sum, over what nu asks for."""
    terms = given.problem.terms
    return float(np.abs(given.c).sum() / (terms.total or terms.budget or math.nan))


def another_nu(given: Attempt) -> Suspicions:
    problem, factor = given.problem, _share_spent(given)
    unspent = problem.terms.two_sided and factor < 1 and given.found.epsilon == 0
    if abs(factor - 1) > NOTICEABLE and not unspent:  # a tube of width 0 leaves some budget over
        nu = problem.parameters.nu
        yield from _posed_with(given, "nu", nu, min(nu * factor, 1.0))


def another_C(given: Attempt) -> Suspicions:
    problem = given.problem
    if given.alpha is None or "C" not in FAMILIES[problem.family].parameters:
        return
    terms = problem.terms
    reach = (terms.on_sides(given.c) / terms.sides.prices).max()
    if not terms.squared and abs(reach - 1) <= NOTICEABLE:
        return  # the largest multipliers are at this C's bound
    unit = problem.with_C(1).terms
    each, prices = unit.on_sides(given.c), unit.sides.prices
    C = float((each / prices).max())
    slacks = unit.excesses(*_with_offsets(terms, given.c, given.sums)).clip(0)
    capped = each >= (1 - NOTICEABLE) * C * prices
    if unit.squared:  # alpha is 2 C_i times the slack
        C, capped = float(each.sum() / (2 * prices @ slacks)), each > 0
    # Any loose answer has a smaller gap at a smaller C, so some row must really pay a loss.
    pays = slacks[capped].max(initial=0) > 5 * NOTICEABLE * unit.spread
    if abs(C / problem.C - 1) > NOTICEABLE and (pays or problem.C < C):
        yield from _posed_with(given, "C", problem.C, C)


def _posed_with(given: Attempt, name: str, asked: float, used: float) -> Suspicions:
    other = None
    with suppress(ValueError):  # there may be no such problem
        other = given.problem.with_parameters(**{name: used})
    if other and given.fits_better(other.terms, given.c, given.sums):
        text = f"This is an answer for {name}={used:.4g}, but the problem has {name}={asked:g}."
        yield Slip(f"another {name}", text), replace(given, problem=other)


def one_multiplier(given: Attempt) -> Suspicions:
    if given.alpha is None or given.odd_row is None:
        return
    (row, value), alpha, size = given.odd_row, given.alpha.copy(), np.abs(given.alpha).max()
    alpha[row] = value * given.problem.terms.signs[row] + 0.0
    change, undone = abs(alpha[row] - given.alpha[row]), replace(given, alpha=alpha)
    if change <= NOTICEABLE * size:
        return
    may_be_rounding = change <= _rounding_in_sum(given.alpha)
    if may_be_rounding and not (change > size / 10 and undone.found.verified):
        return
    shown = alpha[row] if abs(alpha[row]) > 1e-6 * size else 0.0
    text = f"alpha is {given.alpha[row]:.6g}, where the other rows call for {shown:.4g}."
    slip = Slip("one multiplier", text, row)
    yield slip, undone
    if not undone.found.verified and (given.b is not None or given.w is not None):
        yield slip, replace(undone, b=None, w=None, afresh=True)  # they may follow from the slip


def _rounding_in_sum(alpha: Floats) -> float:
    """How much of an error in their sum is explained by multipliers written to a few decimals."""
    decimals = next((k for k in range(8) if np.array_equal(alpha.round(k), alpha)), math.inf)
    return math.sqrt(np.count_nonzero(alpha)) * 0.1**decimals


def sign_of_b(given: Attempt) -> Suspicions:
    terms, b, c, sums = given.problem.terms, given.b, given.c, given.sums
    if b and CLEARER * given.misfit(terms, c, sums, -b) < given.misfit(terms, c, sums, b):
        text = "b has the opposite sign. Here f(x) = w.x + b, and LIBSVM's rho is -b."
        yield Slip("sign of b", text), replace(given, b=-b)


def classes_swapped(given: Attempt) -> Suspicions:
    if given.w is None or given.problem.classes is None:
        return
    sums = given.sums - given.problem.terms.free_intercept * given.sums.mean()
    if given.c @ sums < 0 or (given.alpha is None and given.problem.y @ sums < 0):
        text = "w and b have the opposite signs. The larger label is the class +1."
        yield Slip("classes swapped", text), replace(given, b=given.b and -given.b, w=-given.w)


SUSPECTS = (
    signs_of_alpha,
    classes_swapped,
    another_scale,
    another_nu,
    one_multiplier,  # before C, since it gives rows a loss that a smaller C would forgive
    another_C,
    sign_of_b,
)
