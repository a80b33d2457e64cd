"""Training data as the solvers see it, and the problem that each part of a model poses."""

from dataclasses import replace
from typing import Any

import numpy as np

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices
from qpsvm.common.caching import cached_property
from qpsvm.kernels.centring import Centred, centred
from qpsvm.kernels.formulas import make_kernel
from qpsvm.models.blank import blank_ledger
from qpsvm.models.certificates import title_of
from qpsvm.models.imputing import fill_values, filled
from qpsvm.models.labelled import Labelled
from qpsvm.models.ledger import Ledger
from qpsvm.models.parts import Part, part_at, part_count
from qpsvm.models.scaling import Scaling
from qpsvm.models.settings import Settings
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem


class Prepared:
    """The data scaled and weighted, with its kernel settled.

    `gram`, if given, is that kernel's Gram matrix on all the rows, to spare making its values.
    """

    def __init__(self, data: Labelled, settings: Settings, gram: Floats | None = None) -> None:
        self.settings, self.gram, self.parameters = settings, gram, settings.parameters
        self.family = FAMILIES[inputs.choice(settings.family, FAMILIES, "family")]
        self.class_weights = data.class_weights(settings.class_weight)
        self.fill = fill_values(data.X, data.weights) if settings.impute else None
        data = data if self.fill is None else replace(data, X=filled(data.X, self.fill))
        self.scaling: Scaling | None = None
        self.target_scaling: Scaling | None = None
        self.counted = self.data = data = self._scaled(data) if settings.scale else data
        if settings.class_weight is not None:
            self.data = data.weighted(self.class_weights[data.codes])
        self.codes = list(self.data.members)
        self.against_rest = settings.against_rest and len(self.codes) > 2
        self.paired = len(self.codes) > 2 and not self.against_rest
        self.part_count = part_count(len(self.codes), self.against_rest)
        self.kernel = make_kernel(
            settings.kernel, settings.gamma, settings.degree, settings.coef0, data.X, data.weights
        )

    def _scaled(self, data: Labelled) -> Labelled:
        if getattr(self.settings.kernel, "name", self.settings.kernel) == "precomputed":
            raise ValueError("A precomputed kernel cannot be scaled. Scale the data behind it.")
        one_hot, span = self.settings.one_hot, self.settings.span
        self.scaling = Scaling.of_columns(data.X, data.weights, one_hot, span)
        if data.targets is not None:
            self.target_scaling = Scaling.of_target(data.targets, data.weights)
        return data.scaled(self.scaling, self.target_scaling)

    @cached_property
    def centred(self) -> Centred:
        """The data as a linear solver sees it in every part, where the intercept is not free."""
        return centred(self.data.X, may_move=False)

    def blank(self, C: float) -> Ledger:
        sides = self.counted if self.against_rest else self.data, self.data
        given = (
            self.parameters if self.parameters.C == C else replace(self.parameters, C=C),
            inputs.positive(self.settings.tol, "tol"),
        )
        return blank_ledger(sides, self.codes, self.against_rest, self.family, *given)

    def _part(self, place: int) -> Part:
        """With the codes that the data gives its classes."""
        return Part(*part_at(place, len(self.codes), self.against_rest).classes(self.codes))

    def refuse_infeasible_nu(self) -> None:
        """Pose the most lopsided part first, since its limit on nu is the limit for them all."""
        if not (self.codes and "nu" in self.family.parameters):
            return
        if self.part_count == 1:
            y, weights = np.where(self.data.codes == self.codes[1], 1.0, -1.0), self.data.weights
            self.family.pose(y, np.ones(len(y)) if weights is None else weights, self.parameters)
            return
        counts = np.bincount(self.counted.codes, self.counted.weights)
        totals = counts * self.class_weights

        def sides(part: Part) -> Floats:
            rest = counts.sum() - counts[part.positive]
            other = rest if part.negative is None else totals[part.negative]
            return np.array([other, totals[part.positive]])

        by_weight = sorted(self.codes, key=lambda code: totals[code])
        parts = [Part(*sorted([by_weight[0], by_weight[-1]]))]
        if self.against_rest:
            parts = [Part(None, code) for code in self.codes]
        worst = min(parts, key=lambda part: sides(part).min() / sides(part).sum())
        try:
            self.family.pose(np.array([-1.0, 1.0]), sides(worst), self.parameters)
        except ValueError as error:
            title = title_of(worst.classes(self.data.labels.tolist()))
            raise ValueError(f"{error} That is for {title}, and suits all the others.") from error

    def classes_of(self, place: int) -> tuple[Any, ...]:
        return self._part(place).classes(self.data.labels.tolist())

    def posed(self, place: int, C: float) -> tuple[Problem, Indices]:
        """A part's problem, and the rows that it has."""
        part, data, kernel = self._part(place), self.data, self.kernel
        if part.negative is None and part.positive is not None:
            data = self.counted.against_rest(part.positive, self.class_weights)
        kept = None if self.paired else self.gram  # rows without weight cost less than a copy of it
        rows = data.rows_of(part) if kept is None else np.arange(len(kept))
        given = {"C": C, "family": self.family.name, "assume_psd": self.settings.assume_psd}
        given["allow_indefinite"] = not kernel.is_known_psd
        problem = data.problem(rows, part, kernel, vars(self.parameters) | given)
        problem = problem if kept is None else problem.with_gram_kept(kept)
        if problem.linear and len(rows) == len(data.codes) and not problem.terms.free_intercept:
            problem = problem.with_centred(self.centred)
        return problem, rows
