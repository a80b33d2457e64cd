"""Comparing what users type, and quoting it in one-line messages."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

# "None", "-" and "Na" are not here: they are real classes and categories.
MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
LABEL_NAMES = frozenset({"class", "label", "labels", "target", "y", "outcome", "category"})
_INVISIBLE = dict.fromkeys(map(ord, "\0\u00ad\u200b\u200e\u200f\u2060\ufeff\x1a"))


def tidy(text: str) -> str:
    """The text without padding and invisible characters, with composed accents."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def plain(text: str) -> str:
    """The tidy text with ordinary forms of full-width letters, digits and the minus sign."""
    return unicodedata.normalize("NFKC", tidy(text)).replace("\u2212", "-")


def fold(text: str) -> str:
    """What is left of a word when letter case and a final full stop do not count."""
    text = plain(text).casefold()
    return text.removesuffix(".") or text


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


def match(values: Sequence[str], known: Sequence[object]) -> list[int]:
    """Each value's index among the known ones, or -1. The closest spelling counts."""
    found = [-1] * len(values)
    for key in (str, fold, as_number):
        if -1 not in found:
            break
        keys: list[object] = [key(str(value)) for value in known]
        repeats = Counter(keys)
        index = {k: i for i, k in enumerate(keys) if k is not None and repeats[k] == 1}
        found = [i if i >= 0 else index.get(key(v), -1) for i, v in zip(found, values, strict=True)]
    return found


def locate(wanted: str | int, names: Sequence[str]) -> int | None:
    """The index of a column or sheet, given its name or its position from 1 (-1 is the last)."""
    if isinstance(wanted, str) and (i := match([tidy(wanted)], names)[0]) >= 0:
        return i
    if re.fullmatch(r"-?\d+", str(wanted)) and 1 <= abs(position := int(wanted)) <= len(names):
        return position - 1 if position > 0 else position
    return None


def quote(text: object) -> str:
    """The text in quotes, cut short, with control characters escaped."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listing(items: Iterable[str], most: int = 8) -> str:
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + ("" if n == 1 else "es" if noun.endswith("s") else "s")
