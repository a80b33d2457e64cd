"""`prove`: the arguments, the precision and the time of a proof. `qpsvm.proof` does the proving."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from flint import arb, ctx

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats
from qpsvm.common.messages import argument
from qpsvm.problems.problem import Problem
from qpsvm.proof.bounds import bounds
from qpsvm.proof.kernels import TILE
from qpsvm.verifier.bounds import checked_numbers, verify

PRECISIONS = (128, 512, 4096)  # bits. A longer one is tried only if the balls come out wide.

_lock = threading.Lock()  # python-flint has one precision for the whole process


@dataclass(frozen=True)
class Proof:
    """What `prove` found: `dual <= optimum <= primal`, and whether that is `optimal` at `tol`.

    Each bound is rounded outwards from a ball of `bits` bits. A proof does not check the kernel:
    it takes the problem's `convexity` and `delta` as given.
    """

    primal: float
    dual: float
    scale: float  # what the gap is relative to, as in a certificate
    optimal: bool
    tol: float
    bits: int
    convexity: str

    @property
    def gap(self) -> float:
        """The distance between the bounds."""
        return self.primal - self.dual

    @property
    def relative_gap(self) -> float:
        """The gap over `scale`, which is what `tol` limits."""
        return self.gap and (self.gap / self.scale if self.scale < math.inf else math.inf)

    def __str__(self) -> str:
        if math.isnan(self.dual):
            return f"no bound can be proved, since the kernel's convexity is {self.convexity!r}"
        verdict = f"{'optimal' if self.optimal else 'not optimal'} at tol {self.tol:g}"
        return f"{verdict}, with {self.dual!r} <= optimum <= {self.primal!r}"


def prove(
    problem: Problem,
    alpha: Any = None,
    b: float | None = None,
    w: Any = None,
    tol: float = 1e-6,
    *,
    time_limit: float | None = 600,
    progress: Callable[[int, int], None] | None = None,
) -> Proof:
    """The two bounds of `verify`, by ball arithmetic that shares no code with it. Far slower.

    Parameters
    ----------
    alpha, b, w, tol
        As in `verify`.
    time_limit : float or None
        A proof that is expected to take more seconds is refused at once. None goes on regardless.
    progress : function, optional
        Called with the work done and the work in all. By default a terminal shows a bar.
    """
    alpha, b, w, tol = checked_numbers(problem, alpha, b, w, tol)
    if problem.kernel.name == "callable":
        raise ValueError(
            "A kernel function has no formula to prove from. "
            'Pass its Gram matrix with kernel="precomputed".'
        )
    if not problem.convex:
        return Proof(math.nan, math.nan, math.nan, False, tol, 0, problem.convexity)
    refuse_past(time_limit, seconds_to_prove(problem, alpha))
    terms = problem.terms
    # Any numbers give true bounds, so it is no matter that the fast verifier fills in the missing.
    fast = cache(lambda: verify(problem, alpha, b, w, tol))
    c = (fast().alpha if alpha is None else alpha) * terms.signs
    intercept = fast().b if b is None else b
    epsilon = terms.epsilon if terms.budget is None else fast().epsilon
    for bits in PRECISIONS:
        with _counter(progress, _steps(problem, c)) as advance, _lock, ctx.workprec(bits):
            primal, dual, violation, v_square = bounds(problem, c, intercept, epsilon, w, advance)
            upper, lower, feasible = _above(primal), -_above(-dual), violation <= tol
            if v_square < 0 and problem.convexity == "assumed":
                return Proof(math.nan, math.nan, math.nan, False, tol, bits, "refuted")
            size = max(
                abs(float(ball.mid())) for ball in (dual, primal if upper < math.inf else dual)
            )
            if dual.is_finite() and primal.rad() + dual.rad() <= size * 2.0**-70:
                break
    scale = max(abs(upper), abs(lower))
    might_be_zero = terms.homogeneous or terms.fits_a_constant
    if might_be_zero and not (feasible and upper - lower <= tol * scale) and fast().zero_optimum:
        scale, feasible = fast().scale, feasible or not terms.homogeneous
    optimal = feasible and upper - lower <= tol * scale < math.inf
    return Proof(upper, lower, scale, optimal, tol, bits, problem.convexity)


def seconds_to_prove(problem: Problem, alpha: Floats | None) -> float:
    """An estimate, from microseconds measured for each kernel value and each entry behind it."""
    X, name = problem.X, problem.kernel.name
    filled = (np.count_nonzero(X) if isinstance(X, np.ndarray) else X.nnz) / problem.n
    if problem.linear or alpha is None:
        return 1e-6 * problem.n * (20 + filled)
    shared = min(X.shape[1], TILE * filled / 2)  # the columns that two tiles have in common
    per_value = {
        "precomputed": 0.5,
        "laplacian": 2.5 + 0.35 * filled,
        "poly": 1.5 + 0.15 * problem.kernel.degree + 0.006 * shared,
    }.get(name, 2 + 0.006 * shared)
    return 1e-6 * _steps(problem, alpha) * per_value


def refuse_past(time_limit: float | None, seconds: float) -> None:
    if time_limit is not None and seconds > inputs.positive(
        time_limit, "time_limit", infinite=True
    ):
        raise ValueError(
            f"The proof would take about {_spelled(seconds)}, and the limit is "
            f"{_spelled(time_limit)}. To go on, pass " + argument("time_limit", None) + "."
        )


def _spelled(seconds: float) -> str:
    unit, size = (
        ("hours", 3600) if seconds > 7200 else ("minutes", 60) if seconds > 120 else ("s", 1)
    )
    return f"{seconds / size:,.3g} {unit}"


def _steps(problem: Problem, alpha: Floats) -> int:
    passes = 2 if problem.kernel.name == "precomputed" else 1
    return problem.n * (1 if problem.linear else passes * int(np.count_nonzero(alpha)))


def _above(ball: Any) -> float:
    """A double that is not below any number in the ball."""
    if not ball.is_finite():
        return math.inf
    top = float(ball.upper())
    return top if arb(top) >= ball.upper() else math.nextafter(top, math.inf)


@contextmanager
def _counter(
    progress: Callable[[int, int], None] | None, total: int
) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    shown = progress is None and (console.is_terminal or console.is_jupyter)
    bar = Progress(console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
    task = bar.add_task("Proving", total=total)

    def advance(count: int) -> None:
        bar.advance(task, count)
        if progress:
            progress(int(bar.tasks[0].completed), total)

    with bar if shown else nullcontext():
        yield advance
