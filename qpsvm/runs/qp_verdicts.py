"""From a solver's answer to a general QP, to a certificate, a status and a message."""

from dataclasses import replace

import numpy as np

from qpsvm.problems.answers import Answer, Request
from qpsvm.problems.qp import QP, QPAnswer
from qpsvm.problems.status import Status
from qpsvm.runs.solution import Outcome, QPSolution
from qpsvm.runs.verdicts import RESUME, ran_out, without_numbers
from qpsvm.verifier.qp_conditions import (
    QPCertificate,
    conditions,
    own_vectors,
    verify_qp,
    with_zeros,
)
from qpsvm.verifier.qp_rays import find_ray

CAUSES = {
    Status.infeasible: "The solver claimed that there is no solution, but its ray does not hold.",
    Status.optimal: "The solver called that solved: its tolerances, or its precision, are looser.",
    None: "The solver claimed nothing, and had no better answer.",
}
STALLED = "The solver stalled. The problem may be badly scaled, or have no solution."


def start_from(earlier: Outcome, qp: QP) -> Answer | None:
    """An earlier solution's point, if it has one. Rows added since get the multiplier 0."""
    if not isinstance(earlier, QPSolution) or len(earlier.x) != len(qp.q):
        raise ValueError(f"warm_start must be the solution of a QP with {len(qp.q)} variables.")
    z, y = (
        np.r_[known, np.zeros(len(rows))][: len(rows)]
        for known, rows in ((earlier.z, qp.h), (earlier.y, qp.b))
    )
    return qp.recover(earlier.x.copy(), z, y) if np.isfinite(earlier.x).all() else None


def checked_answer(answer: Answer, qp: QP) -> Answer:
    """The answer in arrays of its own, of the right lengths."""
    if isinstance(answer, QPAnswer):
        x, z, y = own_vectors(qp, answer.x, answer.z, answer.y, finite=False)
        return replace(answer, x=x, z=z, y=y)
    if answer.alpha is not None or answer.w is not None:
        raise ValueError("The answer to a QP is made by qp.recover(x, z, y).")
    return answer


def certificate_of(qp: QP, answer: Answer, request: Request) -> QPCertificate | None:
    if not isinstance(answer, QPAnswer):
        return None
    x, z, y = (
        part if part is not None and np.isfinite(part).all() else None
        for part in (answer.x, answer.z, answer.y)
    )
    point = with_zeros(qp, x, z, y)
    if answer.claim is Status.infeasible:  # only the ray means anything
        ray = find_ray(qp, point)
        return replace(conditions(qp, point, request.tol), ray=ray) if ray else None
    if x is None:
        return None
    found = verify_qp(qp, x, z, y, request.tol)
    if found.kkt or answer.claim is Status.optimal or request.every_iterate or request.out_of_time:
        return found
    return replace(found, ray=find_ray(qp, point))  # iterates that diverge may be one


def judge_qp(
    certificate: QPCertificate | None, claim: Status | None, solver_status: str
) -> tuple[Status, str]:
    if certificate is None:
        if claim is Status.infeasible:
            return Status.inaccurate, CAUSES[claim]
        return without_numbers(claim, solver_status)
    if certificate.ray is not None:
        return Status.infeasible, str(certificate.ray)
    if certificate.kkt:
        return Status.kkt, f"The KKT conditions hold to {certificate.shortfall:.1e}."
    worst = max(certificate.errors, key=certificate.errors.__getitem__)
    reached = f"with {worst} at {certificate.shortfall:.1e}"
    if claim in RESUME:
        return claim, ran_out(claim, reached)
    return Status.inaccurate, f"Stopped {reached}. {CAUSES.get(claim, STALLED)}"
