"""Columns of repeated values: labels, and text that is one-hot encoded."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qpsvm.data.options import KEEP_CASE, MERGE_CASE, Options
from qpsvm.data.words import MISSING, fold, plain, quote, tidy


@dataclass(frozen=True)
class Coded:
    """The file's row `rows[i]` holds `values[codes[i]]`. Values are distinct, and "" is missing.

    They are tidy too, unless the file `declared` them: then each is just what it says.
    """

    values: list[str]
    codes: np.ndarray
    rows: np.ndarray
    declared: bool = False

    @classmethod
    def of(cls, cells: Sequence[str], rows: np.ndarray, known: Collection[str]) -> "Coded":
        return cls(*_numbered(cells), rows).tidied(known)

    def tidied(self, known: Collection[str]) -> "Coded":
        """Without padding, and with one spelling of missing. A model's `known` values stay."""
        known = set(known)
        texts = (value if value in known else tidy(value) for value in self.values)
        return self._renamed("" if t in MISSING and t not in known else t for t in texts)

    def merged(self, key: Callable[[str], object]) -> "Coded":
        """With values of equal key under their commonest spelling."""
        rising = np.argsort(-self.sizes, kind="stable")[::-1]
        commonest = {key(self.values[i]): self.values[i] for i in rising}
        return self._renamed(commonest[key(value)] for value in self.values)

    def _renamed(self, names: Iterable[str]) -> "Coded":
        values, codes = _numbered(names)
        merges = len(values) < len(codes)
        return replace(self, values=values, codes=codes[self.codes] if merges else self.codes)

    def __getitem__(self, mask: np.ndarray) -> "Coded":
        """Some of the rows, with only their values."""
        if mask.all():
            return self
        present, codes = np.unique(self.codes[mask], return_inverse=True)
        return Coded([self.values[i] for i in present], codes, self.rows[mask], self.declared)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.values))

    @property
    def missing(self) -> np.ndarray:
        return np.array([not value for value in self.values], dtype=bool)[self.codes]

    def first_row(self, value: str) -> int:
        return int(self.rows[np.argmax(self.codes == self.values.index(value))])


def _numbered(texts: Iterable[str]) -> tuple[list[str], np.ndarray]:
    numbering: dict[str, int] = {}
    codes = [numbering.setdefault(text, len(numbering)) for text in texts]
    return list(numbering), np.array(codes, dtype=np.intp)


def settle_spellings(coded: Coded, what: str, options: Options) -> Coded:
    """Merge the spellings that are surely one value, and refuse those that only may be."""
    if coded.declared and not options.merge_case:
        return coded
    coded = coded.merged(fold if options.merge_case else plain)
    seen: dict[str, str] = {}
    for value in () if options.keep_case else coded.values:
        if (other := seen.setdefault(fold(value), value)) != value:
            a, b = (f"{quote(v)} (row {coded.first_row(v)})" for v in (other, value))
            difference = "letter case" if other.lower() == value.lower() else "case or a full stop"
            advice = "merge them with " + MERGE_CASE + ", or keep them apart with " + KEEP_CASE
            raise ValueError(f"{what} {a} and {b} differ only in {difference}; " + advice)
    return coded
