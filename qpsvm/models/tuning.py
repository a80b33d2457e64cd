"""Cross-validation over a grid of C and gamma."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.data_gram import gram_of
from qpsvm.kernels.formulas import Kernel, make_kernel
from qpsvm.models.labelled import Labelled
from qpsvm.models.model import Model
from qpsvm.models.parallel import Progress, map_solves, threads_for
from qpsvm.models.training import Settings, Trainer
from qpsvm.numerics.threads import limit_threads
from qpsvm.runs.path import checked_Cs, listed

DEFAULT_CS = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
DEFAULT_GAMMAS = (1 / 64, 1 / 16, 1 / 4, 1, 4)  # as multiples of gamma="scale"
WITH_GAMMA = ("poly", "rbf", "laplacian", "sigmoid")
WORTH_STORING = 2.5  # nanoseconds for a kernel value, above which storing them all pays

Fold = tuple[Indices, Indices]  # the rows to train on, and those to score on
Scorer = Callable[[Model, Indices], float]


@dataclass(frozen=True)
class Search:
    """For each C, kernel and fold, the model's score, and the least tol at which it is verified."""

    Cs: list[float]
    kernels: list[Kernel]
    scores: Floats
    shortfalls: Floats

    @property
    def points(self) -> list[dict[str, float]]:
        """Each C with each gamma, in the order of `scores`. A kernel may have no gamma."""
        return [
            {"C": C, **({"gamma": kernel.gamma} if kernel.name in WITH_GAMMA else {})}
            for C, kernel in product(self.Cs, self.kernels)
        ]

    def verified(self, tol: float) -> NDArray[np.bool_]:
        """For each of `points`, whether every fold's model is verified."""
        return (self.shortfalls <= tol).all(axis=2).ravel()


def cross_validate(
    data: Labelled,
    settings: Settings,
    Cs: Sequence[float] | None,
    gammas: Sequence[float | str] | None,
    folds: Sequence[Fold],
    scorer: Scorer,
    progress: Progress | None = None,
) -> Search:
    """Train on each fold at each C and gamma. Scaling and class weights are each fold's own.

    Each solve starts from the multipliers at the next smaller C. Those of another fold are no
    better a start than zeros, and so no fold sees anything of the rows that score it.
    """
    Cs = checked_Cs(DEFAULT_CS if Cs is None else Cs)
    whole = Trainer(data, replace(settings, gamma="scale"))
    for number, (training, _) in enumerate(folds, 1):
        if len(np.unique(data.codes[training])) < 2:
            raise ValueError(
                f"Fold {number} of {len(folds)} has at most one class to train on. "
                "Use stratified folds, and at least two rows of each class."
            )
    kernels, ascending = _kernels(whole, data, gammas), np.argsort(Cs)
    scores, shortfalls = np.empty((2, len(Cs), len(kernels), len(folds)))
    gram, spare = _room_for_gram(whole, kernels[0]), settings.cache_size
    spare -= 0 if gram is None else gram.nbytes / 2**20
    finished: list[None] = []

    def run(task: tuple[int, int]) -> None:
        k, fold = task
        training, held_out = folds[fold]
        part = data.weighted(np.bincount(training, minlength=len(data.codes)).astype(float))
        trainer = Trainer(part, replace(settings, kernel=kernels[k], cache_size=share), gram)
        models = trainer.path(sorted(Cs))
        for c, model in zip(ascending, models, strict=True):
            scores[c, k, fold] = scorer(model, held_out)
            shortfalls[c, k, fold] = max(entry.shortfall for entry in model.certificates)
        finished.append(None)
        if progress:
            progress(len(finished), len(kernels) * len(folds))

    every = range(len(kernels))
    with limit_threads(1 if whole.kernel.name == "callable" else None):
        for group in [every] if gram is None else [range(k, k + 1) for k in every]:
            if gram is not None:
                gram_of(kernels[group[0]], data.X).store(gram)
            tasks = list(product(reversed(group), range(len(folds))))  # large gammas take longest
            share = spare / threads_for(tasks)
            map_solves(run, tasks)
    return Search(Cs, kernels, scores, shortfalls)


def _kernels(whole: Trainer, data: Labelled, gammas: Sequence[float | str] | None) -> list[Kernel]:
    kernel = whole.kernel
    if kernel.name not in WITH_GAMMA:
        return [kernel]
    if gammas is None:
        gammas = [kernel.gamma * factor for factor in DEFAULT_GAMMAS]
    return [
        make_kernel(kernel.name, gamma, kernel.degree, kernel.coef0, whole.data.X, data.weights)
        for gamma in listed(gammas, "gammas")
    ]


def _room_for_gram(whole: Trainer, kernel: Kernel) -> Floats | None:
    """Space for one Gram matrix that all folds and all C share, where that pays and fits."""
    settings, n = whole.settings, len(whole.data.codes)
    if settings.scale or kernel.name == "linear" or not kernel.is_known_psd:
        return None
    fits = 8 * n * n <= inputs.positive(settings.cache_size, "cache_size") * 2**20 / 2
    pays = fits and gram_of(kernel, whole.data.X).nanoseconds > WORTH_STORING
    return np.empty((n, n)) if pays else None
