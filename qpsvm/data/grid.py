"""The cells of a table, whatever file they came from."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qpsvm.common.caching import cached_property
from qpsvm.data.categories import Coded
from qpsvm.data.numbers import is_missing, is_text

MAX_COLUMNS = 200_000


@dataclass(frozen=True)
class Grid:
    """Columns of text or numbers. In text, null is a cell that a short row lacks."""

    columns: list[pa.ChunkedArray]
    rows: np.ndarray
    header: list[str] | None = None
    kinds: dict[int, str] = field(default_factory=dict)  # declared: nominal, numeric, date, ...
    weights: np.ndarray | None = None
    index: dict[str, pa.ChunkedArray] = field(default_factory=dict)  # kept apart by the file
    _coded: dict[int, Coded] = field(default_factory=dict)

    @cached_property
    def names(self) -> list[str]:
        """A distinct name for every column."""
        header = self.header or [""] * len(self.columns)
        seen: Counter[str] = Counter()
        names = []
        for position, name in enumerate(header, 1):
            name = name or f"column {position}"
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        return names

    def coded(self, j: int, known: Collection[str] = ()) -> Coded:
        """A column's values, or with those that a model knows, as that model must see them."""
        if j not in self._coded:
            cells = pc.dictionary_encode(self.columns[j], null_encoding="encode").combine_chunks()
            values = cells.dictionary.cast(pa.string()).fill_null("").to_pylist()
            self._coded[j] = Coded(values, cells.indices.to_numpy(), self.kinds.get(j) == "nominal")
        coded = self._coded[j]
        return coded if coded.declared and not known else coded.tidied(known)

    def is_empty(self, j: int) -> bool:
        column = self.columns[j]
        if not is_text(column):
            return bool(pc.all(column.is_null(nan_is_null=True)).as_py())
        return is_missing(column[0].as_py() or "") and self.coded(j).values == [""]


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"the table has {n_columns:,} columns, past the limit of {MAX_COLUMNS:,}")


def columns_of(records: Sequence[Sequence[str]]) -> list[pa.ChunkedArray]:
    check_width(max(map(len, records), default=0))
    return [pa.chunked_array([cells], pa.string()) for cells in zip_longest(*records)]
