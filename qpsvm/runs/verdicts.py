"""From a certificate and a solver's claim to a status and a message."""

import math
from dataclasses import replace

import numpy as np

from qpsvm.common.messages import argument, python_only
from qpsvm.problems.answers import Answer
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem
from qpsvm.problems.status import Status
from qpsvm.problems.sums import kernel_errors
from qpsvm.verifier.certificate import Certificate
from qpsvm.verifier.indefinite import NO_BOUNDS
from qpsvm.verifier.marking import NEARLY_RIGHT, mark

RESUME = {  # what ran out, and the advice
    Status.time_limit: (
        "time",
        "Raise " + argument("time_limit") + python_only(", or resume with warm_start"),
    ),
    Status.iteration_limit: (
        "iterations",
        "Raise " + python_only("max_iter, or ") + "the solver's limit in " + argument("options"),
    ),
}


def judge(
    problem: Problem, certificate: Certificate | None, claim: Status | None, solver_status: str
) -> tuple[Status, str]:
    if certificate is None:
        if claim is Status.infeasible:
            return Status.inaccurate, "The solver claimed infeasibility, but gave no evidence."
        return without_numbers(claim, solver_status)
    if certificate.hull is not None:
        return Status.infeasible, str(certificate.hull)
    if certificate.convexity == "refuted":
        return claim if claim in RESUME else Status.inaccurate, (
            "The answer shows that the kernel is not positive semidefinite, against "
            + argument("assume_psd")
            + ", so nothing bounds the optimum. Choose another kernel, or see "
            "qpsvm.repair_kernel in Python."
        )
    if certificate.verified:
        shift = f" The bounds also hold for K + {problem.delta:.3g} I." if problem.delta else ""
        message = f"Verified to a relative gap of {certificate.relative_gap:.1e}.{shift}"
        message = message if certificate.optimal else NO_BOUNDS[certificate.convexity]
        if reason := certificate.constant_because:
            if FAMILIES[problem.family].needs_direction:
                raise ValueError(reason)
            message += f" The model is constant, or nearly so. {reason}"
        return Status.optimal if certificate.optimal else Status.kkt, message
    reached = f"at {certificate.standing}"
    if claim in RESUME:
        return claim, ran_out(claim, reached)
    return Status.inaccurate, f"Stopped {reached}. " + _likely_cause(problem, certificate, claim)


def ran_out(claim: Status, reached: str) -> str:
    limit, advice = RESUME[claim]
    return f"Out of {limit} {reached}. " + advice + "."


def with_slips(found: Certificate, problem: Problem, answer: Answer) -> Certificate:
    """The certificate with the usual slips named, if a finished answer is far from right."""
    finished = answer.claim in (Status.optimal, None) and not found.infeasible
    if not (finished and found.shortfall > NEARLY_RIGHT):
        return found
    b = answer.b if problem.terms.looseness else None
    marked = mark(problem, answer.alpha, b, answer.w, found.tol)
    return replace(found, slips=marked.slips, once_undone=marked.once_undone)


def without_numbers(claim: Status | None, solver_status: str) -> tuple[Status, str]:
    status = claim if claim in RESUME else Status.failed
    word = f"{solver_status!r} and " if solver_status else ""
    return status, f"The solver ended with {word}no usable numbers."


def _likely_cause(problem: Problem, certificate: Certificate, claim: Status | None) -> str:
    if certificate.slips:
        return " ".join(map(str, certificate.slips))
    if claim is Status.infeasible:
        return "The solver claimed infeasibility, but its evidence does not hold."
    if problem.hard_margin and math.isinf(certificate.primal):
        return "It found neither a separator nor proof that none exists. Use a finite C."
    if not certificate.has_bounds:
        return NO_BOUNDS[certificate.convexity] + " Scale the data, or lower C or gamma."
    if certificate.relative_gap <= certificate.tol:
        return f"The numbers break their constraints by {certificate.shortfall:.1e}."
    if problem.gram is not problem.given_gram and claim in (Status.optimal, None):
        return (
            "The Gram matrix has lost digits, as in float32, and is not quite symmetric and "
            "positive semidefinite. At this C that matters by more than tol. Make the matrix in "
            "doubles, lower C or raise tol."
        )
    if (
        problem.terms.homogeneous
        and certificate.w_norm < 1e-4 * np.abs(certificate.alpha) @ problem.gram.magnitudes
    ):
        return "The optimum is too near 0 for doubles. Raise nu or gamma, or scale the data."
    if max(certificate.rounding, _grain(problem, certificate)) > certificate.gap / 100:
        return (
            "Rounding in doubles is the likely cause: C or the kernel values are too large, or the "
            "margin too thin, for this tol. Scale and centre the data, or lower C."
        )
    if claim is Status.optimal:
        return "The solver called that solved: its own tolerances, or its precision, are looser."
    if claim is None:
        return "The solver claimed nothing, and had no better answer."
    return "The solver stalled, likely from poor conditioning. Scale the data, or lower C."


def _grain(problem: Problem, certificate: Certificate) -> float:
    """The gap that a kernel solver in doubles cannot see, however many digits the verifier had."""
    if problem.linear:
        return 0.0
    return float(np.abs(certificate.alpha) @ kernel_errors(problem.gram, certificate.alpha))
