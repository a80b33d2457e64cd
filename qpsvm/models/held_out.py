"""Each training row's value in each of its parts, from a model that was not trained on it.

A fold is the same problem with other weights, and none on the rows that it holds out. A solve gives
f at those rows too, and the folds share all that is known about the kernel.
"""

import math
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.gram import Gram
from qpsvm.models.batch import solve_batch
from qpsvm.models.ledger import Ledger
from qpsvm.models.pairs import pair_numbers
from qpsvm.models.parallel import map_solves
from qpsvm.models.sigmoids import fit_sigmoids
from qpsvm.numerics.compiled import clock
from qpsvm.numerics.threads import limit_threads, thread_count
from qpsvm.problems.problem import Problem
from qpsvm.problems.status import Status

if TYPE_CHECKING:
    from qpsvm.models.training import PathFit

FOLDS = 5
NEAR = 1e-3  # the gap within which an answer of the batch is not solved again alone


def deal(owners: Indices, weights: Floats, seed: int) -> Floats:
    """For each fold, a factor on each row's weight. It is 0 for the rows that the fold holds out.

    Each class is dealt round the folds, unless it is one row. The rows that stay are weighed so
    that every class keeps the same share of its weight. A feasible nu then stays feasible.
    """
    rows = np.flatnonzero(owners >= 0)
    rows = rows[np.argsort(owners[rows] + np.random.default_rng(seed).random(len(rows)) / 2)]
    own = owners[rows]
    sizes, firsts = np.bincount(own), own.searchsorted(own)
    folds = np.where(sizes[own] > 1, (np.arange(len(rows)) - firsts) % FOLDS, -1)
    kept = folds != np.arange(folds.max() + 1)[:, None]
    heads = np.cumsum(sizes) - sizes
    left = np.add.reduceat(kept * weights[rows], heads[sizes > 0], axis=1)
    factors = np.zeros((len(kept), len(owners)))
    factors[:, rows] = kept * np.bincount(own, weights[rows])[own] / left[:, own]
    return factors * _share(len(kept))


def _share(folds: int) -> float:
    return 1 - 1 / folds if folds else 1.0


def cross_validated_sigmoids(run: "PathFit", C: float, ledger: Ledger) -> Floats:
    """The sigmoids for the model that `ledger` certifies."""
    weights = run.prepared.counted.weights  # without the classes' own, which would bend the odds
    weights = np.ones(len(ledger.owners)) if weights is None else weights
    folds = Folds(ledger, deal(ledger.owners, weights, run.settings.seed), run.deadline)
    # There are no folds if every class is one row.
    if len(folds.factors) and run.batch and clock() < run.deadline:
        folds.solve_together(*run.batch, linear=run.prepared.kernel.name == "linear")
    folds.solve_apart(run, C)
    if missing := np.count_nonzero(~folds.solved):
        cause = "time_limit ran out" if clock() >= run.deadline else "nu is too small for them"
        warnings.warn(
            f"The probabilities may be overconfident: {missing:,} of the {folds.solved.size:,} "
            f"fits on folds gave no model, as {cause}. Their rows have the final model's values.",
            stacklevel=2,
        )
    return fit_sigmoids(ledger, folds.values, weights)


class Folds:
    """`values` is laid out as the ledger's scores. It has the model's own until a fold gives one.

    `solved` says which folds have done so, for which parts.
    """

    def __init__(self, ledger: Ledger, factors: Floats, deadline: float) -> None:
        self.ledger, self.factors, self.deadline = ledger, factors, deadline
        self.solved: NDArray[np.bool_] = np.zeros((len(factors), len(ledger)), bool)
        count = len(ledger.labels)
        self.places: Any = np.arange(count)[:, None]  # the part of each value
        if not ledger.against_rest:
            self.places = pair_numbers(count)[:, ledger.owners]
        self.values = ledger.scores / ledger.divisors[self.places]

    def solve_together(self, pairs: Indices, gram: Gram, linear: bool) -> None:
        ledger, factors = self.ledger, self.factors[:, None, None]
        losses = np.repeat(ledger.losses[None], len(factors), axis=0)
        losses[:, :, 1:] = np.where(factors > 0, losses[:, :, 1:], 0) * factors  # C may be infinite
        numbers = np.repeat(ledger.numbers[None], len(factors), axis=0)
        numbers["primal"] = numbers["complementarity"] = math.nan
        numbers["budget"] *= _share(len(factors))
        scores, unread = np.zeros((len(factors), *self.values.shape)), np.zeros(self.values.shape)
        each = [
            replace(ledger, losses=own, alpha=unread, scores=f, numbers=found, findings={})
            for own, f, found in zip(losses, scores, numbers, strict=True)
        ]
        solve_batch(pairs, gram, linear, each, None, self.deadline, lambda _: None, chained=False)
        with np.errstate(invalid="ignore"):
            gaps = (numbers["primal"] - numbers["dual"]) / numbers["scale"]
        gaps = np.where(ledger.has_bounds, gaps, numbers["complementarity"])
        self.solved = gaps <= np.maximum(NEAR, numbers["tol"])
        divisors = np.where(numbers["epsilon"] < 0, -numbers["epsilon"], 1.0)
        fold, rows = np.nonzero((self.factors == 0) & (ledger.owners >= 0))
        at = fold, self.places[:, rows]
        found = scores[fold, :, rows].T / divisors[at]
        self.values[:, rows] = np.where(self.solved[at], found, self.values[:, rows])

    def solve_apart(self, run: "PathFit", C: float) -> None:
        places, owners = np.flatnonzero(~self.solved.all(axis=0)).tolist(), self.ledger.owners

        def solve_part(place: int) -> None:
            if clock() >= self.deadline:
                return
            problem, rows = run.prepared.posed(place, C)

            def solve_fold(fold: int) -> None:
                factors = self.factors[fold, rows]
                held = (factors == 0) & (owners[rows] >= 0)
                if held.any():
                    if (f := values_of(problem.with_C(C, factors))) is None:
                        return
                    lines = self.ledger.part(place).lines(owners[rows[held]])
                    self.values[lines, rows[held]] = f[held]
                self.solved[fold, place] = True

            map_solves(solve_fold, np.flatnonzero(~self.solved[:, place]).tolist())

        def values_of(problem: Problem) -> Floats | None:
            if clock() >= self.deadline:
                return None
            try:
                solution = run.solved(problem, None, sharers=sharers)
            except ValueError:
                if run.prepared.family.needs_direction:  # w = 0 in this fold alone
                    return None
                raise
            found = solution.certificate
            if found is None or solution.status is Status.time_limit:
                return None
            return found.scores / found.divisor

        if places and clock() < self.deadline:  # a user's function may not be safe under threads
            with limit_threads(1 if run.prepared.kernel.name == "callable" else None):
                sharers = min(thread_count(), len(places) if len(places) > 1 else FOLDS)
                map_solves(solve_part, places, run.progress)
