"""`qpsvm verify` for an answer that another solver has written to a table."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from qpsvm.cli.export import exported
from qpsvm.cli.output import UNVERIFIED, VERIFIED, say, show

if TYPE_CHECKING:
    from qpsvm.common.arrays import Floats
    from qpsvm.problems.problem import Problem
    from qpsvm.problems.qp import QP


def verify_qp_answer(path: Path, qp: "QP", tol: float) -> int:
    from qpsvm.data.answer_files import read_answer
    from qpsvm.verifier.qp_conditions import verify_qp

    columns = read_answer(path, ("x", "z", "y"))
    certificate = verify_qp(qp, columns["x"], columns.get("z"), columns.get("y"), tol)
    if certificate.fitted:
        say("The multipliers are not all given, so they were fitted to x.")
    show(repr(certificate))
    return VERIFIED if certificate.kkt else UNVERIFIED


def svm_numbers(path: Path, problem: "Problem", formulation: str | None) -> tuple[Any, Any, Any]:
    """alpha, b and w, of which those that the file does not settle are None."""
    from qpsvm.data.answer_files import read_answer

    columns = read_answer(path, ("alpha", "x", "b"))
    alpha, b, w = columns.get("alpha"), None, None
    if "x" in columns:
        recovered, b, w = _recovered(columns["x"], problem, formulation)
        alpha = recovered if alpha is None else alpha
    if len(intercepts := set(columns.get("b", ()))) > 1:
        raise ValueError(f"{path}: the column b must hold one intercept, not {len(intercepts):,}.")
    return alpha, next(iter(intercepts), b), w


def _recovered(x: "Floats", problem: "Problem", formulation: str | None) -> tuple[Any, Any, Any]:
    import numpy as np

    from qpsvm.verifier.qp_conditions import with_fitted_multipliers

    qp = exported(problem, formulation)
    if len(x) != len(qp.q):
        raise ValueError(
            f"x has {len(x):,} values, but {formulation or 'kernel_dual'} has {len(qp.q):,} "
            "variables. Give --formulation and the other options as to 'qpsvm export'."
        )
    if "alpha" in qp.variables:
        return qp.recover(x, None, None).alpha, None, None
    if problem.linear:  # the verifier fits multipliers to w
        answer = qp.recover(x, np.zeros(len(qp.h)), None)
        return None, answer.b, answer.w
    return qp.recover(*with_fitted_multipliers(qp, x)).alpha, None, None
