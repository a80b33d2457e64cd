"""Running one backend under the verifier."""

import math
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, overload

import numpy as np

from qpsvm.backends.registry import Solver, check_pairing, find_backend
from qpsvm.common import inputs
from qpsvm.common.cancelling import stop_if_cancelled
from qpsvm.common.messages import joined, message_of
from qpsvm.formulations.names import usual_formulation
from qpsvm.numerics.compiled import clock
from qpsvm.numerics.threads import thread_count
from qpsvm.problems.answers import Answer, Effort, OptionError, Request, Skipped, report_gap
from qpsvm.problems.problem import Problem, expect_problem
from qpsvm.problems.qp import QP
from qpsvm.problems.status import Status
from qpsvm.runs.qp_verdicts import certificate_of, checked_answer, judge_qp, start_from
from qpsvm.runs.resources import processor_clock, threads_held
from qpsvm.runs.solution import Outcome, QPSolution, Solution, Timings, kept_rows, outcome_of
from qpsvm.runs.verdicts import judge, with_slips
from qpsvm.solvers.starts import carry_over
from qpsvm.verifier.bounds import certify, without_convexity
from qpsvm.verifier.certificate import Certificate
from qpsvm.verifier.qp_conditions import QPCertificate

FINAL = (Status.optimal, Status.infeasible, None)  # the claims of a solver that thinks it is done


@overload
def solve(
    problem: Problem,
    formulation: str | None = ...,
    backend: str = ...,
    tol: float = ...,
    time_limit: float | None = ...,
    warm_start: Outcome | None = ...,
    *,
    options: Mapping[str, Any] | None = ...,
    factory_defaults: bool = ...,
    memory_limit: float = ...,
    threads: int | None = ...,
    max_iter: int = ...,
) -> Solution: ...
@overload
def solve(
    problem: QP,
    formulation: str | None = ...,
    backend: str = ...,
    tol: float = ...,
    time_limit: float | None = ...,
    warm_start: Outcome | None = ...,
    *,
    options: Mapping[str, Any] | None = ...,
    factory_defaults: bool = ...,
    memory_limit: float = ...,
    threads: int | None = ...,
    max_iter: int = ...,
) -> QPSolution: ...
def solve(
    problem: Problem | QP,
    formulation: str | None = None,
    backend: str = "auto",
    tol: float = 1e-6,
    time_limit: float | None = None,
    warm_start: Outcome | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    factory_defaults: bool = False,
    memory_limit: float = 2048,
    threads: int | None = None,
    max_iter: int = -1,
    **unknown: Any,
) -> Any:
    """Solve the problem, and verify the answer: a `Solution`, or for a `QP` a `QPSolution`.

    Parameters
    ----------
    formulation : "hard_margin", "soft_margin", "hinge_loss" or "kernel_dual"
        By default the last. A QP has only "qp".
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
    max_iter : int
        The most iterations of a built-in solver, or -1 for no limit. Other backends have `options`.
    """
    inputs.refuse_unknown(unknown, solve)
    problem = general(problem)
    if not isinstance(options, Mapping | None):
        raise ValueError(f"options must be a dict of the solver's settings, not {options!r}.")
    request = Request(
        usual_formulation(problem) if formulation is None else formulation,
        inputs.positive(tol, "tol"),
        start=None if warm_start is None else _start_from(warm_start, problem),
        options=options or {},
        factory_defaults=factory_defaults,
        memory_limit=inputs.positive(memory_limit, "memory_limit", infinite=True) * 2**20,
        threads=threads,
        effort=Effort(inputs.limit(max_iter, "max_iter")),
    )
    find_backend(backend, problem).load()  # only a loaded library's threads can be held
    with threads_held(threads):
        best = best_of(attempts(problem, backend, request, time_limit))
        if isinstance(best, Solution) and best.status is Status.inaccurate and best.certificate:
            return _for_kkt(best, request) or best
        return best


def _for_kkt(short: Solution, request: Request) -> Outcome | None:
    """Go on for the KKT conditions alone, where the bounds are lost to the kernel's curvature."""
    assert short.certificate is not None
    problem = without_convexity(short.problem, short.certificate)
    if problem is None or find_backend(short.backend).objection(problem, request.formulation):
        return None
    refuted = short.certificate.convexity == "refuted"
    request = replace(request, start=None if refuted else _start_from(short, problem))
    found = best_of(attempts(problem, short.backend, request))
    timings = Timings(*np.add(short.timings, found.timings).tolist())
    return replace(found, timings=timings) if found.status.verified or refuted else None


def general(problem: Any) -> Problem | QP:
    """An SVM, or a QP without any way back to the SVM that it came from."""
    if isinstance(problem, QP):
        return problem if type(problem) is QP else problem.changed()
    expect_problem(problem)
    return problem


def attempts(
    problem: Problem | QP, backend: str, request: Request, time_limit: float | None = None
) -> Iterator[Outcome]:
    """Verify each answer that the backend gives, until one holds or it has no more."""
    entry = find_backend(backend, problem)
    check_pairing(problem, request.formulation, entry)
    solver = entry.load()
    if time_limit is not None:
        request.deadline = clock() + inputs.positive(time_limit, "time_limit", infinite=True)
    formulation, nothing = entry.solves or request.formulation, "It gave no answer."
    blank = outcome_of(
        problem, formulation, backend, Status.failed, nothing, threads=thread_count()
    )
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
        if isinstance(problem, QP):
            certificate: Any = certificate_of(problem, answer, request)
        else:
            certificate = _certificate(problem, answer, request)
            if certificate and entry.registered and not request.out_of_time:
                certificate = with_slips(certificate, problem, answer)
        solution = _solution(blank, answer, certificate, request)
        working, checking = working + paused - began, checking + clock() - paused
        timings = Timings(answer.build_seconds, working - answer.build_seconds, checking)
        answered, late = True, request.must_stop
        yield replace(solution, timings=timings, cpu_seconds=spent)
        in_vain = answer.claim in (Status.optimal, None) and _out_of_reach(certificate)
        if solution.status.verified or late or in_vain:
            return
        processor, processor_began, began = spent, processor_clock(), clock()
        if request.every_iterate:  # a trace's many checks must not use up the solver's time
            request.deadline += began - paused
    if not answered:
        yield blank


def _out_of_reach(found: Certificate | QPCertificate | None) -> bool:
    """Whether no tightening of these nearly optimal numbers could bring the bounds together."""
    if not isinstance(found, Certificate):
        return False
    by_shift = found.delta * float(np.square(found.alpha).sum()) / 2 if found.delta else 0.0
    return found.convexity == "refuted" or by_shift > found.gap / 2 > 2 * found.tol * found.scale


def _untuned(solver: Solver, problem: Problem | QP, request: Request) -> Iterator[Answer]:
    """The one answer that a solver gives with no word from the verifier, and none on `tol`."""
    answer = None
    for answer in solver(problem, replace(request, tol=Request.tol)):
        if answer.claim in FINAL or request.out_of_time:
            break
    if answer is not None:
        yield answer


def _answers(
    solver: Solver, problem: Problem | QP, request: Request, ours: bool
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


def _checked(answer: Answer, problem: Problem | QP) -> Answer:
    """The answer in arrays of its own, whose lengths compiled code can trust."""
    if answer.claim is not None:
        answer = replace(answer, claim=Status(inputs.choice(answer.claim, [*Status], "claim")))
    if isinstance(problem, QP):
        return checked_answer(answer, problem)

    def own(values: Any, length: int, name: str, per: str) -> Any:
        if values is None:
            return None
        return inputs.vector(values, length, name, per, finite=False).copy()

    alpha = own(answer.alpha, problem.n, "alpha", "row")
    w = own(answer.w if problem.linear else None, problem.X.shape[1], "w", "feature")
    b = None if answer.b is None else float(answer.b)
    return replace(answer, alpha=alpha, w=w, b=b)


def _without_answer(blank: Outcome, error: Exception) -> Outcome:
    if isinstance(error, Skipped):
        return replace(blank, status=Status.skipped, message=message_of(error))
    trace = "".join(traceback.format_exception(error))
    return replace(blank, message=f"{type(error).__name__}: {error}", traceback=trace)


def best_of(solutions: Iterator[Outcome]) -> Outcome:
    """The attempt that came closest, charged with the work of them all."""
    best = last = next(solutions)
    for last in solutions:
        best = min(best, last, key=_distance)
    if last.status.verified:
        return last
    if best is not last and last.status in (Status.time_limit, Status.iteration_limit):
        status, message = _judge(best.problem, best.certificate, last.status, last.solver_status)
        ending: dict[str, Any] = {"claim": last.claim, "solver_status": last.solver_status}
        best = replace(best, status=status, message=joined(" ", [message, best.note]), **ending)
    best = replace(best, iterations=last.iterations or best.iterations, effort=last.effort)
    return replace(best, timings=last.timings, cpu_seconds=last.cpu_seconds)


def _distance(solution: Outcome) -> tuple[float, ...]:
    certificate = solution.certificate
    if certificate is None:
        return (math.inf,)
    if isinstance(certificate, QPCertificate) or not certificate.has_bounds:
        return (certificate.shortfall,)
    if certificate.convexity == "refuted":  # it voids the bounds of all the other attempts
        return -1, certificate.complementarity
    # Where no attempt is close, the better model wins.
    return min(certificate.shortfall, 0.05), certificate.primal, -certificate.dual


def _certificate(problem: Problem, answer: Answer, request: Request) -> Certificate | None:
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
        request.tol,
        repair_model=True,
        claimed_ray=answer.claim is Status.infeasible,
        request=request,
    )
    stop_if_cancelled()
    report_gap(certificate.relative_gap if certificate.has_bounds else certificate.shortfall)
    return certificate


def _solution(blank: Outcome, answer: Answer, certificate: Any, request: Request) -> Outcome:
    problem = blank.problem
    claim = Status.iteration_limit if request.effort.exhausted else answer.claim
    claim = Status.time_limit if request.out_of_time else claim
    status, message = _judge(problem, certificate, claim, answer.solver_status)
    if isinstance(blank, Solution) and certificate:
        blank = replace(blank, vectors=kept_rows(problem, certificate))
    return replace(
        blank,
        status=status,
        message=joined(" ", [message, answer.note]),
        certificate=certificate,
        solver_status=answer.solver_status,
        claim=answer.claim,
        iterations=answer.iterations,
        effort=math.ceil(min(request.effort.spent, request.effort.limit)),
        settings=answer.settings,
        structure=answer.structure,
        note=answer.note,
    )


def _judge(problem: Problem | QP, *evidence: Any) -> tuple[Status, str]:
    return judge_qp(*evidence) if isinstance(problem, QP) else judge(problem, *evidence)


def _start_from(earlier: Outcome, problem: Problem | QP) -> Answer | None:
    """Feasible multipliers for this problem, near an earlier solution's."""
    if isinstance(problem, QP):
        return start_from(earlier, problem)
    if not isinstance(earlier, Solution) or earlier.problem.n != problem.n:
        raise ValueError(
            f"warm_start must be a Solution of a problem with the same {problem.n} rows."
        )
    return carry_over(Answer(earlier.alpha, earlier.b, earlier.w), earlier.problem, problem)
