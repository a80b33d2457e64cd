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
    values = _cast(cells) if mark == "." or not is_text(cells) else None
    if values is None:
        cells = _without_missing(pc.ascii_trim_whitespace(cells))
        if mark == ",":  # a point becomes unreadable, and is left to the grammar
            values = _cast(pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", "."))
        else:
            values = _cast(cells)
    if values is None:
        values = _by_grammar(cells.combine_chunks(), mark)
    np.concatenate([*values.chunks, out[:0]], out=out)  # an empty column has no chunks


def _by_grammar(cells: pa.Array, mark: str) -> pa.ChunkedArray:
    odd = pc.match_substring_regex(cells, "[^ -~]|  ").fill_null(False)
    respelled = pa.array(map(plain, cells.filter(odd).to_pylist()), pa.string())
    cells = _without_missing(pc.replace_with_mask(cells, odd, respelled))
    valid = pc.match_substring_regex(cells, f"^(?:{_GRAMMAR[mark]})$")
    bare = pc.replace_substring_regex(cells, f"[{_OTHER[mark]} '\u2019]", "")
    readable = pc.if_else(valid, pc.replace_substring(bare, ",", "."), "inf")
    return pa.chunked_array([readable.cast(pa.float64())])


def _without_missing(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(cells, pa.array(_NO_NUMBER)), None, cells)


def _cast(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        cells[:SAMPLE].cast(pa.float64(), safe=False)  # a failing cast is slow, so fail early
        return cells.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        return None
