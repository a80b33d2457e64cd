"""One check of convexity on all the rows, to stand for that of each pair of classes."""

import math

from qpsvm.common.arrays import Indices
from qpsvm.kernels.convexity import CheckedGram, checked_gram
from qpsvm.models.ledger import CONVEXITIES, Ledger
from qpsvm.models.prepared import Prepared
from qpsvm.numerics import costs
from qpsvm.verifier.indefinite import NO_BOUNDS


def checked_whole(prepared: Prepared, hard: bool, seconds: float) -> CheckedGram | None:
    """The kernel for a batch, unless each pair had better be checked and solved alone."""
    settings, X, rows = prepared.settings, prepared.data.X, prepared.data.rows
    pair_check = 0 if settings.assume_psd else costs.cholesky(2 * len(rows) / len(prepared.codes))
    apart = costs.solved_pair(0, 0, False) + pair_check
    quick = costs.cholesky(len(rows)) < min(prepared.part_count * apart, 1e9 * seconds / 2)
    if not quick or 16 * X.shape[0] ** 2 > settings.cache_size * 2**20:
        return None
    try:
        found = checked_gram(prepared.kernel, X, rows, True, lenient=True, assume_psd=False)
    except ValueError:
        return None  # `Problem` says what is wrong, and for which classes
    if found is None or found.gram is not found.given:  # a repaired matrix has two objectives
        return None
    if found.convexity == "checked":
        return found._replace(convexity="assumed") if settings.assume_psd else found
    plain = not (hard or settings.assume_psd or prepared.family.needs_direction)
    return found if plain and found.convexity == "indefinite" else None


def note_convexity(ledger: Ledger, places: Indices, convexity: str) -> None:
    """Record it for parts that no `Problem` has checked."""
    ledger.numbers["convexity"][places] = CONVEXITIES.index(convexity)
    if convexity in NO_BOUNDS:
        ledger.numbers["primal"][places] = ledger.numbers["dual"][places] = math.nan
        ledger.numbers["complementarity"][places] = math.inf  # it is now the verdict
        ledger.findings.update(dict.fromkeys(places.tolist(), (NO_BOUNDS[convexity],)))
