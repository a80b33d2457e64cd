"""Two textbook variants of SMO, to be read and compared. Both hold the whole Gram matrix.

`smo-platt` follows Platt (1998), Sequential Minimal Optimization. `smo-simple` is its usual
classroom form, with a random partner. They work on c = y * alpha and residual = y - Kc, so that
Platt's error E_i = f(x_i) - y_i is b - residual[i].
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import NamedTuple

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.formulations.features import Features, check_size
from qpsvm.numerics.compiled import clock, compiled
from qpsvm.problems.answers import Answer, OptionError, Request, check_option_names
from qpsvm.problems.problem import Problem
from qpsvm.problems.status import Status
from qpsvm.solvers.blocks.step import take_step


class State(NamedTuple):
    K: Floats
    lower: Floats
    upper: Floats
    c: Floats
    residual: Floats
    b: Floats  # of length one, so that it can be changed in place


@compiled
def _is_free(s: State, i: int) -> bool:
    return s.lower[i] < s.c[i] < s.upper[i]


@compiled
def _violates_kkt(s: State, i: int, tol: float) -> bool:
    error = s.b[0] - s.residual[i]
    return (error < -tol and s.c[i] < s.upper[i]) or (error > tol and s.c[i] > s.lower[i])


@compiled
def _optimise_pair(s: State, i: int, j: int, tol: float) -> bool:
    """Take the best step in two multipliers, and say whether they moved."""
    if s.residual[i] < s.residual[j]:
        i, j = j, i
    slope = s.residual[i] - s.residual[j]
    if slope <= tol / 10:  # too small a step to count
        return False
    flat = 1e-14 * (abs(s.K[i, i]) + abs(s.K[j, j])) + 1e-100  # equal rows step to a bound
    curvature = max(s.K[i, i] + s.K[j, j] - 2 * s.K[i, j], flat)
    amount = take_step(s.c, s.lower, s.upper, i, j, slope, curvature)
    if amount == 0:
        return False
    for k in range(len(s.c)):
        s.residual[k] -= amount * (s.K[i, k] - s.K[j, k])
    if _is_free(s, i) or _is_free(s, j):
        s.b[0] = s.residual[i if _is_free(s, i) else j]
    else:
        s.b[0] = (s.residual[i] + s.residual[j]) / 2
    return True


@compiled
def _simple_pass(s: State, chance: Indices, tol: float) -> int:
    changed = 0
    for i in range(len(s.c)):
        if _violates_kkt(s, i, tol):
            changed += _optimise_pair(s, i, chance[i], tol)
    return changed


@compiled
def _examine(s: State, i: int, start: int, tol: float) -> bool:
    """Platt's choice of partner: the longest step, else any free row, else any row."""
    n, best, longest = len(s.c), i, 0.0
    for j in range(n):
        if _is_free(s, j) and abs(s.residual[i] - s.residual[j]) > longest:
            best, longest = j, abs(s.residual[i] - s.residual[j])
    if _optimise_pair(s, i, best, tol):
        return True
    for free in (True, False):
        for k in range(start, start + n):
            if _is_free(s, k % n) == free and _optimise_pair(s, i, k % n, tol):
                return True
    return False


@compiled
def _platt_pass(s: State, chance: Indices, tol: float, examine_all: bool) -> int:
    changed = 0
    for i in range(len(s.c)):
        if (examine_all or _is_free(s, i)) and _violates_kkt(s, i, tol):
            changed += _examine(s, i, chance[i], tol)
    return changed


def _simple(s: State, draw: Callable[[], Indices], tol: float) -> Iterator[int]:
    """Pair each violating row with a random one, until nothing changes for a while."""
    quiet = 0
    while quiet < 20 + 2 * len(s.c):  # near the end, only one partner in n may be of use
        changed = _simple_pass(s, draw(), tol)
        quiet = 0 if changed else quiet + 1
        yield changed


def _platt(s: State, draw: Callable[[], Indices], tol: float) -> Iterator[int]:
    """Pass over the free rows until they settle, then over all, until that changes nothing."""
    examine_all = True
    while True:
        changed = _platt_pass(s, draw(), tol, examine_all)
        yield changed
        if examine_all and not changed:
            return
        examine_all = not changed


def _solve(
    passes: Callable[..., Iterator[int]], problem: Problem, request: Request
) -> Iterator[Answer]:
    settings = {"seed": 0, "max_iter": 100_000 + 2000 * len(problem.rows), **request.options}
    check_option_names(settings, ("seed", "max_iter"), "SMO")
    for name, value in settings.items():
        if not isinstance(value, Integral) or value < 0:
            raise OptionError(f"{name} must be a whole number from 0 up, not {value!r}.")
    check_size(problem, request.memory_limit, copies=2, needs_gram=True)
    began, space = clock(), Features(problem)
    K, y, n = space.K, space.y, space.n
    alpha, b = (np.zeros(n), 0.0) if request.start is None else space.numbers(request.start)
    c, bounds = alpha * y, y * space.C
    s = State(K, np.minimum(bounds, 0), np.maximum(bounds, 0), c, y - K @ c, np.array([b]))
    built, steps, rounds, shown = clock() - began, 0, 0, 0
    draw = partial(np.random.default_rng(settings["seed"]).integers, n, size=n)

    def answer(claim: Status, word: str) -> Answer:
        return replace(
            space.answer(np.abs(c), s.b[0]),
            iterations=steps,
            claim=claim,
            solver_status=word,
            settings={**settings, "tol": tol},
            build_seconds=built,
        )

    for tol in [1e-3] if request.factory_defaults else [10.0**-k for k in range(3, 14)]:
        for changed in passes(s, draw, tol):
            steps, rounds = steps + changed, rounds + 1
            if request.out_of_time:
                yield answer(Status.time_limit, "time_limit")
                return
            if max(steps, rounds) >= settings["max_iter"]:
                yield answer(Status.iteration_limit, "max_iter")
                return
            if request.every_iterate and steps > 1.25 * shown:
                shown = steps
                yield answer(Status.iteration_limit, "running")
        yield answer(Status.optimal, "converged")


solve_simple = partial(_solve, _simple)
solve_platt = partial(_solve, _platt)
