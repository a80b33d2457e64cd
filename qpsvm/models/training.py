"""Training a model of any family, part by part."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices, Matrix
from qpsvm.data.dataset import Schema
from qpsvm.kernels.formulas import Kernel, make_kernel
from qpsvm.models.certificates import PairCertificate, constancy, title_of
from qpsvm.models.labelled import Labelled
from qpsvm.models.model import Model, read_by
from qpsvm.models.pairs import usual_precedence
from qpsvm.models.parallel import Progress, map_solves, threads_for
from qpsvm.models.parts import Part, parts_of
from qpsvm.models.reuse import carried_over, pruned
from qpsvm.models.scaling import Scaling
from qpsvm.models.settings import Settings
from qpsvm.numerics.compiled import clock
from qpsvm.numerics.threads import limit_threads
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem
from qpsvm.problems.status import Status
from qpsvm.runs.solution import Solution
from qpsvm.runs.solving import solve


class NotSeparableError(ValueError):
    """A hard margin was asked for, and two classes have none. `certificate` holds the evidence."""

    certificate: PairCertificate


def train(
    X: Any,
    y: Any,
    settings: Settings | None = None,
    sample_weight: Any = None,
    *,
    schema: Schema | None = None,
    warm_start: Model | None = None,
    progress: Progress | None = None,
) -> Model:
    """Train a model. Look at its certificates for how well that went.

    Raises NotSeparableError where a hard margin has no model, and RuntimeError where the backend
    fails to give one.
    """
    settings = settings or Settings()
    trainer = Trainer(Labelled.of(X, y, sample_weight, settings.family), settings)
    [model] = trainer.path([settings.C], warm_start, progress)
    return model if schema is None else replace(model, schema=schema)


class _Solved(NamedTuple):
    certificate: PairCertificate
    w: Matrix | None


class Trainer:
    """The data as the solvers see it: scaled, weighted, and with its kernel settled.

    `gram`, if given, is that kernel's Gram matrix on all the rows, to spare making its values.
    """

    def __init__(self, data: Labelled, settings: Settings, gram: Floats | None = None) -> None:
        self.settings, self.gram, self.parameters = settings, gram, settings.parameters
        self.family = FAMILIES[inputs.choice(settings.family, FAMILIES, "family")]
        self.class_weights = data.class_weights(settings.class_weight)
        self.scaling: Scaling | None = None
        self.target_scaling: Scaling | None = None
        self.counted = self.data = data = self._scaled(data) if settings.scale else data
        if settings.class_weight is not None:
            self.data = data.weighted(self.class_weights[data.codes])
        self.codes = list(self.data.members)
        self.against_rest = settings.against_rest and len(self.codes) > 2
        self.parts = [  # here with the codes that the data gives its classes
            Part(*part.classes(self.codes)) for part in parts_of(len(self.codes), self.against_rest)
        ]
        self.kernel = make_kernel(
            settings.kernel, settings.gamma, settings.degree, settings.coef0, data.X, data.weights
        )

    def _scaled(self, data: Labelled) -> Labelled:
        if getattr(self.settings.kernel, "name", self.settings.kernel) == "precomputed":
            raise ValueError("A precomputed kernel cannot be scaled. Scale the data behind it.")
        self.scaling = Scaling.fit(data.X, data.weights, self.settings.one_hot)
        if data.targets is not None:
            self.target_scaling = Scaling.of_target(data.targets, data.weights)
        return data.scaled(self.scaling, self.target_scaling)

    def path(
        self, Cs: Sequence[float], start: Model | None = None, progress: Progress | None = None
    ) -> list[Model]:
        """A model for each C. The first may begin from `start`, and each other from the last."""
        settings = self.settings
        limit = math.inf if settings.time_limit is None else settings.time_limit
        deadline = clock() + inputs.positive(limit, "time_limit", infinite=True)
        start = start if start and start.family == settings.family else None
        earlier = {entry.classes: entry for entry in start.certificates} if start else {}
        labels = self.data.labels.tolist()
        self._refuse_infeasible_nu()

        def run(problem: Problem, near: Solution | None) -> Solution:
            left = None if limit == math.inf else max(deadline - clock(), 1e-9)
            method = (settings.formulation, settings.backend, settings.tol)
            memory = settings.memory_limit
            return solve(problem, *method, left, near, options=options, memory_limit=memory)

        def solve_part(part: Part) -> list[_Solved]:
            (problem, rows), classes = self._problem(part, Cs[0]), part.classes(labels)
            solution, solved = None, []
            if start and classes in earlier:
                solution = carried_over(earlier[classes], start.C or problem.C, problem, rows)
            for C in Cs:
                problem = problem if problem.C == C else problem.with_C(C)
                try:
                    solution = pruned(run(problem, solution), run)
                except ValueError as error:
                    if self.family.needs_direction and len(self.parts) > 1:
                        raise ValueError(f"{title_of(classes)}: {error}") from error
                    raise
                solved.append(self._kept(solution, rows, classes))
            return solved

        # The user's function may not be safe under threads.
        with limit_threads(1 if self.kernel.name == "callable" and len(self.parts) > 1 else None):
            cache = inputs.positive(settings.cache_size, "cache_size") / threads_for(self.parts)
            options = {"cache_size": cache} if settings.backend in ("auto", "smo") else {}
            paths = map_solves(solve_part, self.parts, progress)
        return [self._model(C, [path[step] for path in paths]) for step, C in enumerate(Cs)]

    def _refuse_infeasible_nu(self) -> None:
        """Pose the most lopsided part first, since its limit on nu is the limit for them all."""
        if len(self.parts) == 1 or "nu" not in self.family.parameters:
            return
        counts = np.bincount(self.counted.codes, self.counted.weights)
        totals = counts * self.class_weights

        def sides(part: Part) -> Floats:
            rest = counts.sum() - counts[part.positive]
            other = rest if part.negative is None else totals[part.negative]
            return np.array([other, totals[part.positive]])

        worst = min(self.parts, key=lambda part: sides(part).min() / sides(part).sum())
        try:
            self.family.pose(np.array([-1.0, 1.0]), sides(worst), self.parameters)
        except ValueError as error:
            title = title_of(worst.classes(self.data.labels.tolist()))
            raise ValueError(f"{error} That is for {title}, and suits all the others.") from error

    def _problem(self, part: Part, C: float) -> tuple[Problem, Indices]:
        data, kernel, assume_psd = self.data, self.kernel, self.settings.assume_psd
        if part.negative is None and part.positive is not None:
            data = self.counted.against_rest(part.positive, self.class_weights)
        rows = data.rows_of(part)
        if self.gram is not None:
            data, kernel, assume_psd = replace(data, X=self.gram), Kernel("precomputed"), True
            if len(data.labels) <= 2:  # rows without weight cost less than a copy of it
                rows = np.arange(len(self.gram))
        given = {"C": C, "family": self.family.name, "assume_psd": assume_psd}
        return data.problem(rows, part, kernel, vars(self.parameters) | given), rows

    def _kept(self, solution: Solution, rows: Indices, classes: tuple[Any, ...]) -> _Solved:
        if solution.certificate is None:
            kind = ValueError if solution.status is Status.skipped else RuntimeError
            raise kind(f"The {solution.backend} backend gave no model. {solution.message}")
        found = solution.certificate
        w: Matrix | None = None if found.w is None else found.w / found.divisor
        if w is not None and sparse.issparse(self.data.X):
            w = sparse.csr_array(w[None])
            if len(self.parts) > 1:  # a dense copy for each of many pairs could fill the memory
                found = replace(found, w=None)
        certificate = PairCertificate.of(
            found,
            rows,
            classes=classes,
            findings=constancy(found) if found.optimal else (solution.message,),
            iterations=solution.iterations or 0,
        )
        no_separator = solution.problem.hard_margin and math.isinf(found.primal)
        if no_separator and solution.status is not Status.time_limit:
            error = NotSeparableError(
                f"{certificate.title}: {certificate.hull or solution.message}"
            )
            error.certificate = certificate
            raise error
        return _Solved(certificate, w)

    def _model(self, C: float, solved: list[_Solved]) -> Model:
        data, count = self.data, len(self.codes)
        position = np.zeros(len(data.labels) or 1, np.intp)
        position[self.codes] = np.arange(count)
        owners, alpha = position[data.codes], np.zeros((count or 1, len(data.codes)))
        for part, (found, _) in zip(parts_of(count, self.against_rest), solved, strict=True):
            alpha[part.lines(owners[found.rows]), found.rows] = found.alpha / found.divisor
        support = np.flatnonzero(alpha.any(axis=0))
        support = support[np.argsort(owners[support], kind="stable")]
        stack: Any = sparse.vstack if sparse.issparse(data.X) else np.stack
        stored = self.kernel.name != "precomputed"
        return Model(
            classes=data.labels[self.codes],
            kernel=self.kernel,
            n_features=data.X.shape[1],
            vectors=data.X[support] if stored else np.empty((len(support), 0)),
            owners=owners[support],
            support=support,
            alpha=alpha.take(support, axis=1),
            intercepts=np.array([found.b / found.divisor for found, _ in solved]),
            w=stack([w for _, w in solved]) if self.kernel.name == "linear" else None,
            precedence=usual_precedence(count, self.parameters.intercept),
            family=self.family.name,
            parameters=read_by(self.family.name, vars(self.parameters) | {"C": float(C)}),
            against_rest=self.against_rest,
            class_weights=self.class_weights[self.codes] if count else None,
            certificates=tuple(found for found, _ in solved),
            scaling=self.scaling,
            target_scaling=self.target_scaling,
        )
