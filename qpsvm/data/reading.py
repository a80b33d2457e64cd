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
from qpsvm.data.options import Options
from qpsvm.data.source import Content, as_utf8, blamed_on, check_size, read_bytes
from qpsvm.data.words import listing, quote

Columns = str | int | Iterable[str | int]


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

    The format and any gzip, bzip2, xz or Zstandard compression are told from the content. Columns
    and sheets are given by name, or by position from 1.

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
    drop, keep, categorical = (
        (given,) if isinstance(given, str | int) else tuple(given)
        for given in (drop, keep, categorical)
    )
    is_kernel = schema.precomputed if schema and precomputed is None else precomputed
    options = Options(
        *(label, task, encoding, drop, keep, categorical, drop_missing, keep_missing),
        *(merge_case, keep_case, header, decimal, sheet, index_base, is_kernel, schema),
    )
    with blamed_on(os.fspath(path), options.notes):
        data = _read(read_bytes(Path(path)), options)
    if precomputed:
        data = replace(data, schema=replace(data.schema, precomputed=True))
    return replace(data, name=Path(path).name, notes=tuple(options.notes))


def _read(content: Content, options: Options) -> Dataset:
    kind = _format(content)
    if options.sheet is not None and kind != "workbook":
        raise ValueError("a sheet was named, but this is not a workbook")
    if kind == "npz":
        return array_files.read_npz(content[:], options)
    if kind == "mat":
        return array_files.read_matlab(content[:], options)
    if kind == "text":
        content = as_utf8(content, options)
        if libsvm_text.is_libsvm(content[:250_000], options.schema):
            return libsvm_text.read_libsvm(content[:], options)

    # These load Arrow, which arrays should not wait for.
    from qpsvm.data import arff, delimited, features, layout, parquet, placement, roles, workbooks

    if kind == "parquet":
        table = parquet.read_parquet(content[:], options)
    elif kind == "workbook":
        table = layout.find_table(workbooks.read_workbook(content[:], options), options)
    elif re.match(rb"(?i)(\s|%[^\r\n]*)*+@relation", content):
        table = arff.read_arff(content[:])
    else:
        blank = partial(delimited.blank_rows, content)
        table = layout.find_table(delimited.read_delimited(content), options, blank)
    if options.schema:
        chosen = placement.prediction_roles(table, options.schema, options)
    else:
        chosen = roles.training_roles(table, options)
    return features.table_dataset(table, chosen, options)


def _format(content: Content) -> str:
    if content[:4] == b"PK\x03\x04":
        return _zipped_format(content)
    if content[:4] == b"\xd0\xcf\x11\xe0":
        return "workbook"
    if content[:4] == b"PAR1" and b"\0" in content[:1000]:  # and not a column's name
        return "parquet"
    return "mat" if re.match(rb"MATLAB \d\.\d MAT-file", content) else "text"


def _zipped_format(content: Content) -> str:
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise ValueError("the workbook or archive is damaged or cut short") from error
    check_size(sum(member.file_size for member in archive.infolist()))
    names = sorted(archive.namelist())
    if {"[Content_Types].xml", "mimetype"} & set(names):
        return "workbook"
    if not all(name.endswith(".npy") for name in names):
        raise ValueError(f"unpack this zip archive first: {listing(map(quote, names))}")
    return "npz"
