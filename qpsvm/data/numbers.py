"""Numbers as people write them. Every spelling ends in one correctly rounded parser."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qpsvm.data.options import option
from qpsvm.data.words import MISSING, column_named, plain, quote

SAMPLE = 200
_NO_NUMBER = MISSING | {"-", "--", ".", "None", "none", "na", "NAN", "missing", "\u2013", "\u2014"}


def _grammar(mark: str, group: str) -> str:
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '\u2019][0-9]{{3}})+)"
    return f"[+-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"


_OTHER = {".": ",", ",": "."}
_GRAMMAR = {mark: _grammar(mark, group) for mark, group in _OTHER.items()}
_ANY = re.compile("|".join(_GRAMMAR.values()))
_ONLY = {
    mark: re.compile(rf"(?m)^(?!(?:{_GRAMMAR[other]})$)(?:{_GRAMMAR[mark]})$")
    for mark, other in _OTHER.items()
}
# Amounts, percentages, bounds and measurements with units: not numbers, but no categories either.
_QUANTITY = re.compile(
    r"[-+(<>~]*[$€£¥₹]? ?-?[\d.,' ]*\d ?[-%$€£¥₹)]?|-?(\d+[.,]\d+ ?|\d+ )[^\d\s]{1,4}|[+-]?inf\w*"
)


def is_number(cell: str) -> bool:
    return bool(_ANY.fullmatch(cell) or _ANY.fullmatch(plain(cell)))


def is_missing(cell: str) -> bool:
    return not cell[-1:].isdigit() and plain(cell) in _NO_NUMBER


def is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type))


def sample(column: pa.ChunkedArray) -> list[str]:
    """Cells from all over a column of text."""
    runs = [column]
    if len(column) > SAMPLE:
        runs = [column[k * len(column) // 20 :][: SAMPLE // 20] for k in range(20)]
    return [cell or "" for run in runs for cell in run.to_pylist()]


def is_numeric(column: pa.ChunkedArray) -> bool:
    """Whether at least half of the column's values are numbers, so that the rest are mistakes."""
    if not is_text(column) or _cast(column[:SAMPLE]) is not None:
        return True
    cells = [plain(cell) for cell in sample(column) if not is_missing(cell)]
    cells = cells or [plain(c) for c in column.unique().to_pylist() if c and not is_missing(c)]
    numbers = sum(bool(_ANY.fullmatch(cell) or _QUANTITY.fullmatch(cell)) for cell in cells)
    return bool(cells) and 2 * numbers >= len(cells)


def decimal_marks(columns: Sequence[pa.ChunkedArray], names: Sequence[str]) -> list[str]:
    """Each column's decimal mark, by its own values or, where they read both ways, the table's."""
    samples = ["\n".join(sample(column)) if is_text(column) else "" for column in columns]
    if not any("," in text for text in samples):
        return ["."] * len(columns)
    samples = ["\n".join(map(plain, text.split("\n"))) for text in samples]
    votes = [{mark: len(_ONLY[mark].findall(text)) for mark in ".,"} for text in samples]
    own = [max(vote, key=vote.__getitem__) if any(vote.values()) else None for vote in votes]
    seen = set(own) - {None}
    common = seen.pop() if len(seen) == 1 else None
    for mark, text, name in zip(own, samples, names, strict=True):
        if not (mark or common) and (cell := re.search(r"(?m)^[+-]?\d+,\d{3}$", text)):
            raise ValueError(
                f"{column_named(name)}: the comma in {quote(cell.group())} may mark decimals or "
                f"thousands; name the decimal mark with {option('decimal', '...')}"
            )
    return [mark or common or "." for mark in own]


def parse(column: pa.ChunkedArray, mark: str) -> np.ndarray:
    """The column as doubles: NaN where a value is missing, infinite where it is no number."""
    if not is_text(column):
        return column.cast(pa.float64(), safe=False).to_numpy()
    if mark == "." and (values := _cast(column)) is not None:
        return values
    cells = pc.ascii_trim_whitespace(column)
    if mark == ".":
        values = _cast(pc.if_else(pc.is_in(cells, pa.array(_NO_NUMBER)), None, cells))
    else:  # a point becomes unreadable here, and is judged below
        values = _cast(pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", "."))
    if values is not None:
        return values

    values = _parse_by_grammar(cells, mark)
    odd = np.flatnonzero(np.isinf(values))
    coded = cells.take(odd).combine_chunks().dictionary_encode()
    spellings = [plain(cell) for cell in coded.dictionary.to_pylist()]
    retried = pa.array([None if cell in _NO_NUMBER else cell for cell in spellings], pa.string())
    values[odd] = _parse_by_grammar(retried, mark)[coded.indices.to_numpy()]
    return values


def _parse_by_grammar(cells: pa.ChunkedArray, mark: str) -> np.ndarray:
    valid = pc.match_substring_regex(cells, f"^(?:{_GRAMMAR[mark]})$")
    bare = pc.replace_substring_regex(cells, f"[{_OTHER[mark]} '\u2019]", "")
    readable = pc.if_else(valid, pc.replace_substring(bare, ",", "."), "inf")
    return np.asarray(readable.cast(pa.float64())).copy()


def _cast(cells: pa.ChunkedArray) -> np.ndarray | None:
    try:
        cells[:SAMPLE].cast(pa.float64())  # a failing cast is slow, so fail early
        return np.concatenate(cells.cast(pa.float64()).chunks)
    except pa.ArrowInvalid:
        return None
