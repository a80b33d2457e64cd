"""Cells and row weights from ARFF, by the rules of Weka's ArffLoader.

SciPy's reader refuses strings, sparse rows, weights and all values beyond ASCII.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from qpsvm.data.table import Table, check_width
from qpsvm.data.words import count, listing, quote, tidy

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+")
# Weka wants quotes around a value with spaces, but files that people typed often lack them.
_TOKEN_WITH_SPACES = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+(?: +[^\s,{{}}%]+)*")
_SPECIAL = re.compile(r"""['"%{}]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = {"{": "nominal", "real": "numeric", "integer": "numeric"} | {
    kind: kind for kind in ("numeric", "string", "date")
}

Lines = Iterator[tuple[int, str]]


class _Attribute(NamedTuple):
    name: str
    kind: str
    values: list[str]  # as declared

    @property
    def omitted(self) -> str:
        """What a sparse row means by leaving it out."""
        return self.values[0] if self.values else "?" if self.kind == "string" else "0"


def read_arff(content: bytes) -> Table:
    lines = enumerate(map(bytes.decode, content.splitlines()), 1)
    attributes = list(_attributes(lines))
    check_width(len(attributes))
    omitted = [attribute.omitted for attribute in attributes]
    records, rows, weights = [], [], []
    for row, line in lines:
        if tokens := _tokens(line):
            try:
                cells, weight = _record(tokens, omitted)
                if len(cells) != len(omitted):
                    cells, weight = _record(_tokens(line, _TOKEN_WITH_SPACES), omitted)
            except ValueError as error:
                raise ValueError(f"row {row}: {error}") from error
            if len(cells) != len(omitted):
                expected = count(len(omitted), "attribute")
                found = count(len(_record(tokens, omitted)[0]), "value")
                raise ValueError(f"row {row} has {found} for {expected}")
            records.append(cells)
            rows.append(row)
            weights.append(weight)
    if not records:
        raise ValueError("there are no rows of data")
    columns = zip(attributes, zip(*records, strict=True), strict=True)
    return Table(
        [pa.chunked_array([_values(attribute, cells, rows)]) for attribute, cells in columns],
        np.array(rows),
        header=[attribute.name for attribute in attributes],
        kinds=[attribute.kind for attribute in attributes],
        weights=None if set(weights) == {1} else np.array(weights),
    )


def _tokens(line: str, pattern: re.Pattern[str] = _TOKEN) -> list[str]:
    """Values with their quotes, and braces. Commas count as spaces, and % starts a comment."""
    if pattern is _TOKEN and not _SPECIAL.search(line):
        return line.replace(",", " ").split()
    return [token for token in pattern.findall(line) if not token.startswith("%")]


def _attributes(lines: Lines) -> Iterator[_Attribute]:
    """The declarations, up to the line @data."""
    for row, line in lines:
        keyword, *rest = _tokens(line) or [""]
        if keyword.lower() == "@data":
            return
        if keyword.lower() != "@attribute":
            continue
        name, kind, *_ = [*map(_unquoted, rest), "", ""]
        if kind.lower() not in _KINDS:
            raise ValueError(
                f"row {row}: the attribute {quote(name)} has the type {quote(kind)}, which is not "
                "supported: only numeric, nominal, string and date are"
            )
        values = []
        if kind == "{":
            if "}" not in rest:
                raise ValueError(f"row {row}: the values of {quote(name)} lack their closing brace")
            for tokens in rest, _tokens(line, _TOKEN_WITH_SPACES):
                values += tokens[tokens.index("{") + 1 : tokens.index("}")]
        yield _Attribute(tidy(name), _KINDS[kind.lower()], list(dict.fromkeys(values)))
    raise ValueError("the ARFF file has no @data line")


def _record(tokens: list[str], omitted: list[str]) -> tuple[list[str], float]:
    """A row's cells, and the weight in braces that may follow them."""
    weight = 1.0
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        tokens, weight = tokens[:-3], float(tokens[-2])
        if not 0 <= weight < math.inf:
            raise ValueError(f"a weight must be finite and not negative, but it is {weight:g}")
    if tokens[0] != "{":
        return tokens, weight
    if tokens[-1] != "}" or len(tokens) % 2:
        raise ValueError("a sparse row must be pairs of an index and a value, between braces")
    cells, last = omitted.copy(), -1
    for index, value in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
        if not (index.isdecimal() and last < int(index) < len(cells)):
            raise ValueError(f"indices must rise from 0 to {len(cells) - 1}, not to {quote(index)}")
        cells[last := int(index)] = value
    return cells, weight


def _values(attribute: _Attribute, cells: tuple[str, ...], rows: list[int]) -> list[str]:
    """A column's cells without their quotes, and with "" for the bare ? that means missing."""
    if attribute.kind == "numeric":
        return [cell.strip("'\"") for cell in cells]
    meaning = {cell: _unquoted(cell) or "''" for cell in dict.fromkeys(cells)} | {"?": ""}
    declared = dict.fromkeys(map(_unquoted, attribute.values))
    for cell in meaning if attribute.kind == "nominal" else ():
        if cell != "?" and _unquoted(cell) not in declared:
            raise ValueError(
                f"row {rows[cells.index(cell)]}: {quote(meaning[cell])} is not among the values "
                f"declared for {quote(attribute.name)}: {listing(map(quote, declared))}"
            )
    return [meaning[cell] for cell in cells]


def _unquoted(token: str) -> str:
    if not re.fullmatch(_QUOTED, token):
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
