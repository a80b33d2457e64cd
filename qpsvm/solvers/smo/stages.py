"""The built-in SMO, for any kernel and any number of rows: which method runs when."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.numerics import costs
from qpsvm.problems.answers import Answer, Request
from qpsvm.problems.problem import Problem
from qpsvm.problems.status import Status
from qpsvm.problems.terms import Terms
from qpsvm.solvers.blocks.second_order import descend
from qpsvm.solvers.dual import SMALL, cache_size, constant_answers
from qpsvm.solvers.smo.exact_finish import solve_whole
from qpsvm.solvers.smo.low_rank import LowRank
from qpsvm.solvers.smo.paired import Paired
from qpsvm.solvers.smo.search import Search
from qpsvm.solvers.starts import carry_over

WHOLE_LIMIT = 3000  # rows up to which a stalled problem is finished on its whole Gram matrix
RUNGS = 10.0 ** np.arange(2, 12)  # values of C x K; past the last, doubles cannot resolve a margin


def solve(problem: Problem, request: Request) -> Iterator[Answer]:
    cache_size(request)
    yield from constant_answers(problem, "smo")
    untried = problem.terms.two_sided
    for answer in _by_stages(problem, request):
        yield answer
        if untried and answer.solver_status != "running" and _spares_budget(problem.terms, answer):
            untried = False
            yield from _without_tube(problem, replace(request, start=answer))


def _spares_budget(terms: Terms, answer: Answer) -> bool:
    return answer.alpha is not None and np.abs(answer.alpha).sum() < 0.99 * (terms.budget or 0)


def _without_tube(problem: Problem, request: Request) -> Iterator[Answer]:
    """If the budget is not spent, epsilon is 0. Twins that spend it on each other lose digits."""
    for answer in _by_stages(problem.without_tube(), request):
        if not _spares_budget(problem.terms, answer):
            return
        yield answer


def _by_stages(problem: Problem, request: Request) -> Iterator[Answer]:
    dual = Paired(problem, request)
    if problem.hard_margin and problem.opposite_twins() is not None:
        yield dual.answer(0.0, "unbounded", solver="smo")
    dual, came_near = yield from _first_try(dual)
    if not came_near:
        dual = yield from _climb(dual)
        yield from _in_singles(dual)
    yield from _in_doubles(dual)
    if problem.hard_margin and not problem.kernel.is_radial:
        signs = dual.signs
        dual.c = signs / np.where(signs > 0, (signs > 0).sum(), (signs < 0).sum())
        yield dual.answer(0.0, "unbounded", solver="smo")  # let the verifier try all the rows


def prepared(problem: Problem, request: Request) -> Problem:
    """The problem as solver and verifier should both have it."""
    return problem.with_gram_kept() if _needs_every_value(problem, request) else problem


def _needs_every_value(problem: Problem, request: Request) -> bool:
    """Whether making the Gram matrix once, by symmetry, beats making its rows and checking them.

    It does if values are costly and most rows are support vectors, which a small sample shows.
    """
    gram, n = problem.gram, problem.n
    if n <= SMALL and not (problem.linear or gram.scattered):
        return True  # the solver needs them all anyway
    quick = n * n * gram.nanoseconds < min(costs.LONGEST_KEEPING, 1e9 * request.seconds_left)
    fits = 16 * n * n <= cache_size(request) * 2**20
    if not (gram.nanoseconds > costs.WORTH_KEEPING and quick and fits):
        return False
    if (dual := Paired(problem, request)).distinct <= 0.8 * n:
        return False
    if n <= SMALL:
        return True
    if dual.budget or dual.total:  # then at least this share of the rows are
        return bool((dual.budget or dual.total) * dual.scale > 0.7 * problem.upper.sum())
    rows = np.random.default_rng(0).choice(dual.distinct, min(dual.distinct, 256), replace=False)
    sample = np.append(rows, rows + dual.distinct) if dual.twins else rows
    box = np.zeros(len(sample)), dual.lower[sample], dual.upper[sample]
    K = dual.gram.single.block(sample)
    descend(K, dual.target[sample].astype(K.dtype), box, None, 0.01, 5000)
    return bool(np.count_nonzero(box[0]) > 0.9 * len(rows))


def _first_try(dual: Paired) -> Generator[Answer, None, tuple[Paired, bool]]:
    """The quick methods that usually do. Return where they ended, and whether that is near."""
    if len(dual) <= SMALL:
        yield from solve_whole(dual)
        return dual, False
    low_rank = LowRank(dual)
    search = Search(dual, dual.gram.single, low_rank.outbids)
    yield from search.run()
    worth_it = low_rank.outbids(search.active.work) or not search.came_near
    if worth_it and (answer := low_rank.solve()):
        yield answer
        request = replace(dual.request, start=answer)
        return Paired(dual.problem, request, answer.iterations or 0), True
    return dual, search.came_near


def _in_singles(dual: Paired) -> Iterator[Answer]:
    if len(dual) > SMALL and dual.gram.single is not dual.gram:
        yield from Search(dual, dual.gram.single).run()


def _in_doubles(dual: Paired) -> Iterator[Answer]:
    if len(dual) > SMALL:
        yield from Search(dual, dual.gram).run()
    fits = 16 * len(dual) ** 2 <= cache_size(dual.request) * 2**20
    if len(dual) <= SMALL or (len(dual) <= WHOLE_LIMIT and fits):
        yield from solve_whole(dual)


def _is_held_by_C(terms: Terms, c: Floats) -> bool:
    """Whether a larger C would change anything."""
    at_bound = ((c == terms.lower) | (c == terms.upper)) & (c != 0)
    return bool(
        terms.squared or at_bound.any() or np.abs(c).sum() > 0.99 * (terms.budget or np.inf)
    )


def _climb(dual: Paired) -> Generator[Answer, None, Paired]:
    """Reach a large C by way of smaller ones, and return the dual at that start.

    From zero, multipliers crawl to a large C in tiny steps, but from the rung below few have far
    to go. Each rung's answer is also a sound model, should doubles be too short for the optimum.
    """
    problem, request, steps = dual.problem, dual.request, dual.steps
    if problem.terms.homogeneous or not problem.convex:  # no C, or no one optimum to climb to
        return dual
    stiffness = problem.weights.max() * problem.gram.magnitudes[problem.rows].max() ** 2
    stiffness /= 1 if problem.terms.squared else dual.scale
    below, start = problem, request.start
    reached = (
        np.abs(start.alpha).max() / problem.weights.max()
        if start and start.alpha is not None
        else 0
    )
    rungs = [C for C in RUNGS / max(stiffness, 1e-200) if reached < C < min(problem.C / 2, 1e100)]
    for C in rungs:
        softer = problem.with_C(C)
        rough = replace(
            request, tol=1e-3, start=carry_over(start, below, softer), every_iterate=False
        )
        rung = Paired(softer, rough, steps=steps)
        answer = next(chain(_in_singles(rung), _in_doubles(rung)))
        yield replace(answer, claim=Status.inaccurate, solver_status="stalled")
        below, start, steps = softer, answer, answer.iterations or 0
        if not _is_held_by_C(softer.terms, answer.alpha * softer.terms.signs):
            break
    if not rungs:
        return dual
    return Paired(problem, replace(request, start=carry_over(start, below, problem)), steps=steps)
