"""The soft-margin primal.

minimise    1/2 |w|^2 + sum_i C_i xi_i
subject to  y_i (w.x_i + b) >= 1 - xi_i        (multiplier alpha_i)
            xi_i >= 0                          (multiplier C_i - alpha_i)
"""

from typing import TYPE_CHECKING

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.formulations.features import Features
from qpsvm.formulations.forms import QP, CvxpyForm, Iterate, Penalised, blocks, diagonal, zeros
from qpsvm.formulations.names import check_applies
from qpsvm.problems.answers import Answer
from qpsvm.problems.problem import Problem

if TYPE_CHECKING:
    import cvxpy


def matrices(problem: Problem) -> QP:
    """The QP over x = (w, b, xi)."""
    check_applies("soft_margin", problem)
    space = Features(problem)
    V, y, C = space.V, space.y, space.C
    n, d = V.shape
    identity = diagonal(np.ones(n))

    def recover(x: Floats, z: Floats, _: Floats) -> Answer:
        return space.answer(alpha=z[:n], b=x[d], w=x[:d])

    def locate(start: Answer) -> Iterate:
        alpha, b = space.numbers(start)
        w = V.T @ alpha
        xi = np.maximum(0, 1 - V @ w - y * b)
        return Iterate(np.r_[w, b, xi], np.r_[alpha, C - alpha], np.empty(0))

    return QP(
        hessian=diagonal(np.r_[np.ones(d), 0, np.zeros(n)]),
        q=np.r_[np.zeros(d), 0, C],
        G=blocks([-V, -y[:, None], -identity], [None, None, -identity]),
        h=np.r_[-np.ones(n), np.zeros(n)],
        A=zeros(0, d + 1 + n),
        b=np.empty(0),
        structure=Penalised(V, y),
        recover=recover,
        locate=locate,
    )


def cvxpy_form(problem: Problem) -> CvxpyForm:
    import cvxpy as cp

    check_applies("soft_margin", problem)
    space = Features(problem)
    X, y, C = space.X, space.y, space.C
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
    xi = cp.Variable(space.n, name="xi")
    margins = cp.multiply(y, X @ w + b) >= 1 - xi
    posed = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C @ xi), [margins, xi >= 0])
    return CvxpyForm(posed, lambda: space.answer(margins.dual_value, b.value, w.value))


def cvxpy_problem(problem: Problem) -> "cvxpy.Problem":
    return cvxpy_form(problem).posed
