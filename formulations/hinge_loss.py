"""The hinge-loss form, which is not a QP as it stands.

minimise    1/2 |w|^2 + sum_i C_i max(0, 1 - m_i),    where m_i = y_i (w.x_i + b)
"""

from typing import TYPE_CHECKING

from qpsvm.formulations.features import Features
from qpsvm.formulations.forms import CvxpyForm
from qpsvm.formulations.names import check_applies
from qpsvm.problems.problem import Problem

if TYPE_CHECKING:
    import cvxpy


def cvxpy_form(problem: Problem) -> CvxpyForm:
    import cvxpy as cp

    check_applies("hinge_loss", problem)
    space = Features(problem)
    X, y, C = space.X, space.y, space.C
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
    m = cp.Variable(space.n, name="m")
    margins = m == cp.multiply(y, X @ w + b)  # stated as a constraint, whose multiplier is alpha
    posed = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C @ cp.pos(1 - m)), [margins])
    return CvxpyForm(posed, lambda: space.answer(margins.dual_value, b.value, w.value))


def cvxpy_problem(problem: Problem) -> "cvxpy.Problem":
    return cvxpy_form(problem).posed
