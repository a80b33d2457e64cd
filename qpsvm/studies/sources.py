"""From a study's `data` entries to the data or QPs that they name."""

import inspect
import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices
from qpsvm.common.messages import Argument, Message, message_of
from qpsvm.data.bundled import BUNDLED, bundled
from qpsvm.data.dataset import Dataset
from qpsvm.data.qp_files import holds_qp, read_qp
from qpsvm.data.reading import read_data
from qpsvm.data.two_classes import two_classes
from qpsvm.models.imputing import fill_values, filled, with_gaps
from qpsvm.models.scaling import Scaling
from qpsvm.problems.qp import QP
from qpsvm.studies.content import Content, Examples, Program
from qpsvm.studies.grid import GRID_KEYS, Grid, read_grid
from qpsvm.studies.spec import Study
from qpsvm.studies.values import flag

READING = [
    name
    for name in inspect.signature(read_data).parameters
    if name not in ("schema", "task", "keep_missing")
]
FLAGS = ("drop_missing", "merge_case", "keep_case", "header", "precomputed", "impute")
CLASSES, COMMON = ("positive", "negative"), ("name", "sample", "impute", *GRID_KEYS)
KEYS = {
    "path": [*READING, *CLASSES, *COMMON],
    "public": ["public", *READING[1:], *CLASSES, *COMMON],
    "bundled": ["bundled", *CLASSES, *COMMON],
    "X": ["X", "y", *COMMON],
    "qp": ["qp", "name"],
}
# The arguments of `read_data` that a study spells otherwise.
_RENAMED: dict[object, str] = {
    Argument("task", ("regression",)): 'family = "epsilon_svr"',
    Argument("task", ("classification",)): "positive = ...",
    Argument("keep_missing", (True,)): "impute = true",
}


class Loaded(NamedTuple):
    content: Content
    grid: Grid
    summary: str
    path: Path | None


def load_all(study: Study, folder: Path) -> dict[str, Loaded]:
    loaded: dict[str, Loaded] = {}
    for number, (entry, grid) in enumerate(study.data, 1):
        source = _checked_source(entry, grid.task)
        name = str(entry.get("name") or (number if source in ("X", "qp") else entry[source]))
        if name in loaded:
            raise ValueError(f"Two data entries are called {name!r}. Give each its own name.")
        path = _path(entry, folder)
        is_qp = source == "qp" or (path and holds_qp(path))
        loaded[name] = (_load_qp if is_qp else _load)(entry, name, path, grid)
    if not any(isinstance(each.content, Examples) for each in loaded.values()):
        _refuse_svm_keys(study.grids[0])
    return loaded


def short_names(data: Mapping[str, Loaded]) -> dict[str, str]:
    """For data that goes by its path, the file's name without its endings, if that is unique."""
    stems = {
        name: re.sub(r"(?<=.)(\.[A-Za-z]{3,7})?(\.(xz|bz2|gz))?$", "", path.name)
        if (path := loaded.path) and Path(name).name == path.name
        else name
        for name, loaded in data.items()
    }
    uses = Counter(stems.values())
    return {name: stem if uses[stem] == 1 else name for name, stem in stems.items()}


def _checked_source(entry: Mapping[str, Any], task: str) -> str:
    sources = [key for key in KEYS if key in entry]
    if len(sources) != 1 or ("X" in entry and "y" not in entry and task != "detection"):
        raise ValueError(
            "A data entry is a path, or a table with path, public, bundled, qp, or X and y: "
            f"not the keys {list(entry)}."
        )
    for key, value in entry.items():
        inputs.choice(key, KEYS[sources[0]], "key of a data entry")
        if key in CLASSES and task != "classification":
            raise ValueError(f"A data entry's {key} names a class, but its family is for {task}.")
        if key in FLAGS:
            flag(value, key)
        elif key in (*READING, "public"):
            many = key in ("drop", "keep", "categorical") and isinstance(value, list | tuple)
            kinds = (str, os.PathLike) if key in (*KEYS, "encoding") else (str, int)
            if not all(isinstance(part, kinds) for part in (value if many else [value])):
                raise ValueError(f"A data entry's {key} cannot be {value!r}.")
    return sources[0]


def _path(entry: Mapping[str, Any], folder: Path) -> Path | None:
    if "public" in entry:
        return _public(entry["public"])
    path = folder / Path(entry["path"]).expanduser() if "path" in entry else None
    if path and not path.exists():
        stock = entry["path"] in BUNDLED
        hint = f' For the bundled data, write {{ bundled = "{entry["path"]}" }}.' if stock else ""
        raise ValueError(f"There is no data file {path}.{hint}")
    return path


def _public(name: str) -> Path:
    if not (folder := os.environ.get("QPSVM_DATA")):
        raise ValueError(f"{name} is a public set, so set QPSVM_DATA to the folder that holds it.")
    for ending in ("", ".xz", ".bz2", ".gz"):
        if (path := Path(folder, f"{name}{ending}").expanduser()).is_file():
            return path
    raise ValueError(f"QPSVM_DATA is {folder}, which has no {name}, plain or compressed.")


def _refuse_svm_keys(grid: Grid) -> None:
    usual = read_grid({}), read_grid({"formulations": "qp"})
    for key in GRID_KEYS:
        if getattr(grid, key) not in [getattr(each, key) for each in usual]:
            raise ValueError(f"The study has only QPs, and this {key} is for the data of an SVM.")


def _load_qp(entry: Mapping[str, Any], name: str, path: Path | None, grid: Grid) -> Loaded:
    for key in sorted(entry.keys() - {*KEYS["qp"], "path", "public"}):
        raise ValueError(f"Data {name} is a QP, and {key} is for the data of an SVM.")
    qp = read_qp(path) if path else entry["qp"]
    if not isinstance(qp, QP):
        raise ValueError(f"Data {name}: qp must be a qpsvm.QP. Give a file as path.")
    return Loaded(Program(qp.changed()), grid, f"a QP with {qp.summary}", path)


def _load(entry: Mapping[str, Any], name: str, path: Path | None, grid: Grid) -> Loaded:
    impute = entry.get("impute", False)
    if "precomputed" in grid.kernels and (grid.scale or impute or "sample" in entry):
        key = "scale" if grid.scale else "impute" if impute else "sample"
        raise ValueError(f"Data {name}: {key} cannot apply to a precomputed kernel.")
    one_hot: tuple[int, ...] = ()
    if "X" in entry:
        X, y, weights, summary = entry["X"], entry.get("y"), None, "given as arrays"
    else:
        data = _dataset(entry, name, path, grid)
        X, y, weights, one_hot = data.X, data.y, data.weights, data.schema.one_hot
        summary = _reworded(data.summary).removeprefix(f"{data.name}: ")
    try:
        X = with_gaps(X) if impute else inputs.matrix(X)
        y = _checked_y(y, X.shape[0], grid.task)
        if "sample" in entry:
            rows = _sample(len(y), inputs.whole_number(entry["sample"], "sample"))
            X, y, weights = X[rows], y[rows], None if weights is None else weights[rows]
            summary += f"; a sample of {len(rows):,} rows"
        if impute:
            X, summary = filled(X, fill_values(X, weights)), f"{summary}; imputed"
    except ValueError as error:
        raise ValueError(f"Data {name}: {error}") from error
    if grid.scale:
        X, summary = Scaling.fit(X, weights, one_hot).apply(X), f"{summary}; standardised"
        if grid.task == "regression":
            y = np.ravel(Scaling.fit(y[:, None], weights).apply(y[:, None]))
    return Loaded(Examples(X, y, weights), grid, summary, path)


def _sample(n: int, size: int) -> Indices:
    """The same rows in any version of NumPy, which has frozen the stream of RandomState."""
    return np.sort(np.random.RandomState(0).permutation(n)[:size])


def _dataset(entry: Mapping[str, Any], name: str, path: Path | None, grid: Grid) -> Dataset:
    precomputed, classifies = "precomputed" in grid.kernels, grid.task == "classification"
    options: dict[str, Any] = {"precomputed": precomputed or None, "task": grid.task}
    options |= {key: entry[key] for key in READING if key in entry and key != "path"}
    options["keep_missing"] = entry.get("impute", False)
    if classifies and not entry.keys() & CLASSES:
        del options["task"]  # so that measurements are named as such
    try:
        data = read_data(path, **options) if path else bundled(entry["bundled"])
    except ValueError as error:
        raise ValueError(_reworded(message_of(error))) from error
    if data.schema.precomputed and not precomputed:
        raise ValueError(f'Data {name} is a kernel matrix, so set kernels = ["precomputed"].')
    if grid.task not in (data.schema.task, "detection"):
        raise ValueError(f"Data {name} is for {data.schema.task}, so it needs another family.")
    return two_classes(data, entry.get("positive"), entry.get("negative")) if classifies else data


def _reworded(message: str) -> str:
    return "".join(_RENAMED.get(part, str(part)) for part in Message(message).parts)


def _checked_y(y: Any, n: int, task: str) -> Floats:
    if task == "classification":
        return inputs.labels(y, n)[1]
    return inputs.targets(y, n) if task == "regression" else np.ones(n)
