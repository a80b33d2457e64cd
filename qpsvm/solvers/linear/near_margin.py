"""Solving exactly for the variables near the margin, between rounds of coordinate descent.

Single coordinates crawl where rows are nearly parallel, and this settles such rows together. It
minimises the function that the sweeps do, with a far heavier penalty on the sums.
"""

import math

import numpy as np

from qpsvm.common.arrays import Indices
from qpsvm.numerics import costs
from qpsvm.solvers.blocks.active_set import pivot
from qpsvm.solvers.blocks.second_order import descend
from qpsvm.solvers.dual import CLEARANCE
from qpsvm.solvers.linear.damping import Damped
from qpsvm.solvers.linear.state import LinearState

BLOCK = 2500  # variables that can be solved for together
PENALTY = 10.0  # as a share of the mean |x|^2
STEPS = 10  # of SMO for each variable, before the pivots


def near_margin(state: LinearState) -> Indices:
    violations = state.violations()
    return np.flatnonzero(violations >= -max(violations.max(), 0) / 2 - 0.01 * state.margin)


def block_cost(damped: Damped, block: Indices) -> float:
    if len(block) > BLOCK:
        return math.inf
    return damped.products.cost(damped.state.dual.rows[block]) + costs.exact_block(len(block))


def solve_block(state: LinearState, damped: Damped, block: Indices) -> float:
    """Return the work that it took, which is 0 if it changed nothing."""
    dual, size, work = state.dual, len(block), block_cost(damped, block)
    c, lower, upper, signs = (part[block] for part in (dual.c, dual.lower, dual.upper, dual.signs))
    room = np.minimum(c - lower, upper - c).sum()
    if not size or np.abs(state.misses()).sum() > room + state.total * state.goal:
        return 0.0  # the block could not put the sums right, and the penalty would throw b far off
    penalty, following, budget_penalty = state.penalties(PENALTY * damped.squares.mean() or 1.0)

    def offsets() -> tuple[float, float]:
        total, spent = state.excesses()
        return following * (state.b + penalty * total), state.epsilon + budget_penalty * spent

    # Steps in pairs keep a sum, which one more variable with no limits and no effect takes up.
    K, (b, epsilon) = np.zeros((size + 1, size + 1)), offsets()
    np.add(damped.products.block(dual.rows[block]), following * penalty, out=K[:-1, :-1])
    K[np.diag_indices(size)] += dual.ridge[block]
    if budget_penalty:
        K[:-1, :-1] += np.outer(budget_penalty * signs, signs)
    residual = np.append(state.residual[block] - b - signs * (epsilon - state.epsilon), 0)
    box = np.append(c, 0), np.append(lower, -math.inf), np.append(upper, math.inf)
    finest = max(state.rounding, CLEARANCE * state.goal * state.margin) / 2
    steps = descend(K, residual, box, None, state.violations().max() / 100, STEPS * size)
    pivots = pivot(K, residual, box, None, finest)[0]
    dual.steps += steps + pivots

    damped.assign(block, box[0][:-1])
    state.b, state.epsilon = offsets()
    return work + costs.pivots(pivots, size)
