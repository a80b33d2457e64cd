"""Running one backend under the verifier."""

import math
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from qpsvm.backends.registry import Solver, check_pairing, find_backend
from qpsvm.common import inputs
from qpsvm.numerics.compiled import clock
from qpsvm.numerics.threads import thread_count
from qpsvm.problems.answers import Answer, OptionError, Request, Skipped, report_gap
from qpsvm.problems.problem import Problem, expect_problem
from qpsvm.problems.status import Status
from qpsvm.runs.resources import processor_clock, threads_held
from qpsvm.runs.solution import Solution, Timings
from qpsvm.runs.verdicts import judge
from qpsvm.solvers.starts import carry_over
from qpsvm.verifier.bounds import certify
from qpsvm.verifier.certificate import Certificate

FINAL = (Status.optimal, Status.infeasible, None)  # the claims of a solver that thinks it is done


def solve(
    problem: Problem,
    formulation: str = "kernel_dual",
    backend: str = "auto",
    tol: float = 1e-6,
    time_limit: float | None = None,
    warm_start: Solution | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    factory_defaults: bool = False,
    memory_limit: float = 2048,
    threads: int | None = None,
    **unknown: Any,
) -> Solution:
    """Solve the problem, and verify the answer.

    Parameters
    ----------
    formulation : "hard_margin", "soft_margin", "hinge_loss" or "kernel_dual"
    backend : str
        A name from `qpsvm.list_backends()`. "auto" is the best built-in solver for the problem.
    tol : float
        The verified relative gap to reach. The solver is tightened until it does, or stalls.
    time_limit : float, optional
        Seconds after which the best point so far is verified and returned.
    warm_start : Solution, optional
        An earlier solution on the same rows, perhaps at another C, to start from.
    options : dict, optional
        The solver's own settings, which are never overruled. For `smo` and `auto`, `cache_size`
        in MiB (1024 by default).
    factory_defaults : bool
        Run the solver once at its own default tolerances, to see what they deliver. `tol` then
        only judges the answer. The built-in solvers' own is 1e-6.
    memory_limit : float
        MiB of matrices that a QP backend may need before it skips the problem.
    threads : int, optional
        Give the solver this many, and hold BLAS and OpenMP to the same, as `compare` does.
    """
    inputs.refuse_unknown(unknown, solve)
    expect_problem(problem)
    if not isinstance(options, Mapping | None):
        raise ValueError(f"options must be a dict of the solver's settings, not {options!r}.")
    request = Request(
        formulation,
        inputs.positive(tol, "tol"),
        start=None if warm_start is None else _start_from(warm_start, problem),
        options=options or {},
        factory_defaults=factory_defaults,
        memory_limit=inputs.positive(memory_limit, "memory_limit", infinite=True) * 2**20,
        threads=threads,
    )
    find_backend(backend).load()  # a library's thread pools can be held only once it is loaded
    with threads_held(threads):
        return best_of(attempts(problem, backend, request, time_limit))


def attempts(
    problem: Problem, backend: str, request: Request, time_limit: float | None = None
) -> Iterator[Solution]:
    """Verify each answer that the backend gives, until one holds or it has no more."""
    entry = find_backend(backend)
    check_pairing(problem, request.formulation, entry)
    solver = entry.load()
    if time_limit is not None:
        request.deadline = clock() + inputs.positive(time_limit, "time_limit", infinite=True)
    formulation, nothing = entry.solves or request.formulation, "It gave no answer."
    blank = Solution(problem, formulation, backend, Status.failed, nothing, threads=thread_count())
    if request.factory_defaults:
        solver = partial(_untuned, solver)
    working = checking = processor = 0.0
    answered, processor_began, began = False, processor_clock(), clock()
    problem = entry.prepared(problem, request)
    for answer in _answers(solver, problem, request, ours=entry.package == "qpsvm"):
        paused = clock()
        spent = processor + max(processor_clock() - processor_began, 0)
        if isinstance(answer, Exception):
            timings = Timings(0.0, working + paused - began, checking)
            yield replace(_without_answer(blank, answer), timings=timings, cpu_seconds=spent)
            return
        if answer.solver_status == "running" and checking > 1 and paused - began < working:
            continue  # where checking is slow, a trace takes a point only as the time doubles
        certificate = _certificate(problem, answer, request.tol)
        solution = _solution(blank, answer, certificate, request)
        working, checking = working + paused - began, checking + clock() - paused
        timings = Timings(answer.build_seconds, working - answer.build_seconds, checking)
        answered, late = True, request.out_of_time
        yield replace(solution, timings=timings, cpu_seconds=spent)
        refuted = certificate is not None and certificate.convexity == "refuted"
        if solution.status.verified or late or (refuted and answer.claim in (Status.optimal, None)):
            return
        processor, processor_began, began = spent, processor_clock(), clock()
        if request.every_iterate:  # a trace's many checks must not use up the solver's time
            request.deadline += began - paused
    if not answered:
        yield blank


def _untuned(solver: Solver, problem: Problem, request: Request) -> Iterator[Answer]:
    """The one answer that a solver gives with no word from the verifier, and none on `tol`."""
    answer = None
    for answer in solver(problem, replace(request, tol=Request.tol)):
        if answer.claim in FINAL or request.out_of_time:
            break
    if answer is not None:
        yield answer


def _answers(
    solver: Solver, problem: Problem, request: Request, ours: bool
) -> Iterator[Answer | Exception]:
    """The solver's answers, and last what stopped it. A bug of our own is raised instead."""
    try:
        for answer in solver(problem, request):
            yield answer if ours else _checked(answer, problem)
    except (Skipped, MemoryError) as reason:
        yield reason
    except Exception as error:
        if ours or isinstance(error, OptionError):
            raise
        yield error


def _checked(answer: Answer, problem: Problem) -> Answer:
    """The answer in arrays of its own, whose lengths compiled code can trust."""

    def own(values: Any, length: int, name: str, per: str) -> Any:
        if values is None:
            return None
        return inputs.vector(values, length, name, per, finite=False).copy()

    alpha = own(answer.alpha, problem.n, "alpha", "row")
    w = own(answer.w if problem.linear else None, problem.X.shape[1], "w", "feature")
    b = None if answer.b is None else float(answer.b)
    claim = (
        None if answer.claim is None else Status(inputs.choice(answer.claim, [*Status], "claim"))
    )
    return replace(answer, alpha=alpha, w=w, b=b, claim=claim)


def _without_answer(blank: Solution, error: Exception) -> Solution:
    if isinstance(error, Skipped):
        return replace(blank, status=Status.skipped, message=str(error))
    trace = "".join(traceback.format_exception(error))
    return replace(blank, message=f"{type(error).__name__}: {error}", traceback=trace)


def best_of(solutions: Iterator[Solution]) -> Solution:
    """The attempt that came closest, charged with the work of them all."""
    best = last = next(solutions)
    for last in solutions:
        best = min(best, last, key=_distance)
    if last.status.verified:
        return last
    if best is not last and last.status in (Status.time_limit, Status.iteration_limit):
        status, message = judge(best.problem, best.certificate, last.status, last.solver_status)
        ending: dict[str, Any] = {"claim": last.claim, "solver_status": last.solver_status}
        best = replace(best, status=status, message=f"{message} {best.note}".strip(), **ending)
    iterations = last.iterations or best.iterations
    return replace(best, timings=last.timings, cpu_seconds=last.cpu_seconds, iterations=iterations)


def _distance(solution: Solution) -> tuple[float, ...]:
    certificate = solution.certificate
    if certificate is None:
        return (math.inf,)
    if certificate.convexity == "refuted":  # it voids the bounds of all the other attempts
        return -1, certificate.complementarity
    # Where no attempt is close, the better model wins.
    return min(certificate.shortfall, 0.05), certificate.primal, -certificate.dual


def _certificate(problem: Problem, answer: Answer, tol: float) -> Certificate | None:
    numbers = [part for part in (answer.alpha, answer.b, answer.w) if part is not None]
    if (answer.alpha is None and answer.w is None) or not all(
        np.isfinite(part).all() for part in numbers
    ):
        return None
    certificate = certify(
        problem,
        answer.alpha,
        answer.b,
        answer.w,
        tol,
        repair_model=True,
        claimed_ray=answer.claim is Status.infeasible,
    )
    report_gap(certificate.relative_gap)
    return certificate


def _solution(
    blank: Solution, answer: Answer, certificate: Certificate | None, request: Request
) -> Solution:
    problem = blank.problem
    claim = Status.time_limit if request.out_of_time else answer.claim
    status, message = judge(problem, certificate, claim, answer.solver_status)
    vectors = None
    if certificate is not None and problem.kernel.name not in ("linear", "precomputed"):
        vectors = problem.X[np.flatnonzero(certificate.alpha)]
    return replace(
        blank,
        status=status,
        message=f"{message} {answer.note}".strip(),
        certificate=certificate,
        solver_status=answer.solver_status,
        claim=answer.claim,
        iterations=answer.iterations,
        settings=answer.settings,
        vectors=vectors,
        structure=answer.structure,
        note=answer.note,
    )


def _start_from(earlier: Solution, problem: Problem) -> Answer | None:
    """Feasible multipliers for this problem, near an earlier solution's."""
    if not isinstance(earlier, Solution) or earlier.problem.n != problem.n:
        raise ValueError(
            f"warm_start must be a Solution of a problem with the same {problem.n} rows."
        )
    return carry_over(Answer(earlier.alpha, earlier.b, earlier.w), earlier.problem, problem)
