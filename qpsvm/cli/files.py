"""The options for reading a data file, and the checks before writing any file."""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from qpsvm.cli.output import say

if TYPE_CHECKING:
    from qpsvm.cli.problem import Setup
    from qpsvm.data.dataset import Dataset, Schema
    from qpsvm.models.model import Model

FORMATS = "LIBSVM text, CSV or similar, ARFF, a workbook, Parquet, .npz or .mat."
_ADVICE = "Choose another name."
DataFile = Annotated[Path, Argument(metavar="DATA", help=FORMATS)]
ModelFile = Annotated[
    Path, Argument(metavar="MODEL", help="A model file: qpsvm's, LIBSVM's or LIBLINEAR's.")
]


def _column(help: str) -> Any:
    return Option(metavar="COLUMN", help=help)


def _flag(name: str, help: str) -> Any:
    return Option(name, help=help)


@dataclass
class Reading:
    """The arguments of `read_data`."""

    label: Annotated[
        str | None, _column("The label column, by name or position from 1. By default the last.")
    ] = None
    drop: Annotated[list[str] | None, _column("Leave a column out. Repeatable.")] = None
    keep: Annotated[
        list[str] | None, _column("Use a column that looks like no feature. Repeatable.")
    ] = None
    categorical: Annotated[
        list[str] | None, _column("One-hot encode a column of numbers. Repeatable.")
    ] = None
    drop_missing: Annotated[
        bool, _flag("--drop-missing", "Leave out rows that lack a number or a label.")
    ] = False
    merge_case: Annotated[bool, _flag("--merge-case", "Read Yes and yes as one value.")] = False
    keep_case: Annotated[bool, _flag("--keep-case", "Read Yes and yes as two values.")] = False
    header: Annotated[bool | None, Option(help="Whether the table has a row of names.")] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text's encoding.")] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="A workbook's sheet. By default the largest.")
    ] = None
    index_base: Annotated[
        int | None, Option(metavar="0|1", help="A LIBSVM file's first feature index.")
    ] = None

    def read(self, path: Path, **more: Any) -> "Dataset":
        from qpsvm.data.reading import read_data

        given = {name: value for name, value in asdict(self).items() if value is not None}
        return read_data(path, **given | more)

    def for_training(self, path: Path, setup: "Setup") -> "Dataset":
        """Training data, which are a kernel matrix if and only if the kernel is precomputed."""
        precomputed, task = setup.kernel == "precomputed", setup.family and setup.task
        data = self.read(
            path, precomputed=precomputed or None, task=task, keep_missing=setup.impute
        )
        if data.schema.precomputed and not precomputed:
            raise ValueError(
                f"{path} is a kernel matrix in LIBSVM's layout, so give --kernel precomputed. "
                "If its index 0 is a feature like the others, give --index-base 0."
            )
        return data


def is_answer(path: Path) -> bool:
    """Whether a file is another solver's answer, and not a model."""
    return path.suffix.lower() in (".csv", ".tsv")


def load_with_data(
    model_file: Path, data_file: Path, reading: Reading, every_row: bool = False
) -> "tuple[Model, Dataset]":
    """A model, and a file that is read as its training data were.

    With `every_row`, those that --drop-missing would leave out stay, with NaN for what they lack.
    """
    from qpsvm.models.model_file import load_model

    model = load_model(model_file)
    schema = replace(model.schema or _schema_of_arrays(model), task=model.task)
    keep_missing = model.fill is not None or (every_row and reading.drop_missing)
    drop_missing = reading.drop_missing and not every_row
    data = reading.read(
        data_file, schema=schema, keep_missing=keep_missing, drop_missing=drop_missing
    )
    say(data.summary)
    return model.widened(data.X.shape[1]), data


def _schema_of_arrays(model: "Model") -> "Schema":
    """For a model that was fitted in Python, perhaps on a DataFrame."""
    from qpsvm.data.dataset import Column, Schema

    width = model.n_features
    schema = Schema(
        width, tuple(model.classes.tolist()), precomputed=model.kernel.name == "precomputed"
    )
    if not model.feature_names:
        return schema
    columns = tuple(Column(name, place) for place, name in enumerate(model.feature_names, 1))
    label = Column("", width + 1)
    return replace(schema, columns=columns, label=label, n_columns=width + 1, named=True)


def check_model_output(path: Path, source: Path) -> None:
    """Refuse, before any work, to put a model where `train train.csv test.csv` would."""
    from qpsvm.models.model_file import load_model

    _check_writable(path, source)
    if _has_content(path):
        try:
            load_model(path)
        except ValueError as error:
            raise ValueError(f"{path} exists and is not a model. {_ADVICE}") from error


def check_report_output(path: Path, source: Path | None) -> None:
    """Refuse, before any work, to put a page where `compare --report data.csv` would."""
    _check_writable(path, source)
    if path.suffix.lower() not in (".html", ".htm") and _has_content(path):
        raise ValueError(f"{path} exists and is not an .html file. {_ADVICE}")


def check_qp_output(path: Path, source: Path) -> None:
    """Refuse, before any work, to put a QP where `export train.mat test.mat` would."""
    from qpsvm.data.qp_files import holds_qp

    _check_writable(path, source)
    if _has_content(path) and not holds_qp(path):
        raise ValueError(f"{path} exists and is not a QP. {_ADVICE}")


def _has_content(path: Path) -> bool:
    """Whether there is more than a placeholder: an empty file, or one short line."""
    return path.is_file() and (path.stat().st_size > 80 or len(path.read_bytes().splitlines()) > 1)


def _check_writable(path: Path, source: Path | None) -> None:
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file to write.")
    if source and source.exists() and path.exists() and path.samefile(source):
        raise ValueError(f"Writing {path} would replace the input. Choose another name.")
    if path.exists() and not path.is_file():  # a device or a pipe
        return
    folder = path.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise ValueError(f"Cannot write {path}: permission denied.")
