"""Solving exactly for the variables near the margin, between rounds of coordinate descent.

Single coordinates crawl where rows are nearly parallel, and this settles such rows together.
"""

import math

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.solvers.blocks.active_set import pivot
from qpsvm.solvers.blocks.second_order import descend
from qpsvm.solvers.blocks.step import Box
from qpsvm.solvers.dual import CLEARANCE
from qpsvm.solvers.linear.damping import Damped
from qpsvm.solvers.linear.state import LinearState
from qpsvm.solvers.optimality import survey

BLOCK = 1500  # variables that can be solved for together. Of more, the worst few are.


def solve_near_margin(state: LinearState, damped: Damped) -> None:
    dual, violations = state.dual, state.violations()
    worst, terms = max(violations.max(), 0), dual.terms
    block = np.flatnonzero(violations >= -worst / 2 - 0.01 * state.margin)
    if len(block) > BLOCK:
        block = block[np.argsort(-violations[block])[: BLOCK // 8]]
    c, lower, upper, signs = (part[block] for part in (dual.c, dual.lower, dual.upper, dual.signs))
    room = np.minimum(np.minimum(c - lower, upper - c), np.abs(dual.c).max())
    if (change := _rebalancing(state, room, signs)) is None:
        return
    K = damped.gram.block(dual.rows[block])
    K[np.diag_indices(len(block))] += dual.ridge[block]
    residual, c = state.residual[block] - np.einsum("ij,j", K, change), c + change

    def minimise(K: Floats, residual: Floats, box: Box, groups: Floats | None = None) -> Floats:
        finest = max(state.rounding, CLEARANCE * state.goal * state.margin) / 2
        dual.steps += descend(K, residual, box, groups, worst / 100, 10 * len(block))
        dual.steps += pivot(K, residual, box, groups, finest)[0]
        return box[0]

    # The three cases are those of `smo/paired.py`.
    if terms.free_intercept:
        c = minimise(K, residual, (c, lower, upper), signs if dual.budget else None)
        state.level(residual, (c, lower, upper), signs)
    elif dual.budget:
        residual = signs * (residual - terms.looseness * (dual.c.sum() + change.sum()))
        box = signs * c, np.zeros(len(c)), upper - lower
        c = signs * minimise((K + terms.looseness) * np.outer(signs, signs), residual, box)
        state.epsilon += survey(residual, *box)[2]
    else:
        K, residual = np.pad(K, (0, 1)), np.append(residual, terms.looseness * dual.c.sum())
        K[-1, -1] = terms.looseness
        box = np.append(c, 0), np.append(lower, -math.inf), np.append(upper, math.inf)
        c = minimise(K, residual, box)[:-1]

    sums = state.v[damped.columns]
    state.assign(block, c)
    damped.rejoin()
    state.w[damped.columns] += damped.roots**2 * (state.v[damped.columns] - sums)
    if not terms.free_intercept:
        state.b = terms.looseness * dual.c.sum()


def _rebalancing(state: LinearState, room: Floats, signs: Floats) -> Floats | None:
    """A change that puts the sums right, in proportion to each variable's room, if there is one."""
    total, budget = state.misses()
    if not state.dual.terms.free_intercept:
        groups = [(room * signs, budget)]
    elif state.dual.budget:
        groups = [(room * (signs == sign), (total + sign * budget) / 2) for sign in (1, -1)]
    else:
        groups = [(room, total)]
    change = np.zeros(len(room))
    for own, miss in groups:
        if miss and not abs(miss) < np.abs(own).sum():
            return None
        change -= own * (miss and miss / np.abs(own).sum())
    return change
