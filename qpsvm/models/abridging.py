"""Certificates without the rows that have no multiplier and no loss, for a model file.

Such a row adds nothing to a bound or a residual, and most rows of a large data set are like that.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from qpsvm.common.arrays import Indices
from qpsvm.models.ledger import Ledger
from qpsvm.models.pairs import pair_numbers


def abridged(ledger: Ledger) -> Ledger:
    """The same summaries. A score is NaN where its part omits the row."""
    count, owners = len(ledger.labels), ledger.owners
    kept, omitted = np.zeros(ledger.scores.shape, bool), np.zeros(len(ledger), np.intp)
    lines = np.arange(len(kept))
    pairs = pair_numbers(count) if count and not ledger.against_rest else None
    # Without a verdict the rows are the evidence, and without bounds they all decide rho's sign.
    whole = ~ledger.verified | (ledger.numbers["exact_budget"] & ~ledger.has_bounds)
    for own in np.unique(owners[owners >= 0]).tolist():
        rows = np.flatnonzero(owners == own)
        if pairs is None:
            used, places, positive = lines, lines, lines == own
        else:
            used = lines[lines != own]
            places, positive = pairs[used, own], used < own
        matter = _that_matter(ledger, rows, used, places, positive) | whole[places, None]
        kept[np.ix_(used, rows)] = matter
        omitted[places] += len(rows) - matter.sum(axis=1)
    scores, owners = np.where(kept, ledger.scores, np.nan), np.where(kept.any(axis=0), owners, -1)
    return replace(ledger, owners=owners, scores=scores, omitted=omitted)


def _that_matter(
    ledger: Ledger, rows: Indices, lines: Indices, places: Indices, positive: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """For the rows of one class in each of its parts: whether a summary depends on them."""
    numbers, f = ledger.numbers[places, None], ledger.scores[np.ix_(lines, rows)]
    losses = ledger.losses[:, :, rows]
    targets = losses[positive.astype(int), 0]
    residuals = targets - f
    two_sided = losses[1, 1, 0] < 0 < losses[1, 2, 0]
    past = np.abs(residuals) if two_sided else np.where(positive[:, None], residuals, -residuals)
    excess = past - numbers["epsilon"]
    # The best intercepts may lie beyond a row whose loss all but begins.
    near = np.sqrt(numbers["tol"]) * np.minimum(excess.min(axis=1, keepdims=True), 0)
    idle = (excess < near) & (ledger.alpha[np.ix_(lines, rows)] == 0)
    matter = ~idle
    for values in f, targets, residuals:  # whose ends say if the model is constant, and bound b
        for signed in values, -values:
            matter[np.arange(len(f)), np.where(idle, signed, np.inf).argmin(axis=1)] = True
    return matter
