"""nu-SVC: minimise |w|^2 / 2 - nu W rho + sum_i u_i max(0, rho - y_i f(x_i)).

The u_i are the rows' weights, and W is their sum. The model that predicts is f / rho.
"""

from dataclasses import replace
from decimal import ROUND_FLOOR, Context
from typing import TYPE_CHECKING

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.problems.families import c_svc
from qpsvm.problems.families.family import Parameters, sum_from_below
from qpsvm.problems.terms import Terms

if TYPE_CHECKING:
    from qpsvm.verifier.certificate import Certificate


def pose(y: Floats, weights: Floats, given: Parameters) -> Terms:
    most = W = sum_from_below(weights)
    if given.intercept == "free":  # each class must supply half of the budget
        most = 2 * min(sum_from_below(weights[y > 0]), sum_from_below(weights[y < 0]))
    if given.nu * W > most * (1 + 1e-14):
        limit = Context(6, ROUND_FLOOR).create_decimal(most / W * (1 + 1e-15)).normalize()
        raise ValueError(
            f"nu={given.nu:g} is infeasible. The largest feasible nu is {limit}, which is twice "
            "the lighter class's share of the weight."
        )
    terms = c_svc.pose(y, weights, replace(given, C=1.0))
    return replace(
        terms, target=np.zeros(len(y)), budget=min(given.nu * W, most), exact_budget=True
    )


def headlines(found: "Certificate") -> dict[str, str]:
    return {**c_svc.headlines(found), "rho": f"{-found.epsilon:.6g}"}


def why_constant(_: "Certificate") -> str:
    return (
        "nu is too small for classes that overlap this much: the optimum has w = 0, to within "
        "rounding, and so there is no classifier. Raise nu, or use a more flexible kernel."
    )


FAMILY = replace(
    c_svc.FAMILY,
    name="nu_svc",
    parameters=("nu", "intercept"),
    pose=pose,
    headlines=headlines,
    why_constant=why_constant,
    needs_direction=True,
)
