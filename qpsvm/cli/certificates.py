"""A model's certificates as text, with labels and rows as the data file has them."""

from dataclasses import replace
from typing import TYPE_CHECKING

from qpsvm.cli import output
from qpsvm.cli.output import say, show
from qpsvm.cli.wording import reworded

if TYPE_CHECKING:
    from collections.abc import Sequence

    from qpsvm.data.dataset import Dataset
    from qpsvm.models.certificates import PairCertificate
    from qpsvm.models.model import Model

MOST_PAIRS = 21  # all those of seven classes


def as_in_file(certificate: "PairCertificate", data: "Dataset") -> "PairCertificate":
    spelled = zip(certificate.classes, data.schema.spell(certificate.classes), strict=True)
    classes = tuple(None if label is None else spelling for label, spelling in spelled)
    findings = tuple(reworded(text, data) for text in certificate.findings)
    return replace(certificate.renumbered(data.rows), classes=classes, findings=findings)


def say_units(model: "Model") -> None:
    if target := model.target_scaling:
        say(
            "The target was standardised, so epsilon and the certificate are in units of "
            f"{target.scale[0]:.6g}. Predictions are in its own."
        )


def worst_first(certificates: "Sequence[PairCertificate]") -> "list[PairCertificate]":
    return sorted(certificates, key=lambda each: (each.verified, each.has_bounds, -each.shortfall))


def show_certificates(certificates: "Sequence[PairCertificate]", data: "Dataset") -> int:
    """Print the worst certificate, under a table if there are several. Return the exit status."""
    listed = [as_in_file(each, data) for each in worst_first(certificates)[:MOST_PAIRS]]
    verified, total = sum(each.verified for each in certificates), len(certificates)
    if total > 1:
        order = "The worst come first" if total == len(listed) else f"The {len(listed)} worst"
        parts = "classes against the rest" if None in listed[0].classes else "pairs of classes"
        verdicts = "optimal" if all(each.has_bounds for each in certificates) else "optimal or kkt"
        show(f"{verified:,} of {total:,} {parts} are {verdicts}. {order}:")
        show(f"{_table(listed)}\n")
    show(repr(listed[0]))
    return output.VERIFIED if verified == total else output.UNVERIFIED


def _table(certificates: "list[PairCertificate]") -> str:
    import pandas as pd

    from qpsvm.reports.tables import format_table

    rows = [
        {
            "positive": each.classes[1],
            "negative": each.classes[0] or "the rest",
            "verdict": each.verdict,
            "primal": each.primal,
            "dual": each.dual,
            "relative_gap": float(f"{each.relative_gap:.2g}"),
            "n_support": len(each.support),
        }
        for each in certificates
    ]
    return format_table(pd.DataFrame(rows))
