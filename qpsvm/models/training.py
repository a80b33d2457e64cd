"""Training one against one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices, Matrix
from qpsvm.data.dataset import Schema
from qpsvm.kernels.formulas import Kernel, make_kernel
from qpsvm.models.certificates import PairCertificate
from qpsvm.models.labelled import Labelled
from qpsvm.models.model import Model
from qpsvm.models.pairs import pairs_of
from qpsvm.models.parallel import Progress, map_solves, threads_for
from qpsvm.models.reuse import carried_over, pruned
from qpsvm.models.scaling import Scaling
from qpsvm.numerics.compiled import clock
from qpsvm.numerics.threads import limit_threads
from qpsvm.problems.problem import Problem
from qpsvm.problems.status import Status
from qpsvm.runs.solution import Solution
from qpsvm.runs.solving import solve


class NotSeparableError(ValueError):
    """A hard margin was asked for, and two classes have none. `certificate` holds the evidence."""

    certificate: PairCertificate


@dataclass(frozen=True)
class Settings:
    """What `Problem` and `solve` take, and whether to standardise the columns first.

    `time_limit`, in seconds, and `cache_size`, in MiB, are totals over all pairs of classes.
    `scale` leaves alone the columns that `one_hot` lists.
    """

    C: float = 1.0
    kernel: Any = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    class_weight: Mapping[Any, float] | str | None = None
    scale: bool = False
    one_hot: tuple[int, ...] = ()
    assume_psd: bool = False
    formulation: str = "kernel_dual"
    backend: str = "auto"
    tol: float = 1e-6
    time_limit: float | None = None
    cache_size: float = 1024
    memory_limit: float = 2048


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
    """Train on any number of classes. Look at the model's certificates for how well that went.

    Raises NotSeparableError where a hard margin has no model, and RuntimeError where the backend
    fails to give one.
    """
    settings = settings or Settings()
    trainer = Trainer(Labelled.of(X, y, sample_weight), settings)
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
        self.settings, self.gram = settings, gram
        class_weights = data.class_weights(settings.class_weight)
        counts = data.weights
        if settings.class_weight is not None:
            data = data.weighted(class_weights[data.codes])
        self.codes = list(data.members)
        self.class_weights = class_weights[self.codes]
        if settings.scale and settings.kernel == "precomputed":
            raise ValueError("A precomputed kernel cannot be scaled. Scale the data behind it.")
        self.scaling = Scaling.fit(data.X, counts, settings.one_hot) if settings.scale else None
        self.data = replace(data, X=self.scaling.apply(data.X)) if self.scaling else data
        self.kernel = make_kernel(
            settings.kernel, settings.gamma, settings.degree, settings.coef0, self.data.X, counts
        )
        self.pairs = [(self.codes[i], self.codes[j]) for i, j in pairs_of(len(self.codes))]

    def path(
        self, Cs: Sequence[float], start: Model | None = None, progress: Progress | None = None
    ) -> list[Model]:
        """A model for each C. The first may begin from `start`, and each other from the last."""
        settings = self.settings
        limit = math.inf if settings.time_limit is None else settings.time_limit
        deadline = clock() + inputs.positive(limit, "time_limit", infinite=True)
        earlier = {entry.classes: entry for entry in start.certificates} if start else {}
        labels = self.data.labels.tolist()

        def run(problem: Problem, near: Solution | None) -> Solution:
            left = None if limit == math.inf else max(deadline - clock(), 1e-9)
            method = (settings.formulation, settings.backend, settings.tol)
            memory = settings.memory_limit
            return solve(problem, *method, left, near, options=options, memory_limit=memory)

        def solve_pair(pair: tuple[int, int]) -> list[_Solved]:
            rows, classes = self._rows(pair), (labels[pair[0]], labels[pair[1]])
            problem, solution, solved = self._problem(rows, pair[1], Cs[0]), None, []
            if start and start.C and classes in earlier:
                solution = carried_over(earlier[classes], start.C, problem, rows)
            for C in Cs:
                problem = problem if problem.C == C else problem.with_C(C)
                solution = pruned(run(problem, solution), run)
                solved.append(self._kept(solution, rows, classes))
            return solved

        # The user's function may not be safe under threads.
        with limit_threads(1 if self.kernel.name == "callable" and len(self.pairs) > 1 else None):
            cache = inputs.positive(settings.cache_size, "cache_size") / threads_for(self.pairs)
            options = {"cache_size": cache} if settings.backend in ("auto", "smo") else {}
            paths = map_solves(solve_pair, self.pairs, progress)
        return [self._model(C, [path[step] for path in paths]) for step, C in enumerate(Cs)]

    def _rows(self, pair: tuple[int, int]) -> Indices:
        if self.gram is not None and len(self.data.labels) == 2:
            return np.arange(len(self.gram))  # rows without weight cost less than a copy of it
        return self.data.rows_of(*pair)

    def _problem(self, rows: Indices, positive: int, C: float) -> Problem:
        if self.gram is None:
            return self.data.problem(rows, positive, self.kernel, C, self.settings.assume_psd)
        stored = replace(self.data, X=self.gram)
        return stored.problem(rows, positive, Kernel("precomputed"), C, assume_psd=True)

    def _kept(self, solution: Solution, rows: Indices, classes: tuple[Any, Any]) -> _Solved:
        if solution.certificate is None:
            kind = ValueError if solution.status is Status.skipped else RuntimeError
            raise kind(f"The {solution.backend} backend gave no model. {solution.message}")
        found = solution.certificate
        w: Matrix | None = found.w
        if found.w is not None and sparse.issparse(self.data.X):
            w = sparse.csr_array(found.w[None])
            if len(self.pairs) > 1:  # a dense copy for each of many pairs could fill the memory
                found = replace(found, w=None)
        certificate = PairCertificate.of(
            found,
            rows,
            classes=classes,
            findings=() if found.optimal else (solution.message,),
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
        position = np.zeros(len(data.labels), np.intp)
        position[self.codes] = np.arange(count)
        owners, alpha = position[data.codes], np.zeros((count, len(data.codes)))
        for (i, j), (certificate, _) in zip(pairs_of(count), solved, strict=True):
            alpha[i + j - owners[certificate.rows], certificate.rows] = certificate.alpha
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
            intercepts=np.array([certificate.b for certificate, _ in solved]),
            w=stack([w for _, w in solved]) if self.kernel.name == "linear" else None,
            precedence=np.arange(count),
            C=float(C),
            class_weights=self.class_weights,
            certificates=tuple(certificate for certificate, _ in solved),
            scaling=self.scaling,
        )
