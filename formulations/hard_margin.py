"""The hard-margin primal.

minimise    1/2 |w|^2
subject to  y_i (w.x_i + b) >= 1        (multiplier alpha_i)

Without a free intercept, b is left out. A penalised one is the weight of a constant feature.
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
    """The QP over x = (w, b)."""
    check_applies("hard_margin", problem)
    space = Features(problem)
    V, E = space.V, space.E  # E is the column y, or has no columns
    (n, d), k = V.shape, E.shape[1]
    return Posed(
        hessian=diagonal(np.append(np.ones(d), np.zeros(k))),
        q=np.zeros(d + k),
        G=blocks([-V, -E]),
        h=-np.ones(n),
        A=zeros(0, d + k),
        b=np.empty(0),
        variables=space.primal_variables(),
        legend=Legend(space.primal_names(), space.margin_names("margin[{}]")),
        structure=Penalised(V, E),
        to_answer=partial(_recover, space),
        locate=partial(_locate, space),
        unit=unit_of(problem),
    )


def _recover(space: Features, x: Floats, z: Floats, _: Floats) -> Answer:
    n, d = space.V.shape
    return space.answer(alpha=z[:n], beta=x[d:], w=x[:d])


def _locate(space: Features, start: Answer) -> Iterate:
    alpha, b = space.numbers(start)
    return Iterate(np.append(space.V.T @ alpha, [b] * len(space.e)), alpha, np.empty(0))


def cvxpy_form(problem: Problem) -> CvxpyForm:
    import cvxpy as cp

    check_applies("hard_margin", problem)
    space = Features(problem)
    w, (b, yb, _) = cp.Variable(space.V.shape[1], name="w"), space.cvxpy_offsets()
    margins = space.V @ w + yb >= 1
    posed = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2), [margins])
    return CvxpyForm(posed, partial(space.primal_answer, margins, b, w))


def cvxpy_problem(problem: Problem) -> "cvxpy.Problem":
    return cvxpy_form(problem).posed
