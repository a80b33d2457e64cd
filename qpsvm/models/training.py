"""Training a model of any family: small parts together in compiled code, the rest one by one."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices
from qpsvm.common.messages import message_of
from qpsvm.data.dataset import Schema
from qpsvm.kernels.convexity import CheckedGram
from qpsvm.kernels.data_gram import gram_of
from qpsvm.kernels.gram import Gram, KeptGram
from qpsvm.models.batch import small_pairs, solve_batch
from qpsvm.models.certificates import PairCertificate, title_of
from qpsvm.models.draft import Draft
from qpsvm.models.held_out import cross_validated_sigmoids
from qpsvm.models.labelled import Labelled
from qpsvm.models.linear_batch import LinearBatch
from qpsvm.models.lone_part import solve_lone_part
from qpsvm.models.model import Model
from qpsvm.models.parallel import Progress, map_solves, threads_for
from qpsvm.models.parts import place_of
from qpsvm.models.prepared import Prepared
from qpsvm.models.reuse import carried_over, from_vectors, pruned
from qpsvm.models.settings import Settings
from qpsvm.models.space import MOST_HELD
from qpsvm.models.whole_check import checked_whole, note_convexity
from qpsvm.numerics.compiled import clock
from qpsvm.numerics.threads import limit_threads
from qpsvm.problems.problem import LINEAR_WIDTH, Problem
from qpsvm.problems.status import Status
from qpsvm.runs.solution import Solution
from qpsvm.runs.solving import solve

CLOSE = 0.1  # the gap within which an answer of the batch is a good start
MOST_DETECTED = 1000  # rows of a one-class fit, past which `solve` is quicker than a batch
BATCH_STEPS = 10  # a variable, which `max_iter` must allow if the batch is to go unchecked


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


class Trainer(Prepared):
    def path(
        self, Cs: Sequence[float], start: Model | None = None, progress: Progress | None = None
    ) -> list[Model]:
        """A model for each C. The first may begin from `start`, and each other from the last."""
        self.refuse_infeasible_nu()
        run = PathFit(self, Cs, start, progress)
        run.solve_together()
        run.solve_apart()
        return [draft.model(run.sigmoids(draft)) for draft in run.drafts]


class PathFit:
    """The work on one path. `done` says for each draft which parts need no more of it."""

    def __init__(
        self,
        prepared: Prepared,
        Cs: Sequence[float],
        start: Model | None,
        progress: Progress | None,
    ) -> None:
        settings = prepared.settings
        self.prepared, self.settings, self.progress = prepared, settings, progress
        limit = math.inf if settings.time_limit is None else settings.time_limit
        self.deadline = clock() + inputs.positive(limit, "time_limit", infinite=True)
        self.cache_size = inputs.positive(settings.cache_size, "cache_size")
        self.max_iter = inputs.limit(settings.max_iter, "max_iter")
        self.start = start if start and start.family == settings.family else None
        self.drafts = [Draft(prepared, C) for C in Cs]
        self.done = np.zeros((len(Cs), prepared.part_count), bool)
        self.batch: tuple[Indices, Gram] | None = None  # the small pairs, and their kernel
        self.batched, self.finished = False, [0]

    def solve_together(self) -> None:
        """Enter the parts that are small enough for compiled code to solve and bound."""
        settings = self.settings
        usual = (settings.formulation, settings.backend) == ("kernel_dual", "auto")
        narrow = self.prepared.data.X.shape[1] <= LINEAR_WIDTH
        if not (usual and narrow and self.prepared.part_count >= settings.batch_from):
            return
        if settings.intercept != "free":
            self.batched = self._solve_linear_parts()
        elif not settings.squared:
            self.batched = self._solve_pairs() if self.prepared.codes else self._solve_lone_part()
        for draft, done in zip(self.drafts if self.batched else (), self.done, strict=False):
            done |= draft.ledger.verified

    def _solve_linear_parts(self) -> bool:
        prepared, draft = self.prepared, self.drafts[0]
        plain = prepared.family.name in ("c_svc", "epsilon_svr") and math.inf > draft.C
        cold = len(self.drafts) == 1 and not self.start
        if not (plain and cold and prepared.kernel.name == "linear") or prepared.paired:
            return False
        batch = LinearBatch(prepared.centred.points, draft.ledger, self.max_iter, self.deadline)
        for place, w in batch.solve(self._tell).items():
            draft.weights[place] = prepared.centred.as_row(w)
        self.done[0, batch.stopped] = True
        return bool(draft.weights)

    def _solve_pairs(self) -> bool:
        linear = self.prepared.kernel.name == "linear"
        sizes = np.array([len(rows) for rows in self.prepared.data.members.values()])
        if self.prepared.against_rest or (len(sizes) == 2 and sizes.sum() > MOST_HELD):
            return False  # `solve` shares one large pair among threads
        found = self._gram_for(2 * sizes.max())
        room = self.cache_size * 2**20
        if not found or not len(pairs := small_pairs(sizes, found.gram, linear, room)):
            return False
        self.batch, ledgers = (pairs, found.gram), [draft.ledger for draft in self.drafts]
        for ledger in ledgers if found.convexity != "known" else ():
            note_convexity(ledger, pairs[:, 0], found.convexity)
        convex = found.convexity != "indefinite"  # or another start could lead to another model
        earlier = self.start.certificates or None if self.start and convex else None
        solve_batch(*self.batch, linear, ledgers, earlier, self.deadline, self._tell, convex)
        return True

    def _solve_lone_part(self) -> bool:
        data, linear = self.prepared.data, self.prepared.kernel.name == "linear"
        rows, twins = len(data.rows), data.targets is not None
        small = rows <= (MOST_HELD // 2 if twins else MOST_DETECTED)
        fits = 16 * (rows * (1 + twins)) ** 2 <= self.cache_size * 2**20
        if self.start or not (small and fits and (found := self._gram_for(2 * rows))):
            return False
        solve_lone_part(found.gram, linear, [draft.ledger for draft in self.drafts], self.deadline)
        self._tell(1)
        return True

    def _gram_for(self, variables: int) -> CheckedGram | None:
        """The kernel for a batch whose parts have up to so many variables, if it may run."""
        prepared = self.prepared
        if self.max_iter < BATCH_STEPS * variables:
            return None
        if not prepared.kernel.is_known_psd:
            hard, seconds = math.inf == self.drafts[-1].C, self.deadline - clock()
            found = checked_whole(prepared, hard, seconds) if prepared.codes else None
        else:
            gram = gram_of(prepared.kernel, prepared.data.X)
            gram = gram if prepared.gram is None else KeptGram(gram, prepared.gram)
            found = CheckedGram(gram, gram, "known")
        fits = found and found.gram.magnitudes.max() < inputs.LARGEST_VALUE
        return found if fits else None  # `Problem` says what is wrong

    def solve_apart(self) -> None:
        """Give each part that is left to `solve`, while there is time."""
        if self.done.all():
            return
        places = np.flatnonzero(~self.done.all(axis=0)).tolist()
        self.finished = [self.prepared.part_count - len(places)]
        unsafe = self.prepared.kernel.name == "callable" and self.prepared.part_count > 1
        with limit_threads(1 if unsafe else None):
            if self.prepared.part_count == 1 or clock() < self.deadline:
                map_solves(partial(self._solve_part, threads_for(places)), places)
        for draft, done in zip(self.drafts, self.done, strict=True):
            if not self.prepared.kernel.is_known_psd:  # no check has reached some of these
                blank = ~done & (draft.ledger.numbers["convexity"] == 0)
                note_convexity(draft.ledger, np.flatnonzero(blank), "unchecked")
            draft.ledger.stop(np.flatnonzero(~done).tolist(), Status.time_limit)

    def _solve_part(self, sharers: int, place: int) -> None:
        prepared = self.prepared
        if prepared.part_count > 1 and clock() >= self.deadline:
            return
        problem, rows = prepared.posed(place, self.drafts[0].C)
        near, classes = None, prepared.classes_of(place)
        if self.start and (earlier := _earlier(self.start, classes)):
            near = carried_over(earlier, self.start.C or problem.C, problem, rows)
        for draft in compress(self.drafts, ~self.done[:, place]):
            problem = problem if problem.C == draft.C else problem.with_C(draft.C)
            if self.batched and (rough := draft.ledger.certificate(place)).relative_gap < CLOSE:
                near = carried_over(rough, draft.C, problem, rows)
            solved = partial(self.solved, sharers=sharers)
            try:  # without convexity, another start could lead to another model
                near = pruned(solved(problem, near if problem.convex else None), solved)
            except ValueError as error:
                if prepared.family.needs_direction and prepared.part_count > 1:
                    raise ValueError(f"{title_of(classes)}: " + message_of(error)) from error
                raise
            draft.enter(place, from_vectors(near, solved) if prepared.paired else near, rows)
        self.done[:, place] = True
        self._tell(1)

    def solved(
        self, problem: Problem, near: Solution | None, tol: float | None = None, *, sharers: int
    ) -> Solution:
        """One of `sharers` solves that run at once, and so share the cache."""
        settings, cache = self.settings, self.cache_size / sharers
        left = None if self.deadline == math.inf else max(self.deadline - clock(), 1e-9)
        return solve(
            problem,
            settings.formulation,
            settings.backend,
            tol or settings.tol,
            left,
            near,
            options={"cache_size": cache} if settings.backend in ("auto", "smo") else {},
            memory_limit=settings.memory_limit,
            max_iter=settings.max_iter,
        )

    def sigmoids(self, draft: Draft) -> Floats | None:
        wanted = self.settings.probability
        return cross_validated_sigmoids(self, draft.C, draft.ledger) if wanted else None

    def _tell(self, count: int) -> None:
        self.finished.append(count)  # which threads may do at once
        if self.progress:
            total = self.prepared.part_count
            self.progress(min(sum(self.finished), total), total)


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
