"""The soft-margin primal.

minimise    1/2 |w|^2 + sum_i C_i xi_i
subject to  y_i (w.x_i + b) >= 1 - xi_i        (multiplier alpha_i)
            xi_i >= 0                          (multiplier C_i - alpha_i)

That is C-SVC. In the letters of `Features`, any family is

minimise    1/2 |w|^2 + e'beta + sum_i C_i xi_i
subject to  Vw + E beta >= t - xi,    xi >= 0

The squared loss has xi_i^2 in the objective, and no need of xi >= 0.
"""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.formulations.features import Features
from qpsvm.formulations.forms import CvxpyForm, Penalised, Posed, blocks, diagonal, unit_of, zeros
from qpsvm.formulations.names import check_applies
from qpsvm.formulations.printing import Legend
from qpsvm.problems.answers import Answer
from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import Iterate

if TYPE_CHECKING:
    import cvxpy


def matrices(problem: Problem) -> Posed:
    """The QP over x = (w, beta, xi). In C-SVC, beta is b."""
    check_applies("soft_margin", problem)
    space, squared = Features(problem), problem.terms.squared
    V, E, t, C = space.V, space.E, space.t, space.C
    (n, d), k = V.shape, E.shape[1]
    identity, nothing = diagonal(np.ones(n)), np.zeros(n)
    G, h = blocks([-V, -E, -identity], [None, None, -identity]), np.r_[-t, nothing]
    rows = space.margin_names("margin*[{}]")
    if squared:
        G, h = G[:n], h[:n]
    else:
        rows += space.margin_names("xi*[{}] >= 0")
    return Posed(
        hessian=diagonal(np.r_[np.ones(d), np.zeros(k), 2 * C if squared else nothing]),
        q=np.r_[np.zeros(d), space.e, nothing if squared else C],
        G=G,
        h=h,
        A=zeros(0, d + k + n),
        b=np.empty(0),
        variables=space.primal_variables() | {"xi": slice(d + k, d + k + n)},
        legend=Legend(space.primal_names() + space.margin_names("xi*[{}]"), rows),
        structure=Penalised(V, E, space.paired),
        to_answer=partial(_recover, space),
        locate=partial(_locate, space),
        unit=unit_of(problem),
        may_vanish=space.may_vanish,
    )


def _recover(space: Features, x: Floats, z: Floats, _: Floats) -> Answer:
    (n, d), k = space.V.shape, len(space.e)
    return space.answer(alpha=z[:n], beta=x[d : d + k], w=x[:d])


def _locate(space: Features, start: Answer) -> Iterate:
    V, (alpha, b) = space.V, space.numbers(start)
    w = V.T @ alpha
    beta = space.offsets(b, V @ w)
    xi = np.maximum(0, space.t - V @ w - space.E @ beta)
    z = alpha if space.terms.squared else np.r_[alpha, space.C - alpha]
    return Iterate(np.r_[w, beta, xi], z, np.empty(0))


def cvxpy_form(problem: Problem) -> CvxpyForm:
    import cvxpy as cp

    check_applies("soft_margin", problem)
    space = Features(problem)
    V, t, C = space.V, space.t, space.C
    w, xi = cp.Variable(V.shape[1], name="w"), cp.Variable(space.n, name="xi")
    beta, E_beta, e_beta = space.cvxpy_offsets()
    margins = V @ w + E_beta >= t - xi
    loss, signs = (C @ cp.square(xi), []) if problem.terms.squared else (C @ xi, [xi >= 0])
    posed = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + e_beta + loss), [margins, *signs])
    return CvxpyForm(posed, partial(space.primal_answer, margins, beta, w))


def cvxpy_problem(problem: Problem) -> "cvxpy.Problem":
    return cvxpy_form(problem).posed
