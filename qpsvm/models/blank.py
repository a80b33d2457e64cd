"""The ledger before any solving: each part is the model f = 0, with the bounds that this has."""

import math
from dataclasses import replace

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats, Indices
from qpsvm.models.labelled import Labelled
from qpsvm.models.ledger import NUMBERS, Ledger
from qpsvm.models.parts import pair_classes, part_count
from qpsvm.numerics.summation import SAFETY
from qpsvm.problems.families.family import Family, Parameters, sum_from_below


def blank_ledger(
    sides: tuple[Labelled, Labelled],
    codes: list[int],
    against_rest: bool,
    family: Family,
    parameters: Parameters,
    tol: float,
) -> Ledger:
    """`sides` is the data as weighted on a part's negative side, and on its positive side.

    `codes` has the classes that take part. A model without classes must have its one part entered.
    """
    data, count = sides[0], len(codes)
    n, position = len(data.codes), np.full(len(data.labels) or 1, count)
    position[codes] = np.arange(count)
    weights = np.ones((2, n))
    if data.weights is not None or sides[1].weights is not None:
        weights[:] = [np.ones(n) if side.weights is None else side.weights for side in sides]
    owners = np.where(weights[0] > 0, position[data.codes], -1)
    y = np.ones((2, n))
    y[:] = [[-1 if count else 1], [1]] if data.targets is None else data.targets
    if count and "nu" in family.parameters:  # the limit on nu is each part's own
        terms = family.pose(y.ravel(), weights.ravel(), replace(parameters, intercept="none"))
    else:
        terms = family.pose(y.ravel(), weights.ravel(), parameters)
    losses = np.array([terms.target, terms.lower, terms.upper]).reshape(3, 2, n)
    numbers = np.zeros(part_count(count, against_rest), NUMBERS)
    numbers["tol"], numbers["looseness"], numbers["budget"] = tol, parameters.looseness, math.nan
    numbers["squared"], numbers["exact_budget"] = terms.squared, terms.exact_budget
    numbers["tube"], numbers["total"] = terms.epsilon, terms.total / 2  # each row was posed twice
    if not count and terms.budget is not None:
        numbers["budget"] = terms.budget / 2
    if count and terms.exact_budget:  # rho is 0, and so is the loss. No dual point is known.
        numbers["dual"], numbers["scale"], numbers["dual_feasibility"] = -math.inf, math.inf, 1
        if not against_rest:
            numbers["budget"] = _budgets(owners, weights[0], count, parameters)
    elif count:  # each row costs its price
        negative, positive = (np.bincount(owners + 1, C)[1:] for C in (-losses[1, 0], losses[2, 1]))
        if terms.hard:
            loss, numbers["primal_feasibility"] = np.array(math.inf), 1
        elif against_rest:
            loss = positive[:count] + np.where(np.eye(count, len(negative)), 0, negative).sum(
                axis=1
            )
        else:
            earlier, later = pair_classes(count)
            loss = negative[earlier] + positive[later]
        numbers["primal"] = numbers["scale"] = loss * (1 + SAFETY * (n + 2) * ROUNDOFF)
        numbers["complementarity"] = not terms.hard
    losses = losses.swapaxes(0, 1).copy()
    alpha, scores = np.zeros((count or 1, n)), np.zeros((count or 1, n))
    labels = data.labels[codes].tolist()
    return Ledger(family.name, labels, against_rest, owners, losses, alpha, scores, numbers)


def _budgets(owners: Indices, weights: Floats, count: int, parameters: Parameters) -> Floats:
    """nu times each pair's weight, and no more than its lighter class can match."""
    totals = np.array([sum_from_below(weights[owners == own]) for own in range(count)])
    earlier, later = (totals[side] for side in pair_classes(count))
    return np.minimum(parameters.nu * (earlier + later), 2 * np.minimum(earlier, later))
