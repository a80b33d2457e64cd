"""The two-variable step that every SMO variant takes.

The solvers minimise 1/2 c'Kc - target'c over lower <= c <= upper with sum(c) fixed. In a C-SVC,
c = y * alpha and the target is y. The residual target - Kc is the negative gradient, and equals b
on every free row.
"""

from qpsvm.common.arrays import Floats
from qpsvm.numerics.compiled import inlined

Box = tuple[Floats, Floats, Floats]  # c, lower and upper


@inlined
def take_step(
    c: Floats, lower: Floats, upper: Floats, i: int, j: int, slope: float, curvature: float
) -> float:
    """Raise c[i] and lower c[j] by the best amount that the box allows, and return that amount.

    `slope` is residual[i] - residual[j] > 0, and `curvature` is K[i,i] + K[j,j] - 2 K[i,j] > 0.
    """
    room_i, room_j = upper[i] - c[i], c[j] - lower[j]
    amount = min(slope / curvature, room_i, room_j)
    c[i] = upper[i] if amount == room_i else c[i] + amount  # land on a bound exactly
    c[j] = lower[j] if amount == room_j else c[j] - amount
    return amount
