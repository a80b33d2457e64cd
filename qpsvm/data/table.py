"""A table, whatever file it came from, and what each of its columns holds."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qpsvm.common.caching import cached_property
from qpsvm.data import dates, numbers
from qpsvm.data.categories import Coded
from qpsvm.data.words import as_number, fold, listing, locate, match, plain, quote

MAX_COLUMNS = 200_000


@dataclass(frozen=True, eq=False)
class Field:
    """One column, of text or of numbers. In text, null is a cell that a short row lacks."""

    cells: pa.ChunkedArray
    rows: np.ndarray
    position: int  # from 1
    name: str  # unlike any other in the table
    heading: str | None  # as the file has it, if it has a header
    kind: str  # as declared: nominal, numeric, date, or by default string

    def __str__(self) -> str:
        return self.name if re.fullmatch(r"column \d+", self.name) else f"column {quote(self.name)}"

    @property
    def word(self) -> str:
        """The name, for comparing it with usual ones."""
        return fold(self.name)

    @cached_property
    def _sampled(self) -> list[str | None]:
        n, runs = len(self.cells), [self.cells]
        if n > numbers.SAMPLE:
            runs = [self.cells.slice(k * n // 20, numbers.SAMPLE // 20) for k in range(20)]
        texts = runs if numbers.is_text(self.cells) else [run.cast(pa.string()) for run in runs]
        return [cell for run in texts for cell in run.to_pylist()]

    @cached_property
    def sample(self) -> list[str]:
        """Values from all over the column, or all of them if it is nearly empty."""
        return _values(self._sampled) or _values(self._as_written.values)

    @property
    def has_commas(self) -> bool:
        return "," in "".join(filter(None, self._sampled))

    @cached_property
    def n_distinct(self) -> int:
        return len(self.cells.unique())

    @cached_property
    def _as_written(self) -> Coded:
        cells = pc.dictionary_encode(self.cells, null_encoding="encode").combine_chunks()
        values = cells.dictionary.cast(pa.string()).fill_null("").to_pylist()
        return Coded(values, cells.indices.to_numpy(), self.rows, self.kind == "nominal")

    def coded(self, known: Collection[str] = ()) -> Coded:
        """The values, or with those that a model knows, as that model must see them."""
        coded = self._as_written
        return coded if coded.declared and not known else coded.tidied(known)

    @property
    def is_empty(self) -> bool:
        may_be = all(numbers.is_missing(cell or "") for cell in self._sampled)
        return may_be and self.coded().values == [""]

    @cached_property
    def holds_text(self) -> bool:
        """Whether fewer than half of its values are numbers. Otherwise the rest are mistakes."""
        if self.kind in ("nominal", "numeric") or numbers.casts(self.cells):
            return self.kind == "nominal"
        return not self.sample or 2 * sum(map(numbers.is_amount, self.sample)) < len(self.sample)

    @property
    def holds_dates(self) -> bool:
        if self.kind != "string":
            return self.kind == "date"
        return dates.may_start_dates(str(self.cells[0].as_py())) and dates.are_dates(self.sample)

    @property
    def holds_whole_numbers(self) -> bool:
        start = self.cells[: numbers.SAMPLE].cast(pa.string()).to_pylist()
        return all(isinstance(as_number(cell or "0"), int) for cell in start)

    @property
    def holds_fractions(self) -> bool:
        return any(isinstance(as_number(value), float) for value in self.coded().values)


def _values(cells: Iterable[str | None]) -> list[str]:
    return [plain(cell) for cell in cells if cell and not numbers.is_missing(cell)]


@dataclass(frozen=True, eq=False)
class Table:
    columns: list[pa.ChunkedArray]
    rows: np.ndarray  # their numbers in the file
    header: list[str] | None = None
    kinds: Sequence[str] = ()
    weights: np.ndarray | None = None
    index: dict[str, pa.ChunkedArray] = field(default_factory=dict)  # kept apart by the file

    @classmethod
    def of_records(cls, records: Sequence[Sequence[str]]) -> "Table":
        check_width(max(map(len, records), default=0))
        columns = [pa.chunked_array([cells], pa.string()) for cells in zip_longest(*records)]
        return cls(columns, np.arange(1, len(records) + 1))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | np.ndarray) -> "Table":
        """The rows in a slice or a mask."""
        columns = [c[rows] if isinstance(rows, slice) else c.filter(rows) for c in self.columns]
        return replace(self, columns=columns, rows=self.rows[rows])

    def records(self) -> list[list[str]]:
        """The rows of text, without padding."""
        columns = (column.to_pylist() for column in self.columns)
        return [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]

    @cached_property
    def fields(self) -> list[Field]:
        seen: Counter[str] = Counter()
        fields = []
        described = zip_longest(self.columns, self.header or (), self.kinds)
        for position, (cells, heading, kind) in enumerate(described, 1):
            name = heading or f"column {position}"
            seen[name] += 1
            name += f" ({seen[name]})" if seen[name] > 1 else ""
            fields.append(Field(cells, self.rows, position, name, heading, kind or "string"))
        return fields

    def named(self, names: Sequence[str]) -> list[Field | None]:
        found = match(names, [field.name for field in self.fields])
        return [self.fields[j] if j >= 0 else None for j in found]

    def find(self, wanted: str | int) -> Field:
        """A column, given its name or its position from 1 (or from -1 at the end)."""
        if (j := locate(wanted, [field.name for field in self.fields])) is not None:
            return self.fields[j]
        names = f"the columns are {names_of(self.fields, 20)}, and " if self.header else ""
        raise ValueError(
            f"there is no column {quote(wanted)}; {names}positions run from 1 to {len(self.fields)}"
        )


def names_of(fields: Iterable[Field], most: int = 8) -> str:
    return listing((quote(field.name) for field in fields), most)


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"the table has {n_columns:,} columns, past the limit of {MAX_COLUMNS:,}")
