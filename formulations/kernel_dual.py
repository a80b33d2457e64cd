"""The dual, for any kernel. The hard margin has no upper bounds.

maximise    sum_i alpha_i - 1/2 alpha'Q alpha,    where Q_ij = y_i y_j K(x_i, x_j)
subject to  0 <= alpha_i <= C_i
            sum_i y_i alpha_i = 0        (multiplier b)

That is C-SVC. In the letters of `Features`, any family is

maximise    t'alpha - 1/2 alpha'Q alpha
subject to  0 <= alpha <= C,    E'alpha = e        (multipliers beta)

The squared loss has no upper bounds either, and adds 1 / (2 C_i) to the diagonal of Q.
"""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Floats
from qpsvm.formulations.features import Features
from qpsvm.formulations.forms import Box, CvxpyForm, Factored, Posed, diagonal, unit_of
from qpsvm.formulations.printing import Legend
from qpsvm.problems.answers import Answer
from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import Iterate

if TYPE_CHECKING:
    import cvxpy


def matrices(problem: Problem) -> Posed:
    """The QP over x = alpha. It minimises, so its value is minus the SVM's optimum."""
    space = Features(problem)
    E, t, n = space.E, space.t, space.n
    Q, upper, identity = _hessian(space), _upper(space), diagonal(np.ones(n))
    G, h, rows = -identity, np.zeros(n), space.margin_names("alpha*[{}] >= 0")
    if np.isfinite(upper).all():
        G, h = sparse.vstack([G, identity], format="csc"), np.r_[h, upper]
        rows += space.margin_names("alpha*[{}] <= C")
    return Posed(
        hessian=Q,
        q=-t,
        G=G,
        h=h,
        A=sparse.csc_matrix(E.T),
        b=space.e,
        variables={"alpha": slice(n)},
        legend=Legend(space.margin_names("alpha*[{}]"), rows, space.sum_names()),
        structure=Box(upper, space.paired),
        to_answer=partial(_recover, space),
        locate=partial(_locate, space, Q, G),
        unit=unit_of(problem),
        may_vanish=space.may_vanish,
    )


def _recover(space: Features, x: Floats, _: Floats, multipliers: Floats) -> Answer:
    n = space.n
    w = x[n:] if len(x) > n and space.problem.linear else None  # the lifted QP solves for w too
    return space.answer(alpha=x[:n], beta=multipliers, w=w)


def _locate(space: Features, Q: Floats | Factored, G: Any, start: Answer) -> Iterate:
    alpha, b = space.numbers(start)
    beta = space.offsets(b, Q @ alpha)
    return Iterate(alpha, np.maximum(0, G @ (space.t - Q @ alpha - space.E @ beta)), beta)


def cvxpy_form(problem: Problem) -> CvxpyForm:
    import cvxpy as cp

    space = Features(problem)
    alpha, Q, upper = cp.Variable(space.n, name="alpha"), _hessian(space), _upper(space)
    if isinstance(Q, Factored):
        u = Q.V.T @ alpha
        square = cp.sum_squares(u) if Q.K is None else cp.quad_form(u, cp.psd_wrap(Q.K))
        square += Q.ridge @ cp.square(alpha) if Q.ridge.any() else 0
    else:
        square = cp.quad_form(alpha, cp.psd_wrap(Q))  # `Problem` has seen to convexity
    sums = [space.E.T @ alpha == space.e] if len(space.e) else []
    box = [alpha >= 0, alpha <= upper] if np.isfinite(upper).all() else [alpha >= 0]
    posed = cp.Problem(cp.Maximize(space.t @ alpha - square / 2), [*sums, *box])
    return CvxpyForm(posed, partial(_read, space, alpha, sums))


def _read(space: Features, alpha: "cvxpy.Variable", sums: list[Any]) -> Answer:
    return space.answer(alpha.value, sums[0].dual_value if sums else 0)


def cvxpy_problem(problem: Problem) -> "cvxpy.Problem":
    return cvxpy_form(problem).posed


def _upper(space: Features) -> Floats:
    return np.full(space.n, np.inf) if space.terms.squared else space.C


def _hessian(space: Features) -> Floats | Factored:
    ridge = 1 / (2 * space.C) if space.terms.squared else np.zeros(space.n)
    if space.problem.linear:
        return Factored(space.V, ridge)
    Q = space.K  # changed in place, since it is the largest thing here
    del space.K
    if space.constant:
        Q += space.terms.looseness
    if space.paired:
        return Factored(space.S, ridge, Q)
    Q *= space.y
    Q *= space.y[:, None]
    Q[np.diag_indices_from(Q)] += ridge
    return Q
