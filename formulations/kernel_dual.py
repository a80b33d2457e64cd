"""The dual, for any kernel. The hard margin has no upper bounds.

maximise    sum_i alpha_i - 1/2 alpha'Q alpha,    where Q_ij = y_i y_j K(x_i, x_j)
subject to  0 <= alpha_i <= C_i
            sum_i y_i alpha_i = 0        (multiplier b)
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Floats
from qpsvm.formulations.features import Features
from qpsvm.formulations.forms import QP, Box, CvxpyForm, Iterate, LowRank, diagonal
from qpsvm.problems.answers import Answer
from qpsvm.problems.problem import Problem

if TYPE_CHECKING:
    import cvxpy


def matrices(problem: Problem) -> QP:
    """The QP over x = alpha. It minimises, so its value is minus the SVM's optimum."""
    space = Features(problem)
    y, C, n = space.y, space.C, space.n
    Q, identity = _hessian(space), diagonal(np.ones(n))
    G, h = -identity, np.zeros(n)
    if not problem.hard_margin:
        G, h = sparse.vstack([G, identity], format="csc"), np.r_[h, C]

    def recover(x: Floats, _: Floats, multipliers: Floats) -> Answer:
        w = x[n:] if len(x) > n else None  # the lifted QP solves for w too
        return space.answer(alpha=x[:n], b=multipliers[0], w=w)

    def locate(start: Answer) -> Iterate:
        alpha, b = space.numbers(start)
        margins = Q @ alpha + y * b
        return Iterate(alpha, np.maximum(0, G @ (1 - margins)), np.array([b]))

    return QP(
        hessian=Q,
        q=-np.ones(n),
        G=G,
        h=h,
        A=sparse.csc_matrix(y[None, :]),
        b=np.zeros(1),
        structure=Box(C),
        recover=recover,
        locate=locate,
    )


def cvxpy_form(problem: Problem) -> CvxpyForm:
    import cvxpy as cp

    space = Features(problem)
    alpha, Q = cp.Variable(space.n, name="alpha"), _hessian(space)
    if isinstance(Q, LowRank):
        square = cp.sum_squares(Q.V.T @ alpha)
    else:
        square = cp.quad_form(alpha, cp.psd_wrap(Q))  # `Problem` has seen to convexity
    balance = space.y @ alpha == 0
    box = [alpha >= 0] if problem.hard_margin else [alpha >= 0, alpha <= space.C]
    posed = cp.Problem(cp.Maximize(cp.sum(alpha) - square / 2), [balance, *box])
    return CvxpyForm(posed, lambda: space.answer(alpha.value, balance.dual_value))


def cvxpy_problem(problem: Problem) -> "cvxpy.Problem":
    return cvxpy_form(problem).posed


def _hessian(space: Features) -> Floats | LowRank:
    if space.problem.linear:
        return LowRank(space.V)
    Q = space.K  # changed in place, since it is the largest thing here
    del space.K
    Q *= space.y
    Q *= space.y[:, None]
    return Q
