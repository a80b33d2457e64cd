"""epsilon-SVR: minimise |w|^2 / 2 + sum_i C_i max(0, |y_i - f(x_i)| - epsilon), or its square."""

from typing import TYPE_CHECKING, Any

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.problems.families.family import Family, Parameters
from qpsvm.problems.terms import Terms

if TYPE_CHECKING:
    from qpsvm.verifier.certificate import Certificate


def pose(y: Floats, weights: Floats, given: Parameters) -> Terms:
    C = given.prices(weights)
    return Terms(
        target=y,
        lower=-C,
        upper=C,
        signs=np.ones(len(y)),
        epsilon=given.epsilon,
        squared=given.squared,
        looseness=given.looseness,
    )


def columns(found: "Certificate") -> dict[str, Any]:
    residuals = found.terms.target - found.scores
    return {
        "y": found.terms.target,
        "prediction": found.scores,
        "residual": residuals,
        "slack": np.maximum(0, np.abs(residuals) - found.epsilon),
    }


def headlines(found: "Certificate") -> dict[str, str]:
    return {"epsilon": f"{found.epsilon:.6g}"}


def why_constant(found: "Certificate") -> str:
    spread = found.terms.spread
    if spread == 0:
        return "All the targets are equal."
    if found.epsilon > 0.9 * spread:
        return (
            f"A tube of epsilon={found.epsilon:g} holds all or nearly all of the targets, which "
            f"lie within {spread:.3g} of a constant. Lower epsilon, or standardise the targets."
        )
    return (
        f"C is too small for targets that vary by {spread:.3g}, or the kernel sees no pattern in "
        "them. Raise C, standardise the targets, or try another kernel or gamma."
    )


FAMILY = Family(
    name="epsilon_svr",
    task="regression",
    parameters=("C", "epsilon", "squared", "intercept"),
    pose=pose,
    kinds=("inside the tube", "on the tube", "outside the tube"),
    columns=columns,
    headlines=headlines,
    why_constant=why_constant,
)
