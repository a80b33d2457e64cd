"""Numbers as people write them. Every spelling ends in one correctly rounded parser."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qpsvm.data.words import MISSING, plain

SAMPLE = 200
_NO_NUMBER = MISSING | {"-", "--", ".", "None", "none", "na", "NAN", "missing", "\u2013", "\u2014"}


def _grammar(mark: str, group: str) -> str:
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '\u2019][0-9]{{3}})+)"
    return f"[+-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"


_OTHER = {".": ",", ",": "."}
_GRAMMAR = {mark: _grammar(mark, group) for mark, group in _OTHER.items()}
_ANY = re.compile("|".join(_GRAMMAR.values()))
TWO_WAYS = re.compile(r"[+-]?\d+,\d{3}")
# Amounts, percentages, bounds and measurements with units: not numbers, but no categories either.
_QUANTITY = re.compile(
    r"[-+(<>~]*[$€£¥₹]? ?-?[\d.,' ]*\d ?[-%$€£¥₹)]?|-?(\d+[.,]\d+ ?|\d+ )[^\d\s]{1,4}|[+-]?inf\w*"
)


def is_number(cell: str) -> bool:
    return bool(_ANY.fullmatch(cell) or _ANY.fullmatch(plain(cell)))


def is_missing(cell: str) -> bool:
    return not cell[-1:].isdigit() and plain(cell) in _NO_NUMBER


def is_amount(cell: str) -> bool:
    return bool(_ANY.fullmatch(cell) or _QUANTITY.fullmatch(cell))


def is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type))


def casts(cells: pa.ChunkedArray) -> bool:
    """Whether the first cells are numbers as programs write them."""
    return not is_text(cells) or _cast(cells[:SAMPLE]) is not None


def decimal_mark(cells: list[str]) -> str | None:
    """The mark that most of the cells need, if any of them can be read in only one way."""
    marks = [[mark for mark in ".," if re.fullmatch(_GRAMMAR[mark], cell)] for cell in cells]
    points, commas = marks.count(["."]), marks.count([","])
    return "," if commas > points else "." if points else None


def parse(cells: pa.ChunkedArray, mark: str, out: np.ndarray) -> None:
    """Fill `out` with doubles: NaN where a value is missing, infinite where it is no number."""
    # The quickest reading that works: as it is, without padding and gaps, or by the grammar.
    values = (
        _cast(cells, mark)
        or _cast(cells := _trimmed(cells), mark)
        or _by_grammar(cells.combine_chunks(), mark)
    )
    np.concatenate(values.chunks, out=out)


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.ascii_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, pa.array(_NO_NUMBER)), None, cells)


def _by_grammar(cells: pa.Array, mark: str) -> pa.ChunkedArray:
    odd = pc.invert(pc.match_substring_regex(cells, f"^(?:{_GRAMMAR[mark]})$")).fill_null(False)
    respelled = [
        None if cell in _NO_NUMBER else cell if re.fullmatch(_GRAMMAR[mark], cell) else "inf"
        for cell in map(plain, cells.filter(odd).to_pylist())
    ]
    if respelled:
        cells = pc.replace_with_mask(cells, odd, pa.array(respelled, pa.string()))
    bare = pc.replace_substring_regex(cells, f"[{_OTHER[mark]} '\u2019]", "")
    return pa.chunked_array([pc.replace_substring(bare, ",", ".").cast(pa.float64())])


def _cast(cells: pa.ChunkedArray, mark: str = ".") -> pa.ChunkedArray | None:
    if len(cells) > SAMPLE and not _cast(cells[:SAMPLE], mark):
        return None  # a failing cast is slow, so fail early
    if mark == "," and is_text(cells):  # a point becomes unreadable, and is left to the grammar
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    try:
        return cells.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        return None
