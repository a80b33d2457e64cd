"""One-class: minimise |w|^2 / 2 + nu W b + sum_i u_i max(0, -f(x_i)). An outlier has f < 0.

The u_i are the rows' weights, and W is their sum. b is LIBSVM's -rho.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.problems.families.family import Family, Parameters, sum_from_below
from qpsvm.problems.terms import Terms

if TYPE_CHECKING:
    from qpsvm.verifier.certificate import Certificate


def pose(ones: Floats, weights: Floats, given: Parameters) -> Terms:
    zeros, total = np.zeros(len(ones)), given.nu * sum_from_below(weights)
    return Terms(target=zeros, lower=zeros, upper=weights, signs=ones, total=total)


def columns(found: "Certificate") -> dict[str, Any]:
    return {"slack": np.maximum(0, -found.scores), "decision_value": found.scores}


def headlines(found: "Certificate") -> dict[str, str]:
    return {"outliers": f"{np.count_nonzero(found.scores < 0)} of {found.row_count} rows"}


def why_constant(found: "Certificate") -> str:
    if found.zero_optimum:
        return (
            "The rows surround the origin, so no plane parts them from it, and every point counts "
            "as inside. Use the RBF kernel, or leave the data uncentred."
        )
    return "The kernel sees all the rows as alike, or each as alone. Try another gamma."


FAMILY = Family(
    name="one_class",
    task="detection",
    parameters=("nu",),
    pose=pose,
    kinds=("inside", "on the boundary", "outlier"),
    columns=columns,
    headlines=headlines,
    why_constant=why_constant,
)
