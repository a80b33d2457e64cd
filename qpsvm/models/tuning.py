"""Cross-validation over a grid of whichever of C, epsilon, gamma and nu a model reads."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.data_gram import gram_of
from qpsvm.kernels.formulas import Kernel, make_kernel
from qpsvm.models.labelled import Labelled
from qpsvm.models.model import Model, Outputs, outputs_along
from qpsvm.models.parallel import Progress, map_solves, threads_for
from qpsvm.models.scaling import Scaling
from qpsvm.models.settings import Settings
from qpsvm.models.training import Trainer
from qpsvm.numerics import costs
from qpsvm.numerics.threads import limit_threads
from qpsvm.runs.path import checked_Cs, listed

DEFAULT_GRID = {  # in the order in which GridSearchCV lists them
    "C": (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0),  # in a regression, times the targets' deviation
    "epsilon": (0.03, 0.1, 0.3),  # likewise
    "gamma": (1 / 64, 1 / 16, 1 / 4, 1, 4),  # times gamma="scale"
    "nu": (0.05, 0.1, 0.25, 0.5, 0.75),
}

Fold = tuple[Indices, Indices]  # the rows to train on, and those to score on
Scorer = Callable[[Model, Indices, Outputs], float]  # given its outputs on those rows


class NoModelError(ValueError):
    """Each point of the grid has a nu that is too large or too small for some fold."""


@dataclass(frozen=True)
class GridScores:
    """For each of `points` and each fold, the score, and the least tol at which the fit verifies.

    Both are NaN where there is no model, as at a nu that is too large or too small for a fold.
    """

    points: list[dict[str, float]]
    scores: Floats
    shortfalls: Floats

    def verified(self, tol: float) -> NDArray[np.bool_]:
        """For each of `points`, whether every fold has a verified model."""
        return self.shortfalls.max(axis=1) <= tol


def cross_validate(
    data: Labelled,
    settings: Settings,
    grid: Mapping[str, Sequence[Any] | None],
    folds: Sequence[Fold],
    scorer: Scorer,
    progress: Progress | None = None,
) -> GridScores:
    """Train on each fold at each point. Imputing, scaling and class weights are each fold's own.

    `grid` has values for any of DEFAULT_GRID's names. Those that the model does not read are left
    out, and those that it reads and `grid` lacks get their defaults.

    Each solve starts from the multipliers at the next smaller C. Those of another fold are no
    better a start than zeros, and so no fold sees anything of the rows that score it.
    """
    whole = Trainer(data, replace(settings, gamma="scale"))
    axes = _axes(whole, grid)
    _check_folds(data, folds)
    Cs, gammas = axes.get("C", [settings.C]), axes.get("gamma", [whole.kernel.gamma])
    kernels = [replace(whole.kernel, gamma=gamma) for gamma in gammas]
    epsilons, nus = axes.get("epsilon", [settings.epsilon]), axes.get("nu", [settings.nu])
    shape = (len(Cs), len(epsilons), len(kernels), len(nus), len(folds))
    scores, shortfalls = np.full((2, *shape), np.nan)
    # The parts of all the fits count towards repaying the compiling of batches.
    settings = replace(settings, batch_from=math.ceil(settings.batch_from / scores.size))
    gram, spare = _room_for_gram(whole, kernels[0]), settings.cache_size
    spare -= 0 if gram is None else gram.nbytes / 2**20
    finished: list[None] = []
    refusals: list[ValueError] = []

    def run(task: tuple[int, ...]) -> None:
        k, e, v, fold = task
        training, held_out = folds[fold]
        part = data.weighted(np.bincount(training, minlength=len(data.codes)).astype(float))
        own = replace(settings, kernel=kernels[k], epsilon=epsilons[e], nu=nus[v], cache_size=share)
        try:
            models = Trainer(part, own, gram).path(sorted(Cs))
        except ValueError as error:
            if not whole.family.needs_direction:
                raise
            refusals.append(error)
        else:
            outputs = outputs_along(models, data.X[held_out])
            for c, model, own_outputs in zip(np.argsort(Cs), models, outputs, strict=True):
                scores[c, e, k, v, fold] = scorer(model, held_out, own_outputs)
                assert model.certificates
                shortfalls[c, e, k, v, fold] = model.certificates.shortfalls.max()
        finished.append(None)
        if progress:
            progress(len(finished), scores[0].size)

    every, others = range(len(kernels)), [range(len(axis)) for axis in (epsilons, nus, folds)]
    with limit_threads(1 if whole.kernel.name == "callable" else None):
        for group in [every] if gram is None else [range(k, k + 1) for k in every]:
            if gram is not None:
                gram_of(kernels[group[0]], data.X).store(gram)
            tasks = list(product(reversed(group), *others))  # large gammas take longest
            share = spare / threads_for(tasks)
            map_solves(run, tasks)
    if refusals and np.isnan(shortfalls).any(axis=-1).all():
        raise NoModelError(f"No point of the grid has a model in every fold. {refusals[0]}")
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    return GridScores(points, *(each.reshape(-1, len(folds)) for each in (scores, shortfalls)))


def _axes(whole: Trainer, grid: Mapping[str, Sequence[Any] | None]) -> dict[str, list[float]]:
    """The values to try, for each name that the model reads."""
    kernel, data, deviation = whole.kernel, whole.counted, 1.0
    if data.targets is not None and not whole.settings.scale:
        deviation = float(Scaling.of_target(data.targets, data.weights).scale[0])
    units = {"C": 1.0 if whole.parameters.squared else deviation, "epsilon": deviation}
    units |= {"gamma": kernel.gamma, "nu": 1.0}

    def checked(name: str, value: Any) -> float:
        if name != "gamma":
            return getattr(replace(whole.parameters, **{name: value}), name)
        formula = kernel.name, value, kernel.degree, kernel.coef0
        return make_kernel(*formula, data.X, data.weights).gamma

    axes = {}
    for name, defaults in DEFAULT_GRID.items():
        if name in whole.family.parameters or name in kernel.parameters:
            given = grid.get(name)
            given = [units[name] * value for value in defaults] if given is None else given
            values = checked_Cs(given) if name == "C" else listed(given, f"{name}s")
            axes[name] = [checked(name, value) for value in values]
    return axes


def _check_folds(data: Labelled, folds: Sequence[Fold]) -> None:
    for number, (training, _) in enumerate(folds, 1):
        if not np.isin(training, data.rows).any():
            raise ValueError(f"Fold {number} of {len(folds)} has no weighted row to train on.")
        if len(data.labels) and len(np.unique(data.codes[training])) < 2:
            raise ValueError(
                f"Fold {number} of {len(folds)} has at most one class to train on. "
                "Use stratified folds, and at least two rows of each class."
            )


def _room_for_gram(whole: Trainer, kernel: Kernel) -> Floats | None:
    """Space for one Gram matrix that all folds and all C share, where that pays and fits."""
    settings, n = whole.settings, len(whole.data.codes)
    if settings.scale or settings.impute or kernel.name == "linear" or not kernel.is_known_psd:
        return None
    fits = 8 * n * n <= inputs.positive(settings.cache_size, "cache_size") * 2**20 / 2
    pays = fits and gram_of(kernel, whole.data.X).nanoseconds > costs.WORTH_KEEPING
    return np.empty((n, n)) if pays else None
