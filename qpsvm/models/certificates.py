"""A certificate for one part of a model."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from qpsvm.common.arrays import Indices, read_only
from qpsvm.common.caching import cached_property
from qpsvm.problems.status import Status
from qpsvm.verifier.certificate import Certificate

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PairCertificate(Certificate):
    """A `Certificate` for the `classes` (negative, positive), with `findings` in plain words.

    Against the rest, the negative class is None. A model without classes has `()`.
    `alpha`, `margins`, `y` and `upper` have an entry for each of `rows`: the rows of the data that
    are in these classes and have weight. `support` and `table` number rows as the data does.
    One from a model file lacks `omitted` rows, which have no multiplier and no loss.
    """

    classes: tuple[Any, ...]
    rows: Indices = field(repr=False)
    omitted: int = 0
    findings: tuple[str, ...] = ()
    iterations: int = 0
    ending: Status = Status.inaccurate  # the status, unless it is verified

    @classmethod
    def of(cls, certificate: Certificate, rows: Indices, **more: Any) -> "PairCertificate":
        if certificate.hull or certificate.slips:
            certificate = certificate.renumbered(rows)
        given = {entry.name: getattr(certificate, entry.name) for entry in fields(certificate)}
        del given["problem"]  # which holds a copy of the pair's rows of X
        return cls(**given | more, rows=rows)

    @property
    def status(self) -> Status:
        if self.verified:
            return Status.optimal if self.optimal else Status.kkt
        return Status.infeasible if self.infeasible else self.ending

    @property
    def row_count(self) -> int:
        return len(self.rows) + self.omitted

    @property
    def title(self) -> str:
        return title_of(self.classes)

    @cached_property
    def support(self) -> Indices:
        return read_only(self.rows[super().support])

    @property
    def table(self) -> "pd.DataFrame":
        return super().table.set_axis(self.rows).rename_axis("row")

    def summary(self) -> dict[str, str]:
        found = {f"finding {number}": text for number, text in enumerate(self.findings, 1)}
        summary = ({"classes": self.title} if self.classes else {}) | super().summary()
        if any(said in text for said in constancy(self) for text in self.findings):
            del summary["constant model"]  # it would be said twice
        return summary | found


def title_of(classes: tuple[Any, ...]) -> str:
    if not classes:
        return "the model"
    negative, positive = classes
    return f"{positive!r} against {'the rest' if negative is None else repr(negative)}"


def constancy(certificate: Certificate) -> tuple[str, ...]:
    """The finding that an optimal model is constant, and why, if it is."""
    reason = certificate.constant_because
    return (f"The model is constant, or nearly so. {reason}",) if reason else ()
