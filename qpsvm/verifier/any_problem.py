"""`verify`, for an SVM or a general QP."""

from typing import Any, overload

from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import QP
from qpsvm.verifier.certificate import Certificate
from qpsvm.verifier.marking import mark
from qpsvm.verifier.qp_conditions import QPCertificate, verify_qp


@overload
def verify(
    problem: Problem, alpha: Any = ..., b: float | None = ..., w: Any = ..., tol: float = ...
) -> Certificate: ...
@overload
def verify(
    problem: QP, *, x: Any, z: Any = ..., y: Any = ..., tol: float = ...
) -> QPCertificate: ...
def verify(
    problem: Problem | QP,
    alpha: Any = None,
    b: float | None = None,
    w: Any = None,
    tol: float = 1e-6,
    *,
    x: Any = None,
    z: Any = None,
    y: Any = None,
) -> Any:
    """Judge any numbers: a `Certificate` for an SVM, and a `QPCertificate` for a QP.

    Parameters
    ----------
    alpha : array of shape (n,), optional
        An SVM's multipliers, not multiplied by y. A regression's have signs of their own. If
        absent, they are fitted to (w, b).
    b : float, optional
        The intercept in f(x) = w.phi(x) + b. If absent, the best one is taken.
    w : array of shape (d,), optional
        For a linear kernel only. If absent, it is sum_i alpha_i y_i phi(x_i).
    tol : float
        The relative gap and the infeasibility up to which the numbers count as optimal.
    x, z, y : arrays
        A QP's variables, and the multipliers of Gx <= h and Ax = b. If absent, those are fitted.
    """
    if not isinstance(problem, QP):
        if any(part is not None for part in (x, z, y)):
            raise ValueError("x, z and y are for a QP. An SVM takes alpha, b and w.")
        return mark(problem, alpha, b, w, tol)
    if any(part is not None for part in (alpha, b, w)):
        raise ValueError("A QP takes x, z and y by name, as in verify(qp, x=x, z=z, y=y).")
    return verify_qp(problem, x, z, y, tol)
