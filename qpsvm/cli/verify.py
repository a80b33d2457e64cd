"""`qpsvm verify`."""

from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

from qpsvm.cli.answers import svm_numbers, verify_qp_answer
from qpsvm.cli.certificates import as_in_file, say_units, show_certificates, worst_first
from qpsvm.cli.export import Exported
from qpsvm.cli.family import Loss
from qpsvm.cli.files import DataFile, Reading, check_report_output, is_answer, load_with_data
from qpsvm.cli.output import UNVERIFIED, VERIFIED, say, show
from qpsvm.cli.posing import ClassChoice, Svm, given_options, qp_from, svm_from
from qpsvm.cli.problem import Point, Setup, class_weights, positive
from qpsvm.cli.progress import progress
from qpsvm.cli.solving import Tolerance
from qpsvm.cli.wording import flag_of

if TYPE_CHECKING:
    from collections.abc import Iterable

    from qpsvm.data.dataset import Dataset
    from qpsvm.models.auditing import PairAnswer
    from qpsvm.models.certificates import PairCertificate
    from qpsvm.models.model import Model
    from qpsvm.models.scaling import Scaling
    from qpsvm.verifier.certificate import Certificate

# What LIBSVM's and LIBLINEAR's files may leave out.
UNSTORED = ("C", "epsilon", "nu", "class_weight", *(field.name for field in fields(Loss)))


def verify(
    *,
    model_file: Annotated[
        Path,
        Argument(
            metavar="MODEL|ANSWER",
            help="A model file, or a .csv or .tsv table with a column alpha or x.",
        ),
    ],
    file: DataFile,
    point: Point,
    setup: Setup,
    sides: ClassChoice,
    formulation: Exported = None,
    tol: Tolerance = 1e-6,
    rows: Annotated[int, Option(metavar="N", min=0, help="How many rows to list.")] = 10,
    prove: Annotated[
        bool, Option("--prove", help="Also prove the bounds in ball arithmetic, which is slow.")
    ] = False,
    time_limit: Annotated[
        float, Option(metavar="SECONDS", help="Refuse a longer proof. Give inf for no limit.")
    ] = 600,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write an answer's page, with plots.")
    ] = None,
    reading: Reading,
) -> int:
    """Check a model, or another solver's answer, against its training data.

    It prints a fresh certificate, and the rows that break KKT most. A model needs only the
    parameters that its file lacks. An answer needs all the options that pose its problem, unless
    DATA is a QP's file.

    \b
    Examples:
      qpsvm verify model.qpsvm data.csv
      qpsvm verify model.qpsvm data.csv --prove
      qpsvm verify heart_scale.model heart_scale -C 1 --tol 1e-3
      qpsvm verify svr.model housing_scale -C 1 --epsilon 0.1 --tol 1e-3
      qpsvm verify answer.csv data.csv -C 10 --kernel linear --formulation soft_margin
      qpsvm verify answer.csv data.csv -C 10 --report marked.html
      qpsvm verify answer.csv problem.mps
    """
    positive(tol, "--tol")
    positive(time_limit, "--time-limit", infinite=True)
    checks = Checks(tol, rows, time_limit if prove else None, report)
    if report:
        check_report_output(report, file)
    for_an_svm = ["formulation"] * bool(formulation) + ["report"] * bool(report)
    if not is_answer(model_file):
        for name in given_options(point, setup, sides) + for_an_svm:
            if name not in UNSTORED:
                raise ValueError(f"{flag_of(name)} is for an answer's table, not for a model file.")
        return _verify_model(model_file, file, point, setup, reading, checks)
    if (qp := qp_from(file, point, setup, sides, reading)) is None:
        svm = svm_from(file, point, setup, sides, reading)
        return _verify_answer(svm, svm_numbers(model_file, svm.problem, formulation), checks)
    if flags := ["prove"] * prove + for_an_svm:
        raise ValueError(
            f"{flag_of(flags[0])} is for an SVM, and {file} holds a general "
            "QP. If it was exported, give the data and the options instead."
        )
    return verify_qp_answer(model_file, qp, tol)


class Checks(NamedTuple):
    tol: float
    rows: int
    proof_seconds: float | None  # None for no proof
    report: Path | None


def _verify_answer(svm: Svm, numbers: tuple[Any, Any, Any], checks: Checks) -> int:
    from qpsvm.runs.proving import prove, refuse_past, seconds_to_prove
    from qpsvm.verifier.marking import mark

    with progress("verifying"):
        certificate = mark(svm.problem, *numbers, checks.tol)
    refuse_past(checks.proof_seconds, seconds_to_prove(svm.problem, certificate.alpha))
    show(repr(certificate.renumbered(svm.data.rows)))
    if checks.rows:
        show("\nThe rows that break KKT most, by their place in the file:")
        show(_worst_rows(certificate, svm.target, svm.data, checks.rows))
    if checks.report:
        from qpsvm.reports.comparison import write_report

        write_report(checks.report, certificate, data=svm.data)
        say(f"Wrote {checks.report}.")
    optimal = certificate.optimal
    if checks.proof_seconds:
        with progress("proving") as update:
            proof = prove(svm.problem, *numbers, checks.tol, time_limit=None, progress=update)
        show(f"\nProved in ball arithmetic:\n{proof}")
        optimal &= proof.optimal
    return VERIFIED if optimal else UNVERIFIED


def _verify_model(
    model_file: Path, file: Path, point: Point, setup: Setup, reading: Reading, checks: Checks
) -> int:
    from qpsvm.models.auditing import audit_pair, pair_answers

    C = None if point.C is None else positive(point.C, "-C", infinite=True)
    model, data = load_with_data(model_file, file, reading)
    if setup.family is not None and setup.name != model.family:
        raise ValueError(f"{model_file} holds a model of {model.family}, not of {setup.name}.")
    setup = replace(setup, family=model.family)
    given = setup.parameters(C=C, epsilon=point.epsilon, nu=point.nu)
    if model.task != "detection":
        _check_labelled(data, file)
    if data.serials is not None:
        model, data = _matched_by_serial(model, data)
    weights = class_weights(setup.class_weight, data)
    answers = partial(
        pair_answers, model, data.X, data.y, data.weights, class_weight=weights, **given
    )
    if checks.proof_seconds:
        from qpsvm.runs.proving import refuse_past, seconds_to_prove

        seconds = sum(seconds_to_prove(each.problem, each.alpha) for each in answers())
        refuse_past(checks.proof_seconds, seconds)
    with progress("verifying"):
        certificates = [audit_pair(*answer, checks.tol) for answer in answers()]
    say_units(model)
    status = show_certificates(certificates, data)
    if checks.rows:
        whose = "The rows" if len(certificates) == 1 else "This pair's rows"
        show(f"\n{whose} that break KKT most, by their place in the file:")
        show(_worst_rows(worst_first(certificates)[0], model.target_scaling, data, checks.rows))
    if checks.proof_seconds and not _show_proofs(answers(), certificates, data):
        return UNVERIFIED
    return status


def _check_labelled(data: "Dataset", file: Path) -> None:
    if data.y is None:
        raise ValueError(f"{file} has no labels. Give the training data, and perhaps --label.")
    if not data.labelled.all():
        row = data.rows[data.labelled.argmin()]
        raise ValueError(f"Row {row} has no label. If training had --drop-missing, give it here.")


def _show_proofs(
    answers: "Iterable[PairAnswer]", certificates: "list[PairCertificate]", data: "Dataset"
) -> bool:
    """Print each pair's proof as it is done, and say whether all are optimal."""
    from qpsvm.runs.proving import prove

    show("\nProved in ball arithmetic:")
    optimal = True
    for (problem, _, _, alpha, b, w), found in zip(answers, certificates, strict=True):
        title = as_in_file(found, data).title
        with progress(f"proving {title}") as update:
            numbers = found.alpha if alpha is None else alpha, b, w, found.tol
            proof = prove(problem, *numbers, time_limit=None, progress=update)
        show(f"{title}: {proof}" if found.classes else str(proof))
        optimal &= proof.optimal
    return optimal


def _matched_by_serial(model: "Model", data: "Dataset") -> "tuple[Model, Dataset]":
    """The Gram matrix of a file in LIBSVM's layout, and the model with its rows numbered so."""
    import numpy as np

    from qpsvm.data.serials import squared

    data = squared(data)
    present = data.schema.column_serials
    for serial in np.setdiff1d(model.serials, present)[:1]:
        raise ValueError(
            f"The model does not belong to this data: no row has the serial number {serial}."
        )
    support = np.searchsorted(present, model.serials)
    return replace(model, support=support, n_features=len(present), schema=data.schema), data


def _worst_rows(
    certificate: "Certificate", target: "Scaling | None", data: "Dataset", count: int
) -> str:
    from qpsvm.problems.families import FAMILIES
    from qpsvm.reports.tables import format_table

    task = FAMILIES[certificate.family].task
    table = certificate.worst_rows(count).drop(columns=["y", "geometric_margin"], errors="ignore")
    table.insert(0, "row", data.rows[table.index])
    if data.y is not None and task == "classification":
        table.insert(1, "label", data.schema.spell(data.y[table.index].tolist()))
    elif data.y is not None and task == "regression":
        table.insert(1, "target", data.y[table.index])
    if target:
        table["prediction"] = target.undo(table["prediction"].to_numpy())
        table[table.columns.intersection(["residual", "slack"])] *= target.scale[0]
    return format_table(table.round({"gap_share": 3}))
