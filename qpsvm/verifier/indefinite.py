"""What is left of a certificate if the kernel may not be positive semidefinite."""

import math
from dataclasses import replace

import numpy as np

from qpsvm.common.messages import argument
from qpsvm.verifier.certificate import Certificate
from qpsvm.verifier.vectors import Vectors

NO_BOUNDS = {
    "indefinite": (
        "The kernel is not positive semidefinite on these rows, as is usual for the sigmoid, or "
        "for a Gram matrix that was rounded to a few digits. So nothing bounds the optimum, and "
        "only the KKT conditions can be verified."
    ),
    "unchecked": (
        "There are too many rows to check that the kernel is positive semidefinite, so only the "
        "KKT conditions can be verified. If you know that it is, pass "
        + argument("assume_psd", True)
        + " for bounds."
    ),
}


def without_bounds(found: Certificate, vectors: Vectors) -> Certificate:
    """The KKT residuals alone, with each score at its worst within rounding."""
    terms, scale = found.terms, found.scale
    if not (terms.homogeneous or found.zero_optimum):
        # Negative curvature can swell the objective past this, its limit under a true kernel.
        scale = min(scale, float(np.abs(found.alpha).sum()) * terms.spread) or scale
    if not 0 < scale < math.inf:
        return replace(found, primal=math.nan, dual=math.nan, complementarity=math.inf)
    f, errors = found.scores, vectors.model.scores.errors
    errors = errors + 2 * np.spacing(np.abs(f) + np.abs(terms.target) + abs(found.epsilon))
    plain, *moved = (
        terms.row_gaps(vectors.feasible, scores, found.epsilon)
        for scores in (f, f - errors, f + errors)
    )
    worst, spent = np.maximum(*moved).sum(), np.abs(found.alpha).sum()
    unspent = 0.0 if terms.budget is None else abs(found.epsilon * (terms.budget - spent))
    if 0 < terms.looseness < math.inf:
        unspent += (found.b - terms.looseness * vectors.feasible.sum()) ** 2 / terms.looseness / 2
    return replace(
        found,
        primal=math.nan,
        dual=math.nan,
        scale=scale,
        complementarity=float(worst + unspent) / scale,
        rounding=float(worst - plain.sum()),
    )
