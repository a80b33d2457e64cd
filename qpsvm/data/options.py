"""What a user can say about a file, and the advice to say it."""

from dataclasses import dataclass, field
from typing import Literal

from qpsvm.common.messages import argument
from qpsvm.data.dataset import Schema, check_task

Columns = tuple[str | int, ...]

LABEL, DROP, KEEP = (argument(name, ...) for name in ("label", "drop", "keep"))
MERGE_CASE, KEEP_CASE = argument("merge_case", True), argument("keep_case", True)
FROM_0, FROM_1 = argument("index_base", 0), argument("index_base", 1)
AS_TARGETS, AS_CLASSES = argument("task", "regression"), argument("task", "classification")


@dataclass(frozen=True)
class Options:
    """The arguments of one call of `read_data`, and its notes on what it guessed or left out."""

    label: str | int | None = None
    stated_task: str | None = None
    encoding: str | None = None
    drop: Columns = ()
    keep: Columns = ()
    categorical: Columns = ()
    drop_missing: bool | Literal["features"] = False
    keep_missing: bool = False
    merge_case: bool = False
    keep_case: bool = False
    header: bool | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    index_base: int | None = None
    precomputed: bool | None = None
    schema: Schema | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")
        if self.index_base not in (None, 0, 1):
            raise ValueError(f"the index base must be 0 or 1, not {self.index_base!r}")
        if self.merge_case and self.keep_case:
            raise ValueError(MERGE_CASE + " contradicts " + KEEP_CASE)
        check_task(self.task)
        if self.schema and self.task != self.schema.task:
            raise ValueError(f"the schema is for {self.schema.task}, and not for {self.task}")

    @property
    def task(self) -> str:
        return self.stated_task or (self.schema.task if self.schema else "classification")

    @property
    def needs_labels(self) -> bool:
        """Whether a row without a label is incomplete. For prediction, it usually is not."""
        wanted = self.schema is None or self.drop_missing not in (False, "features")
        return wanted and self.task != "detection"

    @property
    def known_labels(self) -> tuple[str, ...]:
        return self.schema.spellings if self.schema else ()
