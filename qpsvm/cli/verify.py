"""`qpsvm verify`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from qpsvm.cli.certificates import show_certificates, worst_first
from qpsvm.cli.files import DataFile, ModelFile, Reading, load_with_data
from qpsvm.cli.output import show
from qpsvm.cli.problem import ClassWeights, class_weights, positive
from qpsvm.cli.progress import progress
from qpsvm.cli.solving import Tolerance

if TYPE_CHECKING:
    from qpsvm.data.dataset import Dataset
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
    class_weight: ClassWeights = None,
    tol: Tolerance = 1e-6,
    rows: Annotated[int, Option(metavar="N", min=0, help="How many rows to list.")] = 10,
    reading: Reading,
) -> int:
    """Check a model against its training data.

    It prints a fresh certificate, and the rows that break KKT most.

    \b
    Examples:
      qpsvm verify model.qpsvm data.csv
      qpsvm verify heart_scale.model heart_scale -C 1 --tol 1e-3
    """
    from qpsvm.models.auditing import audit_model

    positive(tol, "--tol")
    if C is not None:
        positive(C, "-C", infinite=True)
    model, data = load_with_data(model_file, file, reading)
    if data.y is None:
        raise ValueError(f"{file} has no labels. Give the training data, and perhaps --label.")
    if not data.labelled.all():
        row = data.rows[data.labelled.argmin()]
        raise ValueError(f"Row {row} has no label. If training had --drop-missing, give it here.")
    if data.serials is not None:
        model, data = _matched_by_serial(model, data)
    weights = class_weights(class_weight, data)
    with progress("verifying"):
        certificates = audit_model(model, data.X, data.y, data.weights, C, weights, tol)
    status = show_certificates(certificates, data)
    if rows:
        whose = "The rows" if len(certificates) == 1 else "This pair's rows"
        show(f"\n{whose} that break KKT most, by their place in the file:")
        show(_worst_rows(worst_first(certificates)[0], data, rows))
    return status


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


def _worst_rows(certificate: "PairCertificate", data: "Dataset", count: int) -> str:
    from qpsvm.reports.tables import format_table

    assert data.y is not None
    table = certificate.worst_rows(count).drop(columns=["y", "geometric_margin"])
    table.insert(0, "row", data.rows[table.index])
    table.insert(1, "label", data.schema.spell(data.y[table.index].tolist()))
    return format_table(table.round({"gap_share": 3}))
