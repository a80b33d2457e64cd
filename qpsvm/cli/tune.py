"""`qpsvm tune`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from qpsvm.cli import output
from qpsvm.cli.files import DataFile, Reading, check_model_output
from qpsvm.cli.folds import ERRORS, Trial, check_scoring
from qpsvm.cli.output import Format, conclude, say, show
from qpsvm.cli.problem import Setup, parse_gamma
from qpsvm.cli.solving import Training
from qpsvm.cli.train import fitting, train_and_save
from qpsvm.cli.wording import flag_of

if TYPE_CHECKING:
    import pandas as pd

    from qpsvm.models.tuning import GridScores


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
    epsilon: Annotated[
        list[str] | None,
        Option(metavar="E,...", help="By default 0.03, 0.1 and 0.3 of the target's deviation."),
    ] = None,
    nu: Annotated[
        list[str] | None,
        Option("--nu", metavar="NU,...", help="By default 0.05, 0.1, 0.25, 0.5 and 0.75."),
    ] = None,
    setup: Setup,
    folds: Annotated[int, Option(metavar="K", min=2, help="In the file's order, by class.")] = 5,
    scoring: Annotated[
        str | None,
        Option(metavar="NAME", help="accuracy, balanced_accuracy, r2, rmse or pinball."),
    ] = None,
    model_file: Annotated[
        Path | None, Option("--model", metavar="FILE", help="Train the best on all rows, and save.")
    ] = None,
    format: Format = "table",
    training: Training,
    reading: Reading,
) -> int:
    """Choose C, gamma, epsilon and nu by cross-validation.

    With --scale, each fold is scaled on its own.

    \b
    Examples:
      qpsvm tune data.csv --scale --model model.qpsvm
      qpsvm tune data.csv --kernel linear -C 0.1,1,10 --format csv
      qpsvm tune prices.csv --family epsilon_svr --scale --epsilon 0.1,0.3
    """
    from qpsvm.models.labelled import Labelled
    from qpsvm.models.tuning import cross_validate
    from qpsvm.reports.tables import format_table

    fixed, grid = setup.parameters(), _grid(setup, C, gamma, epsilon=epsilon, nu=nu)
    check_scoring(scoring, setup)
    if model_file:
        check_model_output(model_file, file)
    data = reading.for_training(file, setup)
    say(data.summary)
    settings = training.settings(setup, data, **fixed)
    rows = Labelled.of(data.X, data.y, data.weights, setup.name)
    trial = Trial.of(data, folds, scoring, settings.quantile if setup.reads("quantile") else None)
    setup.hint_at_scaling(data)
    with fitting("cross-validating", data, training.threads) as update:
        search = cross_validate(rows, settings, grid, trial.folds, trial.score, update)

    table, names, scoring = (
        _results(search, trial, training.tol),
        list(search.points[0]),
        trial.name,
    )
    show(format_table(_rounded(table, scoring) if format == "table" else table, format))
    best = table.sort_values(["rank", *names]).iloc[0]  # the smoothest of equals
    chosen: dict[str, Any] = {name: float(best[name]) for name in names}
    flags = " ".join(f"{flag_of(name)} {value:.8g}" for name, value in chosen.items())
    score = f"{best[scoring]:{'.5g' if scoring in ERRORS else '.4f'}}"
    conclude(f"Best: {flags}, with {scoring} {score} over {folds} folds.", format)
    scored = table[scoring].notna().to_numpy()
    if not scored.all():
        say("A point without a score has no model in some fold: its nu is too large or too small.")
    if not (verified := table["verified"][scored].all()):
        say(f"Not every fit is verified: the widest gap is {search.shortfalls[scored].max():.1e}.")
    if model_file:
        model = train_and_save(data, replace(settings, **chosen), training.threads, model_file)
        verified &= all(certificate.optimal for certificate in model.certificates)
    return output.VERIFIED if verified else output.UNVERIFIED


def _grid(
    setup: Setup, C: list[str] | None, gamma: list[str] | None, **others: list[str] | None
) -> dict[str, list[Any]]:
    """The values that were given for each parameter that the family reads."""
    setup.check_kernel(gamma or None)
    Cs = _listed(C) or (["inf"] if setup.hard_margin else [])
    grid: dict[str, list[Any]] = {"C": [setup.parse_C(text) for text in Cs]}
    grid |= {name: [_number(text, name) for text in _listed(others[name])] for name in others}
    grid = {name: values for name, values in grid.items() if values and setup.takes(name)}
    return grid | ({"gamma": [parse_gamma(text) for text in _listed(gamma)]} if gamma else {})


def _listed(given: list[str] | None) -> list[str]:
    return [text for entry in given or [] for text in entry.split(",")]


def _number(text: str, name: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{flag_of(name)} takes numbers with commas, not {text!r}.") from None


def _results(search: "GridScores", trial: Trial, tol: float) -> "pd.DataFrame":
    import pandas as pd

    table, by_fold = pd.DataFrame(search.points), trial.measures(search.scores)
    scores = by_fold.pop(trial.name)
    table[trial.name], table["std"] = scores.mean(axis=1), scores.std(axis=1)
    table = table.assign(**{name: other.mean(axis=1) for name, other in by_fold.items()})
    table["verified"] = search.verified(tol)
    means = _significant(table[trial.name], 12)  # equal means can differ in their last bit
    ranks = means.rank(method="min", ascending=trial.name in ERRORS, na_option="bottom")
    return table.assign(rank=ranks.astype(int))


def _significant(values: "pd.Series", digits: int) -> "pd.Series":
    return values.map(lambda value: float(f"{value:.{digits}g}"))


def _rounded(table: "pd.DataFrame", scoring: str) -> "pd.DataFrame":
    """Shares to four decimals, and errors, which have the target's units, to five digits."""
    errors = table.columns.intersection([*ERRORS, "std"] if scoring in ERRORS else list(ERRORS))
    shares = dict.fromkeys({scoring, "std", "r2"} - set(errors), 4)
    return table.round(shares).assign(**{name: _significant(table[name], 5) for name in errors})
