"""Comparing what users type, and quoting it in one-line messages."""

import re
import unicodedata
from collections.abc import Iterable

# "None", "-" and "Na" are not here: they are real classes and categories.
MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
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


def quote(text: object) -> str:
    """The text in quotes, cut short, with control characters escaped."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def column_named(name: str) -> str:
    """A column as messages speak of it. One without a header is already called "column 2"."""
    return name if re.fullmatch(r"column \d+", name) else f"column {quote(name)}"


def listing(items: Iterable[str], most: int = 8) -> str:
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + ("" if n == 1 else "es" if noun.endswith("s") else "s")
