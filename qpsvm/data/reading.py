"""`read_data`: one entry point for every kind of data file."""

import io
import os
import re
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from qpsvm.data import array_files, libsvm_text
from qpsvm.data.dataset import Dataset, Schema
from qpsvm.data.options import Options, one_or_many
from qpsvm.data.source import Content, as_utf8, check_size, read_bytes
from qpsvm.data.words import listing, quote, tidy

Columns = str | int | Iterable[str | int]

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def read_data(
    path: str | os.PathLike[str],
    label: str | int | None = None,
    *,
    task: str | None = None,
    encoding: str | None = None,
    drop: Columns = (),
    keep: Columns = (),
    categorical: Columns = (),
    drop_missing: bool | Literal["features"] = False,
    keep_missing: bool = False,
    merge_case: bool = False,
    keep_case: bool = False,
    header: bool | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    index_base: int | None = None,
    precomputed: bool | None = None,
    schema: Schema | None = None,
) -> Dataset:
    """Read LIBSVM text, a delimited table, ARFF, a workbook, Parquet, `.npz` or `.mat`.

    The format and any gzip, bzip2 or xz compression are told from the content. Columns and
    sheets are given by name, or by position from 1.

    Parameters
    ----------
    label : the label column. By default the last.
    task : "classification", "regression" for numeric targets, or "detection", which needs no
        labels. By default it is classification, and labels that look like measurements are refused.
    encoding : the text's encoding, in place of the guess.
    drop : columns to leave out.
    keep : columns to use although they look like an index, an identifier or dates.
    categorical : columns to one-hot encode although they hold numbers.
    drop_missing : leave out the rows that lack a number or a label. With a schema, "features"
        keeps those that lack only the label.
    keep_missing : put NaN in X for a missing number, for an imputer to fill. `drop_missing` then
        applies to labels alone.
    merge_case, keep_case : whether "Yes" and "yes" are one value, or two.
    header : whether the table has a row of names, in place of the guess.
    decimal : "." or ",", in place of the guess.
    sheet : a workbook's sheet. By default the largest.
    index_base : a LIBSVM file's first feature index, 0 or 1.
    precomputed : whether the file is a kernel matrix. By default, only LIBSVM's layout is one.
    schema : a training file's `Dataset.schema`, to read this file the same way. Labels are then
        optional.

    Raises
    ------
    ValueError
        If the file is unreadable, ambiguous or past a limit. The message is one line.
    """
    options = Options(
        label=label,
        encoding=encoding,
        drop=one_or_many(drop),
        keep=one_or_many(keep),
        categorical=one_or_many(categorical),
        drop_missing=drop_missing,
        keep_missing=keep_missing,
        merge_case=merge_case,
        keep_case=keep_case,
        header=header,
        decimal=decimal,
        sheet=sheet,
        index_base=index_base,
        precomputed=schema.precomputed if schema and precomputed is None else precomputed,
        schema=schema,
        stated_task=task,
    )
    notes: list[str] = []
    try:
        data = _read(read_bytes(Path(path)), options, notes)
    except ValueError as error:
        guess = "".join(f" ({note})" for note in notes if note.startswith(("encoding", "sheet")))
        raise ValueError(f"{os.fspath(path)}: {tidy(str(error))}{guess}") from error
    if precomputed:
        data = replace(data, schema=replace(data.schema, precomputed=True))
    return replace(data, name=Path(path).name, notes=tuple(notes))


def _read(content: Content, options: Options, notes: list[str]) -> Dataset:
    members = _zip_members(content)
    workbook = content[:4] == _OLD_EXCEL or bool({"[Content_Types].xml", "mimetype"} & members)
    parquet = content[:4] == b"PAR1" and b"\0" in content[:1000]  # and not a column's name
    if options.sheet is not None and not workbook:
        raise ValueError("a sheet was named, but this is not a workbook")
    if members and not workbook:
        if not all(name.endswith(".npy") for name in members):
            raise ValueError(
                f"unpack this zip archive first: {listing(map(quote, sorted(members)))}"
            )
        return array_files.read_npz(content[:], options, notes)
    if re.match(rb"MATLAB \d\.\d MAT-file", content):
        return array_files.read_matlab(content[:], options, notes)
    if not (workbook or parquet):
        content = as_utf8(content, options.encoding, notes)
        if libsvm_text.is_libsvm(content[:250_000], options.schema):
            return libsvm_text.read_libsvm(content[:], options, notes)

    # These load Arrow, which LIBSVM text should not wait for.
    from qpsvm.data import arff, delimited, layout, tables, workbooks

    if parquet:
        cells = workbooks.read_parquet(content[:], notes)
    elif workbook:
        columns = workbooks.read_workbook(content[:], options.sheet, notes)
        cells = layout.find_table(columns, options, notes)
    elif re.match(rb"(?i)(\s|%[^\r\n]*)*+@relation", content):
        cells = arff.read_arff(content[:])
    else:
        blank = partial(delimited.blank_rows, content)
        cells = layout.find_table(delimited.read_delimited(content), options, notes, blank)
    return tables.read_table(cells, options, notes)


def _zip_members(content: Content) -> set[str]:
    """The names in a zip archive, which workbooks and .npz files are, or else no names."""
    if content[:4] != b"PK\x03\x04":
        return set()
    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise ValueError("the workbook or archive is damaged or cut short") from error
    check_size(sum(member.file_size for member in members))
    return {member.filename for member in members}
