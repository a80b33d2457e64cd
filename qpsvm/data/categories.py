"""Columns of repeated values: labels, and text that is one-hot encoded."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qpsvm.data.dataset import Label
from qpsvm.data.options import Options, option
from qpsvm.data.words import MISSING, fold, plain, quote, tidy


@dataclass(frozen=True)
class Coded:
    """Row i holds `values[codes[i]]`. Values are distinct, and "" means missing.

    They are tidy too, unless the file `declared` them: then each is just what it says.
    """

    values: list[str]
    codes: np.ndarray
    declared: bool = False

    @classmethod
    def of(cls, cells: Iterable[str], known: Collection[str] = ()) -> "Coded":
        numbering: dict[str, int] = {}
        codes = [numbering.setdefault(cell, len(numbering)) for cell in cells]
        return cls(list(numbering), np.array(codes, dtype=np.intp)).tidied(known)

    def tidied(self, known: Collection[str] = ()) -> "Coded":
        """Without padding, and with one spelling of missing. A model's `known` values stay."""
        known = set(known)
        texts = (value if value in known else tidy(value) for value in self.values)
        return self.renamed("" if text in MISSING and text not in known else text for text in texts)

    def renamed(self, names: Iterable[str]) -> "Coded":
        """With a new name for each value. Values that get the same name merge."""
        numbering: dict[str, int] = {}
        codes = [numbering.setdefault(name, len(numbering)) for name in names]
        merges = len(numbering) < len(codes)
        renumbered = np.array(codes)[self.codes] if merges else self.codes
        return replace(self, values=list(numbering), codes=renumbered)

    def merged(self, key: Callable[[str], object]) -> "Coded":
        """With values of equal key under their commonest spelling."""
        spellings: dict[object, Counter[str]] = defaultdict(Counter)
        for value, size in zip(self.values, self.sizes, strict=True):
            spellings[key(value)][value] = size
        return self.renamed(spellings[key(value)].most_common(1)[0][0] for value in self.values)

    def take(self, rows: np.ndarray) -> "Coded":
        """The rows that a mask selects, and only their values."""
        codes = self.codes[rows]
        present = np.bincount(codes, minlength=len(self.values)) > 0
        values = [value for value, stays in zip(self.values, present, strict=True) if stays]
        return replace(self, values=values, codes=(np.cumsum(present) - 1)[codes])

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.values))

    @property
    def missing(self) -> np.ndarray:
        return np.array([not value for value in self.values], dtype=bool)[self.codes]

    def first_row(self, value: str) -> int:
        return int(np.argmax(self.codes == self.values.index(value)))


def settle_spellings(coded: Coded, what: str, rows: np.ndarray, options: Options) -> Coded:
    """Merge the spellings that are surely one value, and refuse those that only may be."""
    if coded.declared and not options.merge_case:
        return coded
    coded = coded.merged(fold if options.merge_case else plain)
    seen: dict[str, str] = {}
    for value in () if options.keep_case else coded.values:
        other = seen.setdefault(fold(value), value)
        if other != value:
            a, b = (f"{quote(v)} (row {rows[coded.first_row(v)]})" for v in (other, value))
            difference = "letter case" if other.lower() == value.lower() else "case or a full stop"
            raise ValueError(
                f"{what} {a} and {b} differ only in {difference}; merge them with "
                f"{option('merge_case')}, or keep them apart with {option('keep_case')}"
            )
    return coded


def match(values: Sequence[str], known: Sequence[Label]) -> list[int]:
    """Each value's index among the known ones, or -1. The closest spelling counts."""
    found = [-1] * len(values)
    for key in (str, fold, as_number):
        keys: list[object] = [key(str(value)) for value in known]
        repeats = Counter(keys)
        index = {k: i for i, k in enumerate(keys) if k is not None and repeats[k] == 1}
        found = [i if i >= 0 else index.get(key(v), -1) for i, v in zip(found, values, strict=True)]
    return found


def as_number(text: str) -> int | float | None:
    """The number that a label spells, as an int if it is whole."""
    text = plain(text).replace(",", ".")
    try:
        number = float(text)
    except ValueError:
        return None
    if "_" in text or not abs(number) < 2**53:  # longer codes would merge as doubles
        return None
    return int(number) if number.is_integer() else number
