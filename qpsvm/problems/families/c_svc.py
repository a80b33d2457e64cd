"""C-SVC: minimise |w|^2 / 2 + sum_i C_i max(0, 1 - y_i f(x_i)), or its square."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.problems.families.family import Family, Parameters
from qpsvm.problems.terms import Terms

if TYPE_CHECKING:
    from qpsvm.verifier.certificate import Certificate


def pose(y: Floats, weights: Floats, given: Parameters) -> Terms:
    C = given.prices(weights, may_be_hard=True)
    return Terms(
        target=y,
        lower=np.where(y < 0, -C, 0),
        upper=np.where(y > 0, C, 0),
        signs=y,
        squared=given.squared and math.inf > given.C,  # a hard margin has no loss to square
        looseness=given.looseness,
    )


def columns(found: "Certificate") -> dict[str, Any]:
    margins = found.margins / found.divisor
    return {
        "y": found.y.astype(int),
        "slack": np.maximum(0, 1 - margins),
        "functional_margin": margins,
        "geometric_margin": found.margins / found.w_norm if found.w_norm else np.nan,
    }


def headlines(found: "Certificate") -> dict[str, str]:
    return {"margin width": f"{found.margin_width:.6g}"} if found.has_bounds else {}


def why_constant(_: "Certificate") -> str:
    return (
        "At this C, no direction that the kernel offers repays its length. Raise C, balance the "
        "classes' weights, or try another kernel or gamma."
    )


FAMILY = Family(
    name="c_svc",
    task="classification",
    parameters=("C", "squared", "intercept"),
    pose=pose,
    kinds=("outside", "on", "inside"),
    columns=columns,
    headlines=headlines,
    why_constant=why_constant,
)
