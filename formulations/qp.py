"""A general QP as it is given, but for the inequalities that limit nothing."""

from typing import Any

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.formulations.forms import CvxpyForm, Posed, unit_of
from qpsvm.problems.answers import Answer
from qpsvm.problems.qp import QP, Iterate, QPAnswer


def matrices(qp: QP) -> Posed:
    limited = np.isfinite(qp.h)

    def recover(x: Floats, z: Floats, y: Floats) -> Answer:
        every = np.zeros(len(limited))
        every[limited] = z
        return qp.recover(x, every, y)

    def locate(start: Answer) -> Iterate:
        assert isinstance(start, QPAnswer)
        return Iterate(start.x, start.z[limited], start.y)

    return Posed(
        hessian=qp.P,
        q=qp.q,
        G=qp.G[limited],
        h=qp.h[limited],
        A=qp.A,
        b=qp.b,
        variables=qp.variables,
        structure=None,
        to_answer=recover,
        locate=locate,
        unit=unit_of(qp),
        may_vanish=True,
    )


def cvxpy_form(qp: QP) -> CvxpyForm:
    import cvxpy as cp

    posed, x = matrices(qp), cp.Variable(len(qp.q), name="x")
    square = cp.quad_form(x, cp.psd_wrap(qp.P)) if abs(qp.P).max() else 0  # `QP` has checked it
    below = [posed.G @ x <= posed.h] if len(posed.h) else []
    equal = [posed.A @ x == posed.b] if len(posed.b) else []

    def known(values: Any, like: Floats) -> Floats:
        return np.full(len(like), np.nan) if values is None else np.ravel(values)

    def recover() -> Answer:
        z, y = (rows[0].dual_value if rows else None for rows in (below, equal))
        return posed.recover(known(x.value, qp.q), known(z, posed.h), known(y, posed.b))

    objective = cp.Minimize(square / 2 + qp.q @ x + qp.constant)
    return CvxpyForm(cp.Problem(objective, below + equal), recover)
