"""Training a model of any family, part by part."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices, Matrix
from qpsvm.common.caching import cached_property
from qpsvm.data.dataset import Schema
from qpsvm.kernels.centring import Centred, centred
from qpsvm.kernels.data_gram import gram_of
from qpsvm.kernels.formulas import Kernel, make_kernel
from qpsvm.kernels.gram import Gram, KeptGram
from qpsvm.models.batch import small_pairs, solve_batch
from qpsvm.models.batch_loop import MOST_HELD
from qpsvm.models.blank import blank_ledger
from qpsvm.models.certificates import PairCertificate, constancy, title_of
from qpsvm.models.held_out import cross_validated_sigmoids
from qpsvm.models.imputing import fill_values, filled
from qpsvm.models.labelled import Labelled
from qpsvm.models.ledger import ENDINGS, Ledger
from qpsvm.models.linear_batch import LinearBatch
from qpsvm.models.model import Model, read_by
from qpsvm.models.pairs import pair_numbers, pair_weights, usual_precedence
from qpsvm.models.parallel import Progress, map_solves, threads_for
from qpsvm.models.parts import Part, part_at, part_count, place_of
from qpsvm.models.reuse import carried_over, from_vectors, pruned
from qpsvm.models.scaling import Scaling
from qpsvm.models.settings import Settings
from qpsvm.numerics.compiled import clock
from qpsvm.numerics.threads import limit_threads
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import LINEAR_WIDTH, Problem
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
    trainer = Trainer(Labelled.of(X, y, sample_weight, settings.family, settings.impute), settings)
    [model] = trainer.path([settings.C], warm_start, progress)
    return model if schema is None else replace(model, schema=schema)


CLOSE = 0.1  # the gap within which an answer of the batch is a good start
BATCH_STEPS = 10  # a row, which `max_iter` must allow if the batch is to go unchecked


class _Fit(NamedTuple):
    """A model in the making. `weights` has w for the parts whose multipliers do not give it."""

    C: float
    ledger: Ledger
    weights: dict[int, Matrix]


class Trainer:
    """The data as the solvers see it: scaled, weighted, and with its kernel settled.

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

    def path(
        self, Cs: Sequence[float], start: Model | None = None, progress: Progress | None = None
    ) -> list[Model]:
        """A model for each C. The first may begin from `start`, and each other from the last."""
        settings = self.settings
        limit = math.inf if settings.time_limit is None else settings.time_limit
        deadline = clock() + inputs.positive(limit, "time_limit", infinite=True)
        self._refuse_infeasible_nu()
        start = start if start and start.family == settings.family else None
        fits = [self._blank(C) for C in Cs]
        cache_size, finished = inputs.positive(settings.cache_size, "cache_size"), [0]

        def tell(count: int) -> None:
            finished.append(count)
            if progress:
                progress(min(sum(finished), self.part_count), self.part_count)

        if batch := self._batch(cache_size * 2**20):
            ledgers, linear = [fit.ledger for fit in fits], self.kernel.name == "linear"
            earlier = start.certificates or None if start else None
            solve_batch(*batch, linear, ledgers, earlier, deadline, tell)
        batched = bool(batch or (not start and self._solve_linear_batch(fits, deadline, tell)))
        done = np.array(
            [fit.ledger.verified if batched else [False] * self.part_count for fit in fits]
        )
        done[0] |= fits[0].ledger.numbers["ending"] == ENDINGS.index(Status.iteration_limit)
        places = np.flatnonzero(~done.all(axis=0)).tolist()
        if not places and not settings.probability:
            return [self._model(fit, None) for fit in fits]
        finished[:] = [self.part_count - len(places)]

        def run(problem: Problem, near: Solution | None, tol: float = settings.tol) -> Solution:
            return self.solved(problem, near, tol, deadline, sharers)

        def solve_part(place: int) -> None:
            part = self._part(place)
            classes, solution = part.classes(self.data.labels.tolist()), None
            problem, rows = self._problem(part, Cs[0])
            if start and (earlier := _earlier(start, classes)):
                solution = carried_over(earlier, start.C or problem.C, problem, rows)
            for fit in compress(fits, ~done[:, place]):
                problem = problem if problem.C == fit.C else problem.with_C(fit.C)
                if batched and (near := fit.ledger.certificate(place)).relative_gap < CLOSE:
                    solution = carried_over(near, fit.C, problem, rows)
                # Without convexity, another start could lead to another model.
                solution = solution if problem.convex else None
                try:
                    solution = pruned(run(problem, solution), run)
                except ValueError as error:
                    if self.family.needs_direction and self.part_count > 1:
                        raise ValueError(f"{title_of(classes)}: {error}") from error
                    raise
                kept = from_vectors(solution, run) if self.paired else solution
                self._keep(fit, place, kept, rows, classes)

        def solve_in_time(place: int) -> None:
            if self.part_count == 1 or clock() < deadline:
                solve_part(place)
                waiting.remove(place)
                tell(1)

        # The user's function may not be safe under threads.
        with limit_threads(1 if self.kernel.name == "callable" and self.part_count > 1 else None):
            sharers, waiting = threads_for(places), set(places)
            map_solves(solve_in_time, places)
        for fit, verified in zip(fits, done, strict=True):
            fit.ledger.stop([place for place in waiting if not verified[place]], Status.time_limit)
        calibrate = partial(cross_validated_sigmoids, self, batch, deadline, progress)
        return [
            self._model(fit, calibrate(fit.C, fit.ledger) if settings.probability else None)
            for fit in fits
        ]

    def solved(
        self, problem: Problem, near: Solution | None, tol: float, deadline: float, sharers: int
    ) -> Solution:
        """One of `sharers` solves that run at once, and so share the cache."""
        settings = self.settings
        left = None if deadline == math.inf else max(deadline - clock(), 1e-9)
        method = (settings.formulation, settings.backend, tol)
        cache = settings.cache_size / sharers
        return solve(
            problem,
            *method,
            left,
            near,
            options={"cache_size": cache} if settings.backend in ("auto", "smo") else {},
            memory_limit=settings.memory_limit,
            max_iter=settings.max_iter,
        )

    def posed(self, place: int, C: float) -> tuple[Problem, Indices]:
        """A part's problem, and the rows that it has."""
        return self._problem(self._part(place), C)

    def _batch(self, cache_bytes: float) -> tuple[Indices, Gram] | None:
        """The pairs to solve together, if there are any, and their kernel."""
        settings, X, linear = self.settings, self.data.X, self.kernel.name == "linear"
        usual = (settings.formulation, settings.backend) == ("kernel_dual", "auto")
        hinged = settings.intercept == "free" and not settings.squared
        if not (usual and hinged and self.codes and self.kernel.is_known_psd) or self.against_rest:
            return None
        if self.part_count < settings.batch_from:
            return None
        sizes = np.array([len(rows) for rows in self.data.members.values()])
        if len(sizes) == 2 and sizes.sum() > MOST_HELD:  # then `solve` shares it among threads
            return None
        if inputs.limit(settings.max_iter, "max_iter") < BATCH_STEPS * 2 * sizes.max():
            return None
        gram = gram_of(self.kernel, X)
        if X.shape[1] > LINEAR_WIDTH or not gram.magnitudes.max() < inputs.LARGEST_VALUE:
            return None  # `Problem` says what is wrong
        gram = gram if self.gram is None else KeptGram(gram, self.gram)
        pairs = small_pairs(sizes, gram, linear, cache_bytes)
        return (pairs, gram) if len(pairs) else None

    def _solve_linear_batch(
        self, fits: list[_Fit], deadline: float, tell: Callable[[int], None]
    ) -> bool:
        """Try the parts of LIBLINEAR's problem together, and say whether any was entered."""
        settings, X, (C, ledger, weights) = self.settings, self.data.X, fits[0]
        usual = (settings.formulation, settings.backend) == ("kernel_dual", "auto")
        plain = self.family.name in ("c_svc", "epsilon_svr") and settings.intercept != "free"
        if not (usual and plain and self.kernel.name == "linear" and math.inf > C) or self.paired:
            return False
        if len(fits) > 1 or self.part_count < settings.batch_from or X.shape[1] > LINEAR_WIDTH:
            return False
        limits = inputs.limit(settings.max_iter, "max_iter"), deadline
        for place, w in LinearBatch(self._centred.points, ledger, *limits).solve(tell).items():
            weights[place] = self._centred.as_row(w)
        return bool(weights)

    @cached_property
    def _centred(self) -> Centred:
        """The data as a linear solver sees it in every part, where the intercept is not free."""
        return centred(self.data.X, may_move=False)

    def _blank(self, C: float) -> _Fit:
        sides = self.counted if self.against_rest else self.data, self.data
        given = (
            self.parameters if self.parameters.C == C else replace(self.parameters, C=C),
            inputs.positive(self.settings.tol, "tol"),
        )
        return _Fit(C, blank_ledger(sides, self.codes, self.against_rest, self.family, *given), {})

    def _part(self, place: int) -> Part:
        """With the codes that the data gives its classes."""
        return Part(*part_at(place, len(self.codes), self.against_rest).classes(self.codes))

    def _refuse_infeasible_nu(self) -> None:
        """Pose the most lopsided part first, since its limit on nu is the limit for them all."""
        if self.part_count == 1 or "nu" not in self.family.parameters:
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
        given["allow_indefinite"] = not self.kernel.is_known_psd
        problem = data.problem(rows, part, kernel, vars(self.parameters) | given)
        if problem.linear and len(rows) == len(data.codes) and not problem.terms.free_intercept:
            problem = problem.with_centred(self._centred)
        return problem, rows

    def _keep(
        self, fit: _Fit, place: int, solution: Solution, rows: Indices, classes: tuple[Any, ...]
    ) -> None:
        if solution.certificate is None:
            kind = ValueError if solution.status is Status.skipped else RuntimeError
            raise kind(f"The {solution.backend} backend gave no model. {solution.message}")
        found = solution.certificate
        if found.w is not None:
            w = found.w[None] / found.divisor
            fit.weights[place] = sparse.csr_array(w) if sparse.issparse(self.data.X) else w
        certificate = PairCertificate.of(
            found,
            rows,
            classes=classes,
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
        fit.ledger.enter(place, certificate)

    def _model(self, fit: _Fit, sigmoids: Floats | None) -> Model:
        (C, ledger, own_weights), data, count = fit, self.data, len(self.codes)
        support = np.flatnonzero(ledger.alpha.any(axis=0))
        owners = ledger.owners[support] % (count or 1)
        order = np.argsort(owners, kind="stable")
        support, owners = support[order], owners[order]
        alpha, intercepts = ledger.alpha.take(support, axis=1), ledger.numbers["b"]
        if "nu" in self.family.parameters:
            known = count or self.kernel.name == "linear"
            divisors = ledger.divisors if known else np.array([ledger[0].divisor])
            alpha /= divisors[pair_numbers(count)[:, owners] if self.paired else np.s_[:, None]]
            intercepts = intercepts / divisors
        stored = self.kernel.name != "precomputed"
        vectors = data.X[support] if stored else np.empty((len(support), 0))
        w = None
        if self.kernel.name == "linear" and (own_weights or not self.paired):
            w = self._weights(own_weights, alpha, owners, vectors)
        return Model(
            classes=data.labels[self.codes],
            kernel=self.kernel,
            n_features=data.X.shape[1],
            vectors=vectors,
            owners=owners,
            support=support,
            alpha=alpha,
            intercepts=intercepts,
            w=w,
            precedence=usual_precedence(count, self.parameters.intercept),
            family=self.family.name,
            parameters=read_by(self.family.name, vars(self.parameters) | {"C": float(C)}),
            against_rest=self.against_rest,
            class_weights=self.class_weights[self.codes] if count else None,
            certificates=ledger,
            sigmoids=sigmoids,
            fill=self.fill,
            scaling=self.scaling,
            target_scaling=self.target_scaling,
        )

    def _weights(
        self, own: dict[int, Matrix], alpha: Floats, owners: Indices, vectors: Matrix
    ) -> Matrix:
        """w for every part: its own, or else that of its multipliers."""
        dense, count = isinstance(vectors, np.ndarray), self.part_count
        if len(own) == count:
            return _stacked([own[place] for place in range(count)])
        if self.against_rest:  # the others were not reached
            w: Any = (np.zeros if dense else sparse.csr_array)((count, vectors.shape[1]))
        else:
            w = pair_weights(alpha, owners, vectors)
        sources = np.arange(count)
        sources[list(own)] = count + np.arange(len(own))
        return _stacked([w, *own.values()])[sources] if own else w


def _stacked(rows: list[Any]) -> Any:
    if any(map(sparse.issparse, rows)):
        return sparse.vstack([*map(sparse.csr_array, rows)])
    return np.concatenate(rows)


def _earlier(start: Model, classes: tuple[Any, ...]) -> PairCertificate | None:
    """The certificate that an earlier model has for these classes."""
    ledger = start.certificates
    if not ledger or (None in classes) != ledger.against_rest:
        return None
    if not set(classes) - {None} <= set(ledger.labels):
        return None
    own = [ledger.labels.index(label) for label in classes if label is not None]
    place = sum(own) if len(own) < 2 else place_of(min(own), max(own), len(ledger.labels))
    return ledger.certificate(place)
