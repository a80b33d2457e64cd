"""A general QP as it is given, but for the inequalities that limit nothing."""

from functools import partial
from typing import Any

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.formulations.forms import CvxpyForm, Posed, unit_of
from qpsvm.formulations.printing import Legend, Names
from qpsvm.problems.answers import Answer
from qpsvm.problems.qp import QP, Iterate, QPAnswer


def matrices(qp: QP) -> Posed:
    limited = np.isfinite(qp.h)
    legend = Legend(
        [Names("x[{}]", range(len(qp.q)))],
        [Names("row {}", np.flatnonzero(limited))],
        [Names("row {}", range(len(qp.b)))],
    )
    return Posed(
        hessian=qp.P,
        q=qp.q,
        G=qp.G[limited],
        h=qp.h[limited],
        A=qp.A,
        b=qp.b,
        variables=qp.variables,
        legend=legend,
        structure=None,
        to_answer=partial(_recover, qp, limited),
        locate=partial(_locate, limited),
        unit=unit_of(qp),
        may_vanish=True,
    )


def _recover(qp: QP, limited: Floats, x: Floats, z: Floats, y: Floats) -> Answer:
    every = np.zeros(len(limited))
    every[limited] = z
    return qp.recover(x, every, y)


def _locate(limited: Floats, start: Answer) -> Iterate:
    assert isinstance(start, QPAnswer)
    return Iterate(start.x, start.z[limited], start.y)


def cvxpy_form(qp: QP) -> CvxpyForm:
    import cvxpy as cp

    posed, x = matrices(qp), cp.Variable(len(qp.q), name="x")
    square = cp.quad_form(x, cp.psd_wrap(qp.P)) if abs(qp.P).max() else 0  # `QP` has checked it
    below = [posed.G @ x <= posed.h] if len(posed.h) else []
    equal = [posed.A @ x == posed.b] if len(posed.b) else []
    objective = cp.Minimize(square / 2 + qp.q @ x + qp.constant)
    return CvxpyForm(cp.Problem(objective, below + equal), partial(_read, posed, x, below, equal))


def _read(posed: Posed, x: Any, below: list[Any], equal: list[Any]) -> Answer:
    def known(values: Any, like: Floats) -> Floats:
        return np.full(len(like), np.nan) if values is None else np.ravel(values)

    z, y = (rows[0].dual_value if rows else None for rows in (below, equal))
    return posed.recover(known(x.value, posed.q), known(z, posed.h), known(y, posed.b))
