"""What a user can say about a file, and how messages name it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from qpsvm.data.dataset import TASKS, Schema

# As the command line and Python spell them.
AS_TARGETS = '--family epsilon_svr (task="regression")'
AS_CLASSES = '--family c_svc (task="classification")'


@dataclass(frozen=True)
class Options:
    """The arguments of `read_data`, which documents them."""

    label: str | int | None = None
    encoding: str | None = None
    drop: tuple[str | int, ...] = ()
    keep: tuple[str | int, ...] = ()
    categorical: tuple[str | int, ...] = ()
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
    stated_task: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")
        if self.index_base not in (None, 0, 1):
            raise ValueError(f"the index base must be 0 or 1, not {self.index_base!r}")
        if self.merge_case and self.keep_case:
            raise ValueError(f"{option('merge_case')} contradicts {option('keep_case')}")
        if self.stated_task not in (None, *TASKS):
            raise ValueError(f"the task must be one of {', '.join(TASKS)}, not {self.task!r}")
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


def option(name: str, value: str = "True") -> str:
    """An option as the command line and Python spell it."""
    return f"--{name.replace('_', '-')} ({name}={value})"


def one_or_many(columns: str | int | Iterable[str | int]) -> tuple[str | int, ...]:
    return (columns,) if isinstance(columns, str | int) else tuple(columns)
