"""`qpsvm tune`."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from qpsvm.cli import output
from qpsvm.cli.files import DataFile, Reading, check_model_output
from qpsvm.cli.output import Format, conclude, say, show
from qpsvm.cli.problem import Setup, parse_gamma
from qpsvm.cli.solving import Training
from qpsvm.cli.train import fitting, train_and_save

if TYPE_CHECKING:
    import pandas as pd

    from qpsvm.data.dataset import Dataset
    from qpsvm.models.tuning import Fold, GridScores, Scorer


def tune(
    *,
    file: DataFile,
    C: Annotated[
        list[str] | None,
        Option("-C", "--C", metavar="C,...", help="By default 0.01, 0.1, ..., 1000."),
    ] = None,
    gamma: Annotated[
        list[str] | None,
        Option(metavar="G,...", help="By default 1/64, 1/16, ..., 4 times 'scale'."),
    ] = None,
    setup: Setup,
    folds: Annotated[int, Option(metavar="K", min=2, help="Stratified, in the file's order.")] = 5,
    scoring: Annotated[
        Literal["accuracy", "balanced_accuracy"], Option(help="What to maximise.")
    ] = "accuracy",
    model_file: Annotated[
        Path | None, Option("--model", metavar="FILE", help="Train the best on all rows, and save.")
    ] = None,
    format: Format = "table",
    training: Training,
    reading: Reading,
) -> int:
    """Choose C and gamma by cross-validation. With --scale, each fold is scaled on its own.

    \b
    Examples:
      qpsvm tune data.csv --scale --model model.qpsvm
      qpsvm tune data.csv --kernel linear -C 0.1,1,10 --format csv
    """
    from qpsvm.models.labelled import Labelled
    from qpsvm.models.tuning import cross_validate
    from qpsvm.reports.tables import format_table

    setup.check_kernel(gamma or None)
    Cs = [setup.parse_C(text) for text in _listed(C) or (["inf"] if setup.hard_margin else [])]
    gammas = [parse_gamma(text) for text in _listed(gamma)]
    if model_file:
        check_model_output(model_file, file)
    data = reading.for_training(file, setup)
    say(data.summary)
    settings, rows = training.settings(setup, data), Labelled.of(data.X, data.y, data.weights)
    splits, scorer = _folds(data, folds), _scorer(data, scoring)
    setup.hint_at_scaling(data)
    with fitting("cross-validating", data, training.threads) as update:
        search = cross_validate(rows, settings, grid, splits, scorer, update)

    table = _results(search, scoring, training.tol)
    show(format_table(table.round({scoring: 4, "std": 4}) if format == "table" else table, format))
    best = table.sort_values(["rank", *table.columns[:2]]).iloc[0]  # the smoothest of equals
    chosen: dict[str, Any] = {name: float(best[name]) for name in ("C", "gamma") if name in best}
    flags = f"-C {best['C']:g}" + (f" --gamma {best['gamma']:.8g}" if "gamma" in best else "")
    conclude(f"Best: {flags}, with {scoring} {best[scoring]:.4f} over {folds} folds.", format)
    if not (verified := table["verified"].all()):
        say(f"Not every fit is verified: the widest gap is {search.shortfalls.max():.1e}.")
    if model_file:
        model = train_and_save(data, replace(settings, **chosen), training.threads, model_file)
        verified &= all(certificate.optimal for certificate in model.certificates)
    return output.VERIFIED if verified else output.UNVERIFIED


def _listed(given: list[str] | None) -> list[str]:
    return [text for entry in given or [] for text in entry.split(",")]


def _folds(data: "Dataset", count: int) -> "list[Fold]":
    """The folds that SVCCV and GridSearchCV make, of the rows that have weight."""
    import numpy as np
    from sklearn.model_selection import StratifiedKFold

    assert data.y is not None
    rows = np.arange(len(data.y)) if data.weights is None else np.flatnonzero(data.weights)
    classes, codes, sizes = np.unique(data.y[rows], return_inverse=True, return_counts=True)
    (rarest,) = data.schema.spell([classes[sizes.argmin()]])
    if len(sizes) > 1 and (sizes > 1).sum() < 2:
        raise ValueError(f"Cross-validation needs two classes of two rows, but {rarest!r} has 1.")
    if sizes.max() < count:
        raise ValueError(f"No class has rows for {count} folds. Use --folds {sizes.max()} or less.")
    if sizes.min() < count:
        say(f"Warning: {rarest!r} has too few rows ({sizes.min()}) to be in all {count} folds.")
    with warnings.catch_warnings(action="ignore"):  # scikit-learn's of the same names no class
        splits = list(StratifiedKFold(count).split(codes, codes))
    return [(rows[training], rows[held_out]) for training, held_out in splits]


def _scorer(data: "Dataset", scoring: str) -> "Scorer":
    import numpy as np

    def score(model: Any, rows: Any) -> float:
        assert data.y is not None
        truth = data.y[rows]
        right = model.predict(data.X[rows]) == truth
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        if scoring == "accuracy":
            return float(np.average(right, weights=weights))
        codes = np.unique(truth, return_inverse=True)[1]
        return float(np.mean(np.bincount(codes, right * weights) / np.bincount(codes, weights)))

    return score


def _results(search: "GridScores", scoring: str, tol: float) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(search.points)
    table[scoring] = search.scores.mean(axis=1)
    table["std"] = search.scores.std(axis=1)
    table["verified"] = search.verified(tol)
    scores = table[scoring].round(12)  # equal means can differ in their last bit
    return table.assign(rank=scores.rank(method="min", ascending=False).astype(int))
