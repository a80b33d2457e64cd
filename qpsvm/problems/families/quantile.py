"""Quantile regression: a row above f costs C_i tau a unit, and one below it C_i (1 - tau).

At the optimum, about a share tau of the rows' weight lies below f.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from qpsvm.common.arrays import Floats
from qpsvm.problems.families import epsilon_svr
from qpsvm.problems.families.family import Parameters
from qpsvm.problems.terms import Terms

if TYPE_CHECKING:
    from qpsvm.verifier.certificate import Certificate


def pose(y: Floats, weights: Floats, given: Parameters) -> Terms:
    terms, tau = epsilon_svr.pose(y, weights, given), given.quantile
    return replace(terms, lower=(1 - tau) * terms.lower, upper=tau * terms.upper, epsilon=0.0)


def headlines(found: "Certificate") -> dict[str, str]:
    return {"below the fit": f"{(found.terms.target < found.scores).mean():.1%} of the rows"}


FAMILY = replace(
    epsilon_svr.FAMILY,
    name="quantile",
    parameters=("C", "quantile", "intercept"),
    pose=pose,
    kinds=("near the fit", "on the fit", "off the fit"),
    headlines=headlines,
)
