"""Two textbook variants of SMO, to be read and compared.

`smo-platt` follows Platt (1998), Sequential Minimal Optimization. `smo-simple` is its usual
classroom form, with a random partner. They work on c = y * alpha and residual = y - Kc, so that
Platt's error E_i = f(x_i) - y_i is b - residual[i].
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices
from qpsvm.formulations.features import Features
from qpsvm.numerics.compiled import borrowing, clock, inner
from qpsvm.problems.answers import Answer, OptionError, Request, check_option_names
from qpsvm.problems.problem import Problem
from qpsvm.problems.status import Status
from qpsvm.solvers.blocks.step import take_step
from qpsvm.solvers.textbook_log import StepLog

NONE = -1  # in place of a row's number


class State(NamedTuple):
    lower: Floats
    upper: Floats
    c: Floats
    residual: Floats
    b: Floats  # of length one, so that it can be changed in place


@inner
def _is_free(s: State, i: int) -> bool:
    return s.lower[i] < s.c[i] < s.upper[i]


@inner
def _violates_kkt(s: State, i: int, tol: float) -> bool:
    error = s.b[0] - s.residual[i]
    return (error < -tol and s.c[i] < s.upper[i]) or (error > tol and s.c[i] > s.lower[i])


@inner
def _can_move(s: State, i: int, j: int, tol: float) -> bool:
    """Whether the dual has a slope that counts along this pair, and the box has room for it."""
    if s.residual[i] < s.residual[j]:
        i, j = j, i
    return s.residual[i] - s.residual[j] > tol / 10 and s.c[i] < s.upper[i] and s.c[j] > s.lower[j]


@borrowing
def _optimise_pair(s: State, i: int, j: int, K_i: Floats, K_j: Floats) -> None:
    """Take the best step in two multipliers, given their rows of the Gram matrix."""
    if s.residual[i] < s.residual[j]:
        i, j, K_i, K_j = j, i, K_j, K_i
    flat = 1e-14 * (abs(K_i[i]) + abs(K_j[j])) + 1e-100  # equal rows step to a bound
    curvature = max(K_i[i] + K_j[j] - 2 * K_i[j], flat)
    amount = take_step(s.c, s.lower, s.upper, i, j, s.residual[i] - s.residual[j], curvature)
    for k in range(len(s.c)):
        s.residual[k] -= amount * (K_i[k] - K_j[k])
    if _is_free(s, i) or _is_free(s, j):
        s.b[0] = s.residual[i if _is_free(s, i) else j]
    else:
        s.b[0] = (s.residual[i] + s.residual[j]) / 2


@inner
def _platts_partner(s: State, i: int, start: int, tol: float) -> int:
    """The free row with the longest step, else any free row, else any row."""
    n, best, longest = len(s.c), i, 0.0
    for j in range(n):
        if _is_free(s, j) and abs(s.residual[i] - s.residual[j]) > longest:
            best, longest = j, abs(s.residual[i] - s.residual[j])
    if _can_move(s, i, best, tol):
        return best
    for free in (True, False):
        for k in range(start, start + n):
            if _is_free(s, k % n) == free and _can_move(s, i, k % n, tol):
                return k % n
    return i


class Pass(NamedTuple):
    """One pass over the rows, which pairs each that violates KKT with a partner."""

    chance: Indices  # for each row, a random one
    tol: float
    platt: bool = False
    free_only: bool = False


@borrowing
def _advance(
    s: State, rule: Pass, start: int, K: Floats, slots: Indices, most: int
) -> tuple[int, int, int]:
    """Go on with a pass, for at most so many steps and while `K` has the rows that they need.

    Returns the steps taken, and the pair that comes next, if any.
    """
    steps = 0
    for i in range(start, len(s.c)):
        if _violates_kkt(s, i, rule.tol) and (_is_free(s, i) or not rule.free_only):
            j = _platts_partner(s, i, rule.chance[i], rule.tol) if rule.platt else rule.chance[i]
            if _can_move(s, i, j, rule.tol):
                if steps == most or slots[i] == NONE or slots[j] == NONE:
                    return steps, i, j
                _optimise_pair(s, i, j, K[slots[i]], K[slots[j]])
                steps += 1
    return steps, NONE, NONE


def _simple(sweep: Callable[..., int], n: int) -> Iterator[None]:
    """Pair each violating row with a random one, until nothing changes for a while."""
    quiet = 0
    while quiet < 20 + 2 * n:  # near the end, only one partner in n may be of use
        quiet = 0 if sweep() else quiet + 1
        yield


def _platt(sweep: Callable[..., int], _: int) -> Iterator[None]:
    """Pass over the free rows until they settle, then over all, until that changes nothing."""
    free_only = False
    while True:
        changed = sweep(platt=True, free_only=free_only)
        yield
        if not (free_only or changed):
            return
        free_only = changed > 0


class RowCache:
    """Rows of the Gram matrix: all of them if they fit, and else those made last."""

    def __init__(self, space: Features, size: float) -> None:
        self.gram, self.rows, n = space.problem.gram, space.rows, space.n
        if 8 * n * n <= size:
            self.K, self.slots = self.gram.block(self.rows), np.arange(n)
        else:
            self.K, self.slots = np.empty((max(2, int(size / 8 / n)), n)), np.full(n, NONE)
        self.owners, self.turn = np.full(len(self.K), NONE), 0

    def of_pair(self, i: int, j: int) -> tuple[Floats, Floats]:
        for row, other in (i, j), (j, i):
            if self.slots[row] == NONE:
                self._make(row, keep=self.slots[other])
        return self.K[self.slots[i]], self.K[self.slots[j]]

    def _make(self, row: int, keep: int) -> None:
        slot = (self.turn + (self.turn == keep)) % len(self.K)
        if self.owners[slot] != NONE:
            self.slots[self.owners[slot]] = NONE
        self.gram.fill(self.rows[[row]], self.rows, self.K, np.array([slot]))
        self.slots[row], self.owners[slot], self.turn = slot, row, (slot + 1) % len(self.K)


class Sweeper:
    """One solve: its state, and the work that compiled code hands back."""

    def __init__(self, space: Features, request: Request, settings: Mapping[str, Any]) -> None:
        y, n, rows = space.y, space.n, space.rows
        alpha, b = (np.zeros(n), 0.0) if request.start is None else space.numbers(request.start)
        c, bounds, used = alpha * y, y * space.C, np.flatnonzero(alpha)
        residual = y - space.problem.gram.sums(c[used], rows[used], rows)
        self.s = State(np.minimum(bounds, 0), np.maximum(bounds, 0), c, residual, np.array([b]))
        self.rows = RowCache(space, min(settings["cache_size"] * 2**20, request.memory_limit / 2))
        self.random, self.n = np.random.default_rng(settings["seed"]), n
        self.log = StepLog(space, self.s, settings["log"]) if settings["log"] else None
        self.request, self.limit, self.steps = request, min(settings["max_iter"], 2**62), 0

    def sweep(self, tol: float, **choices: bool) -> int:
        """Make one pass, unless a limit cuts it short, and count its steps."""
        rule = Pass(self.random.integers(self.n, size=self.n), tol, **choices)
        rows, before, i = self.rows, self.steps, NONE
        while True:
            most = 0 if self.log else int(self.limit - self.steps)
            taken, i, j = _advance(self.s, rule, i + 1, rows.K, rows.slots, most)
            self.steps += taken
            if i == NONE or self.steps == self.limit or self.request.out_of_time:
                return self.steps - before
            pair = i, j, *rows.of_pair(i, j)
            with self.log.step(*pair) if self.log else nullcontext():
                _optimise_pair(self.s, *pair)
            self.steps += 1


def _settings(options: Mapping[str, Any], n: int) -> dict[str, Any]:
    settings = {"seed": 0, "max_iter": 100_000 + 2000 * n, "cache_size": 1024, "log": False}
    check_option_names(options, [*settings, "tol"], "SMO")
    given: dict[str, Any] = {**settings, **options}
    for name in "seed", "max_iter":
        if not isinstance(given[name], Integral) or given[name] < 0:
            raise OptionError(f"{name} must be a whole number from 0 up, not {given[name]!r}.")
    if not (callable(given["log"]) or given["log"] in (True, False)):
        raise OptionError(f"log must be True, False or a function, not {given['log']!r}.")
    for name in given.keys() & {"tol", "cache_size"}:
        given[name] = inputs.positive(given[name], name, infinite=name == "cache_size")
    return given


def _solve(
    passes: Callable[..., Iterator[None]], problem: Problem, request: Request
) -> Iterator[Answer]:
    settings = _settings(request.options, len(problem.rows))
    began, space = clock(), Features(problem)
    run = Sweeper(space, request, settings)
    built, rounds, shown = clock() - began, 0, 0

    def answer(claim: Status, word: str) -> Answer:
        return replace(
            space.answer(np.abs(run.s.c), run.s.b[0]),
            iterations=run.steps,
            claim=claim,
            solver_status=word,
            settings={**settings, "log": bool(run.log), "tol": tol},
            build_seconds=built,
        )

    tighter = [1e-3] if request.factory_defaults else [10.0**-k for k in range(3, 14)]
    for tol in [settings["tol"]] if "tol" in settings else tighter:
        for _ in passes(partial(run.sweep, tol), space.n):
            rounds += 1
            if request.out_of_time:
                yield answer(Status.time_limit, "time_limit")
                return
            if max(run.steps, rounds) >= settings["max_iter"]:
                yield answer(Status.iteration_limit, "max_iter")
                return
            if request.every_iterate and run.steps > 1.25 * shown:
                shown = run.steps
                yield answer(Status.iteration_limit, "running")
        yield answer(Status.optimal, "converged")


solve_simple = partial(_solve, _simple)
solve_platt = partial(_solve, _platt)
