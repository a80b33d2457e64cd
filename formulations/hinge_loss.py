"""The hinge-loss form, which is not a QP as it stands.

minimise    1/2 |w|^2 + sum_i C_i max(0, 1 - m_i),    where m_i = y_i (w.x_i + b)

That is C-SVC. In the letters of `Features`, and with the hinges perhaps squared, any family is

minimise    1/2 |w|^2 + e'beta + sum_i C_i max(0, t_i - m_i),    where m = Vw + E beta
"""

from functools import partial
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
    V, t, C = space.V, space.t, space.C
    w, m = cp.Variable(V.shape[1], name="w"), cp.Variable(space.n, name="m")
    beta, E_beta, e_beta = space.cvxpy_offsets()
    margins = m == V @ w + E_beta  # stated as a constraint, whose multiplier is alpha
    hinges = cp.pos(t - m)
    loss = C @ (cp.square(hinges) if problem.terms.squared else hinges)
    posed = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + e_beta + loss), [margins])
    return CvxpyForm(posed, partial(space.primal_answer, margins, beta, w))


def cvxpy_problem(problem: Problem) -> "cvxpy.Problem":
    return cvxpy_form(problem).posed
