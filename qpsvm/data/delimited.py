"""Cells from delimited text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import dropwhile, islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from qpsvm.data.numbers import is_number
from qpsvm.data.source import Content
from qpsvm.data.table import Table

_HEAD = 100  # rows that may differ in width without slowing the reading
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)|.+")


def read_delimited(text: Content) -> Table:
    """Every row of UTF-8 text, empty ones too."""
    if text[:3] == b"```":  # pasted with its code fence
        text = re.sub(rb"(?m)^```\w*", b"", text)
    if declared := re.match(rb'"?sep=([\t-~])"?(?=[\r\n])', text):  # a line for Excel
        separator, text = declared[1].decode(), text[declared.end() :]
    else:
        separator = _find_separator(list(islice(_lines(text), _HEAD)))
    if separator == " ":
        text = "\n".join(map(_single_spaced, _lines(text))).encode()
    if table := _read_regular(text, separator):
        return table
    unpaired = text[:].count(b'"') % 2 == 1
    return Table.of_records(_records(_lines(text), separator, strict=unpaired))


def blank_rows(text: Content) -> list[int]:
    """The rows, from 1, that are blank lines. A quoted cell may span several lines."""
    lines = _lines(re.sub(rb'(?<![^\r\n,;|\t ])"(?:[^"]|"")*+"', b"x", text))
    return [row for row, line in enumerate(lines, 1) if not line.strip(" \r\n")]


def _lines(text: Content) -> Iterator[str]:
    return (line[0].decode() for line in _LINE.finditer(text))


def _read_regular(text: Content, separator: str) -> Table | None:
    """The fast way, if the rows after the first few are equally wide and plainly quoted."""
    lines = _LINE.finditer(text)
    head = _records((line[0].decode() for line in lines), separator, most=_HEAD)
    if (following := next(lines, None)) is None or not any(head[_HEAD // 2 :]):
        return None
    end = following.start()
    quoted = text.find(b'"', end) >= 0
    padded = quoted and separator != " " and text.find(f'{separator} "'.encode(), end) >= 0
    if padded or text[: None if quoted else end].count(b'"') % 2:
        return None
    columns = Table.of_records(head).columns
    stop = len(text) - len(text[-99:]) + len(text[-99:].rstrip(b" \r\n\x1a"))
    names = [str(j) for j in range(max(map(len, head[_HEAD // 2 :])))]
    try:
        body = pyarrow.csv.read_csv(
            pa.py_buffer(text)[end : max(end, stop)],
            pyarrow.csv.ReadOptions(column_names=names, block_size=min(2**22 + 4 * end, 2**30)),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    absent = pa.chunked_array([pa.nulls(len(body), pa.string())])
    rest = body.columns + [absent] * (len(columns) - len(names))
    columns = [pa.chunked_array(a.chunks + b.chunks) for a, b in zip(columns, rest, strict=True)]
    return Table(columns, np.arange(1, len(head) + len(body) + 1))


def _records(
    lines: Iterable[str], separator: str, most: int | None = None, strict: bool = False
) -> list[list[str]]:
    records: list[list[str]] = []
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        records.extend(islice(reader, most))
    except csv.Error as error:
        row = len(records) + 1
        raise ValueError(f"row {row} seems to have a quote that is not closed ({error})") from error
    return records


def _single_spaced(line: str) -> str:
    return " ".join(line.removeprefix("# ").split())  # NumPy writes "# " before a header


def _find_separator(lines: list[str]) -> str:
    """The separator that gives most rows the same width. Ties go to the rarer character."""

    def split(separator: str) -> list[list[str]]:
        spaced = map(_single_spaced, lines) if separator == " " else lines
        try:
            return [record for record in _records(spaced, separator) if "".join(record).strip()]
        except ValueError:
            return []

    def regularity(separator: str) -> float:
        records = splits[separator]
        if separator == "\t":  # no accident in text, so a title without tabs is no objection
            records = list(dropwhile(lambda record: len(record) == 1, records))
        widths = Counter(len(record) for record in records if len(record) > 1)
        return max(widths.values()) / len(records) if widths else 0

    splits = {separator: split(separator) for separator in "\t;|, "}
    cells = [cell for record in splits[" "][-10:] for cell in record]
    # Spaces separate only if what looks like another separator is a decimal comma.
    others = [cell for cell in cells if re.search("[;|,]", cell)]
    if not all(map(is_number, others)) and max(map(regularity, ";|,\t")) > 0.5:
        return max("\t;|,", key=regularity)
    return max("\t;| ,", key=regularity)
