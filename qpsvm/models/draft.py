"""A model in the making: its parts' answers are entered one by one, and then put together."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Floats, Indices, Matrix, stacked
from qpsvm.models.certificates import PairCertificate, constancy
from qpsvm.models.ledger import ENDINGS
from qpsvm.models.model import Model, read_by
from qpsvm.models.pairs import pair_numbers, pair_weights, usual_precedence
from qpsvm.models.prepared import Prepared
from qpsvm.problems.status import Status
from qpsvm.runs.solution import Solution


class NotSeparableError(ValueError):
    """A hard margin was asked for, and two classes have none. `certificate` holds the evidence."""

    certificate: PairCertificate


class Draft:
    """`weights` has w for the parts whose multipliers do not give it."""

    def __init__(self, prepared: Prepared, C: float) -> None:
        self.prepared, self.C, self.ledger = prepared, C, prepared.blank(C)
        self.weights: dict[int, Matrix] = {}

    def enter(self, place: int, solution: Solution, rows: Indices) -> None:
        if solution.certificate is None:
            kind = ValueError if solution.status is Status.skipped else RuntimeError
            raise kind(f"The {solution.backend} backend gave no model. " + solution.message)
        found = solution.certificate
        if found.w is not None:
            w = found.w[None] / found.divisor
            self.weights[place] = (
                sparse.csr_array(w) if sparse.issparse(self.prepared.data.X) else w
            )
        certificate = PairCertificate.of(
            found,
            rows,
            classes=self.prepared.classes_of(place),
            findings=constancy(found) if found.optimal else (solution.message,),
            iterations=solution.effort or solution.iterations or 0,
            ending=solution.status if solution.status in ENDINGS else Status.inaccurate,
        )
        no_separator = solution.problem.hard_margin and math.isinf(found.primal)
        if no_separator and solution.status is not Status.time_limit:
            error = NotSeparableError(
                f"{certificate.title}: {certificate.hull or solution.message}"
            )
            error.certificate = certificate
            raise error
        self.ledger.enter(place, certificate)

    def model(self, sigmoids: Floats | None) -> Model:
        prepared, ledger = self.prepared, self.ledger
        data, count = prepared.data, len(prepared.codes)
        support = np.flatnonzero(ledger.alpha.any(axis=0))
        owners = ledger.owners[support] % (count or 1)
        order = np.argsort(owners, kind="stable")
        support, owners = support[order], owners[order]
        alpha, intercepts = ledger.alpha.take(support, axis=1), ledger.numbers["b"]
        if "nu" in prepared.family.parameters:
            vanishes = ledger.numbers["zero_optimum"][0] and prepared.kernel.name != "linear"
            divisors = np.array([ledger[0].divisor]) if vanishes and not count else ledger.divisors
            alpha /= divisors[pair_numbers(count)[:, owners] if prepared.paired else np.s_[:, None]]
            intercepts = intercepts / divisors
        stored = prepared.kernel.name != "precomputed"
        vectors = data.X[support] if stored else np.empty((len(support), 0))
        w = None
        if prepared.kernel.name == "linear" and (self.weights or not prepared.paired):
            w = self._weights(alpha, owners, vectors)
        return Model(
            classes=data.labels[prepared.codes],
            kernel=prepared.kernel,
            n_features=data.X.shape[1],
            vectors=vectors,
            owners=owners,
            support=support,
            alpha=alpha,
            intercepts=intercepts,
            w=w,
            precedence=usual_precedence(count, prepared.parameters.intercept),
            family=prepared.family.name,
            parameters=read_by(
                prepared.family.name, vars(prepared.parameters) | {"C": float(self.C)}
            ),
            against_rest=prepared.against_rest,
            class_weights=prepared.class_weights[prepared.codes] if count else None,
            certificates=ledger,
            sigmoids=sigmoids,
            fill=prepared.fill,
            scaling=prepared.scaling,
            target_scaling=prepared.target_scaling,
        )

    def _weights(self, alpha: Floats, owners: Indices, vectors: Matrix) -> Matrix:
        """w for every part: its own, or else that of its multipliers."""
        own, dense, count = self.weights, isinstance(vectors, np.ndarray), len(self.ledger)
        if len(own) == count:
            return stacked(*(own[place] for place in range(count)))
        if self.ledger.against_rest:  # the others were not reached
            w: Any = (np.zeros if dense else sparse.csr_array)((count, vectors.shape[1]))
        else:
            w = pair_weights(alpha, owners, vectors)
        sources = np.arange(count)
        sources[list(own)] = count + np.arange(len(own))
        return stacked(w, *own.values())[sources] if own else w
