"""`qpsvm verify`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from qpsvm.cli.certificates import as_in_file, say_units, show_certificates, worst_first
from qpsvm.cli.family import Loss
from qpsvm.cli.files import DataFile, ModelFile, Reading, load_with_data
from qpsvm.cli.output import UNVERIFIED, show
from qpsvm.cli.problem import ClassWeights, class_weights, positive
from qpsvm.cli.progress import progress
from qpsvm.cli.solving import Tolerance

if TYPE_CHECKING:
    from collections.abc import Iterable

    from qpsvm.data.dataset import Dataset
    from qpsvm.models.auditing import PairAnswer
    from qpsvm.models.certificates import PairCertificate
    from qpsvm.models.model import Model


def verify(
    *,
    model_file: ModelFile,
    file: DataFile,
    C: Annotated[
        float | None,
        Option("-C", "--C", metavar="C", help="As in training. LIBSVM's files do not store it."),
    ] = None,
    epsilon: Annotated[float | None, Option(metavar="E", help="Likewise.")] = None,
    nu: Annotated[float | None, Option("--nu", metavar="NU", help="Likewise.")] = None,
    loss: Loss,
    class_weight: ClassWeights = None,
    tol: Tolerance = 1e-6,
    rows: Annotated[int, Option(metavar="N", min=0, help="How many rows to list.")] = 10,
    prove: Annotated[
        bool, Option("--prove", help="Also prove the bounds in ball arithmetic, which is slow.")
    ] = False,
    time_limit: Annotated[
        float, Option(metavar="SECONDS", help="Refuse a proof that would take longer. inf goes on.")
    ] = 600,
    reading: Reading,
) -> int:
    """Check a model against its training data.

    It prints a fresh certificate, and the rows that break KKT most.

    \b
    Examples:
      qpsvm verify model.qpsvm data.csv
      qpsvm verify model.qpsvm data.csv --prove
      qpsvm verify heart_scale.model heart_scale -C 1 --tol 1e-3
      qpsvm verify svr.model housing_scale -C 1 --epsilon 0.1 --tol 1e-3
    """
    from qpsvm.models.auditing import audit_pair, pair_answers

    positive(tol, "--tol")
    positive(time_limit, "--time-limit", infinite=True)
    if C is not None:
        positive(C, "-C", infinite=True)
    model, data = load_with_data(model_file, file, reading)
    if loss.family is not None and loss.name != model.family:
        raise ValueError(f"{model_file} holds a model of {model.family}, not of {loss.name}.")
    loss = replace(loss, family=model.family)
    loss.refuse_classes(class_weight=class_weight)
    given = loss.parameters(C=C, epsilon=epsilon, nu=nu)
    if model.task != "detection":
        _check_labelled(data, file)
    if data.serials is not None:
        model, data = _matched_by_serial(model, data)
    weights = class_weights(class_weight, data)
    answers = partial(
        pair_answers, model, data.X, data.y, data.weights, class_weight=weights, **given
    )
    if prove:
        from qpsvm.runs.proving import refuse_past, seconds_to_prove

        refuse_past(
            time_limit, sum(seconds_to_prove(each.problem, each.alpha) for each in answers())
        )
    with progress("verifying"):
        certificates = [audit_pair(*answer, tol) for answer in answers()]
    say_units(model)
    status = show_certificates(certificates, data)
    if rows:
        whose = "The rows" if len(certificates) == 1 else "This pair's rows"
        show(f"\n{whose} that break KKT most, by their place in the file:")
        show(_worst_rows(worst_first(certificates)[0], model, data, rows))
    if prove and not _show_proofs(answers(), certificates, data):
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


def _worst_rows(certificate: "PairCertificate", model: "Model", data: "Dataset", count: int) -> str:
    from qpsvm.reports.tables import format_table

    table = certificate.worst_rows(count).drop(columns=["y", "geometric_margin"], errors="ignore")
    table.insert(0, "row", data.rows[table.index])
    if data.y is not None and model.task == "classification":
        table.insert(1, "label", data.schema.spell(data.y[table.index].tolist()))
    elif data.y is not None and model.task == "regression":
        table.insert(1, "target", data.y[table.index])
    if target := model.target_scaling:
        table["prediction"] = target.undo(table["prediction"].to_numpy())
        table[table.columns.intersection(["residual", "slack"])] *= target.scale[0]
    return format_table(table.round({"gap_share": 3}))
