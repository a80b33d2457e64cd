"""What a user can say about a file, and how messages name it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from qpsvm.data.dataset import Schema


@dataclass(frozen=True)
class Options:
    """The arguments of `read_data`, which documents them."""

    label: str | int | None
    encoding: str | None
    drop: tuple[str | int, ...]
    keep: tuple[str | int, ...]
    categorical: tuple[str | int, ...]
    drop_missing: bool | Literal["features"]
    merge_case: bool
    keep_case: bool
    header: bool | None
    decimal: str | None
    sheet: str | int | None
    index_base: int | None
    precomputed: bool | None
    schema: Schema | None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")
        if self.index_base not in (None, 0, 1):
            raise ValueError(f"the index base must be 0 or 1, not {self.index_base!r}")
        if self.merge_case and self.keep_case:
            raise ValueError(f"{option('merge_case')} contradicts {option('keep_case')}")

    @property
    def needs_labels(self) -> bool:
        """Whether a row without a label is incomplete. For prediction, it usually is not."""
        return self.schema is None or self.drop_missing not in (False, "features")

    @property
    def known_labels(self) -> tuple[str, ...]:
        return self.schema.spellings if self.schema else ()


def option(name: str, value: str = "True") -> str:
    """An option as the command line and Python spell it."""
    return f"--{name.replace('_', '-')} ({name}={value})"


def one_or_many(columns: str | int | Iterable[str | int]) -> tuple[str | int, ...]:
    return (columns,) if isinstance(columns, str | int) else tuple(columns)
