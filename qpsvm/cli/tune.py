"""`qpsvm tune`."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from qpsvm.cli import output
from qpsvm.cli.classes import is_skewed
from qpsvm.cli.files import DataFile, Reading, check_model_output
from qpsvm.cli.folds import ERRORS, Folding, Trial
from qpsvm.cli.grids import GridScorer, best_of, edge_remarks, numbers_in, significant
from qpsvm.cli.output import Format, conclude, say, show
from qpsvm.cli.problem import Setup, parse_gamma
from qpsvm.cli.solving import Training
from qpsvm.cli.train import fitting, train_and_save
from qpsvm.cli.wording import flag_of

if TYPE_CHECKING:
    import pandas as pd


def tune(
    *,
    file: DataFile,
    C: Annotated[
        list[str] | None,
        Option("-C", "--C", "-c", metavar="C,...", help="By default 0.01, 0.1, ..., 1000."),
    ] = None,
    gamma: Annotated[
        list[str] | None,
        Option(
            "--gamma", "-g", metavar="G,...", help="By default 1/64, 1/16, ..., 4 times 'scale'."
        ),
    ] = None,
    epsilon: Annotated[
        list[str] | None,
        Option(
            "--epsilon",
            "-p",
            metavar="E,...",
            help="By default 0.03, 0.1 and 0.3 of the target's deviation.",
        ),
    ] = None,
    nu: Annotated[
        list[str] | None,
        Option("--nu", "-n", metavar="NU,...", help="By default 0.05, 0.1, 0.25, 0.5 and 0.75."),
    ] = None,
    setup: Setup,
    folding: Folding,
    model_file: Annotated[
        Path | None, Option("--model", metavar="FILE", help="Train the best on all rows, and save.")
    ] = None,
    format: Format = "table",
    training: Training,
    reading: Reading,
) -> int:
    """Choose C, gamma, epsilon and nu by cross-validation.

    Each fold is scaled and imputed on its own. Where classes are skewed, each point is tried
    without class weights and with balanced ones.

    \b
    Examples:
      qpsvm tune data.csv --scale --model model.qpsvm
      qpsvm tune data.csv --kernel linear -C 0.1,1,10 --format csv
      qpsvm tune prices.csv --family epsilon_svr --scale --epsilon 0.1,0.3
    """
    from qpsvm.models.labelled import Labelled
    from qpsvm.reports.tables import format_table

    fixed, grid = setup.parameters(), _grid(setup, C, gamma, epsilon=epsilon, nu=nu)
    setup.refuse_classes(one_vs_rest=training.one_vs_rest, probability=training.probability)
    folding.check(setup)
    if model_file:
        check_model_output(model_file, file)
    data = reading.for_training(file, setup)
    say(data.summary)
    settings = training.settings(setup, data, **fixed)
    rows = Labelled.of(data.X, data.y, data.weights, setup.name, gaps=setup.impute)
    quantile = settings.quantile if setup.reads("quantile") else None
    trial = Trial.of(data, folding, training.seed, quantile)
    on_folds = replace(settings, probability=trial.needs_probabilities)
    settings = on_folds if on_folds.probability else settings
    setup.hint_at_scaling(data)
    can_weigh = setup.task == "classification" and not (setup.class_weight or setup.hard_margin)
    can_weigh &= trial.name != "accuracy"  # which counts every row alike
    with fitting("cross-validating", data, training.threads) as update, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")  # of poor points, which score so
        constant = trial.constant_score()  # first, since the scorer may refuse these data
        table = GridScorer(rows, on_folds, trial, update).table(grid, can_weigh and is_skewed(data))

    gaps, scored = table.pop("gap"), table[trial.name].notna()
    if not scored.any():
        raise ValueError(f"No point has a score: {trial.name} is undefined on some fold.")
    show(format_table(_rounded(table, trial.name) if format == "table" else table, format))
    chosen = _announce_best(table, trial, constant, format)
    in_order = not folding.shuffle and training.seed is None
    if in_order and "r2" in table and table["r2"].max() <= 0:
        say("Warning: no point beats each fold's own mean. If the rows are sorted, try --shuffle.")
    if gaps.isna().any():
        say("A point without a score has no model in some fold: its nu is too large or too small.")
    if not (verified := table["verified"][scored].all()):
        say(f"Not every fit is verified: the widest gap is {gaps[scored].max():.1e}.")
    if model_file:
        model = train_and_save(data, replace(settings, **chosen), training.threads, model_file)
        verified &= all(certificate.verified for certificate in model.certificates)
    return output.VERIFIED if verified else output.UNVERIFIED


def _announce_best(
    table: "pd.DataFrame", trial: Trial, constant: float | None, format: str
) -> dict[str, Any]:
    """Print the best point and any doubts about it, and return it as changes to the settings."""
    best, scoring = best_of(table), trial.name
    chosen: dict[str, Any] = {name: float(best[name]) for name in numbers_in(table)}
    flags = " ".join(f"{flag_of(name)} {value:.8g}" for name, value in chosen.items())
    if best.get("class_weight") == "balanced":
        chosen["class_weight"], flags = "balanced", f"{flags} --class-weight balanced"
    score = f"{best[scoring]:{'.5g' if _has_units(scoring) else '.4f'}}"
    conclude(f"Best: {flags}, with {scoring} {score} over {len(trial.folds)} folds.", format)
    if constant is not None and best[scoring] <= constant + 1e-12:
        advice = " Try --scoring balanced_accuracy." * (scoring == "accuracy")
        say(
            f"Warning: a model that predicts only one class, the commonest, scores as well.{advice}"
        )
    for remark in edge_remarks(table):
        say(remark)
    return chosen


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


def _has_units(scoring: str) -> bool:
    return scoring in ERRORS or scoring.startswith("neg_")


def _rounded(table: "pd.DataFrame", scoring: str) -> "pd.DataFrame":
    """Shares to four decimals, and errors, which have the target's units, to five digits."""
    errors = [name for name in table if _has_units(scoring if name == "std" else name)]
    shares = dict.fromkeys({scoring, "std", "r2"} - set(errors), 4)
    return table.round(shares).assign(**{name: significant(table[name], 5) for name in errors})
