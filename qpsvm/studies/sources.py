"""From a study's `data` entries to named points."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats
from qpsvm.data.bundled import BUNDLED, bundled
from qpsvm.data.dataset import Dataset
from qpsvm.data.labels import two_classes
from qpsvm.data.reading import read_data
from qpsvm.models.scaling import Scaling
from qpsvm.studies.run import Points
from qpsvm.studies.spec import Study, flag

READING = [
    name for name in inspect.signature(read_data).parameters if name not in ("schema", "task")
]
FLAGS = ("drop_missing", "merge_case", "keep_case", "header", "precomputed", "scale")
KEYS = {
    "path": [*READING, "positive", "negative", "name", "scale"],
    "bundled": ["bundled", "positive", "negative", "name", "scale"],
    "X": ["X", "y", "name", "scale"],
}


class Loaded(NamedTuple):
    points: Points
    summary: str
    path: Path | None


def load_all(study: Study, folder: Path) -> dict[str, Loaded]:
    loaded: dict[str, Loaded] = {}
    for number, given in enumerate(study.data, 1):
        entry = _checked(
            {"path": given} if isinstance(given, str | os.PathLike) else given, study.task
        )
        name = str(entry.get("name") or entry.get("path") or entry.get("bundled") or number)
        if name in loaded:
            raise ValueError(f"Two data entries are called {name!r}. Give each its own name.")
        loaded[name] = _load(entry, name, folder, study)
    return loaded


def _checked(entry: Any, task: str) -> Mapping[str, Any]:
    sources = [key for key in KEYS if key in entry] if isinstance(entry, Mapping) else []
    if len(sources) != 1 or ("X" in entry and "y" not in entry and task != "detection"):
        found = f"the keys {list(entry)}" if isinstance(entry, Mapping) else type(entry).__name__
        raise ValueError(
            f"A data entry is a path, or a table with path, bundled, or X and y: not {found}."
        )
    for key, value in entry.items():
        inputs.choice(key, KEYS[sources[0]], "key of a data entry")
        if key in ("positive", "negative") and task != "classification":
            raise ValueError(f"A data entry's {key} names a class, but the study is of {task}.")
        if key in FLAGS:
            flag(value, key)
        elif key in READING:
            many = key in ("drop", "keep", "categorical") and isinstance(value, list | tuple)
            kinds = (str, os.PathLike) if key in ("path", "encoding") else (str, int)
            if not all(isinstance(part, kinds) for part in (value if many else [value])):
                raise ValueError(f"A data entry's {key} cannot be {value!r}.")
    return entry


def _load(entry: Mapping[str, Any], name: str, folder: Path, study: Study) -> Loaded:
    path = folder / Path(entry["path"]).expanduser() if "path" in entry else None
    if path and not path.exists():
        stock = entry["path"] in BUNDLED
        hint = f' For the bundled data, write {{ bundled = "{entry["path"]}" }}.' if stock else ""
        raise ValueError(f"There is no data file {path}.{hint}")
    scale, precomputed = entry.get("scale", study.scale), "precomputed" in study.kernels
    if scale and precomputed:
        raise ValueError(f"Data {name}: scale cannot apply to a precomputed kernel.")
    one_hot: tuple[int, ...] = ()
    if "X" in entry:
        X, y, weights, summary = entry["X"], entry.get("y"), None, "given as arrays"
    else:
        data = _dataset(entry, name, path, study)
        X, y, weights, one_hot = data.X, data.y, data.weights, data.schema.one_hot
        summary = data.summary.removeprefix(f"{data.name}: ")
    try:
        X = inputs.matrix(X)
        y = _checked_y(y, X.shape[0], study.task)
    except ValueError as error:
        raise ValueError(f"Data {name}: {error}") from error
    if scale:
        X, summary = Scaling.fit(X, weights, one_hot).apply(X), f"{summary}; standardised"
        if study.task == "regression":
            y = np.ravel(Scaling.fit(y[:, None], weights).apply(y[:, None]))
    return Loaded(Points(X, y, weights), summary, path)


def _dataset(entry: Mapping[str, Any], name: str, path: Path | None, study: Study) -> Dataset:
    precomputed, classifies = "precomputed" in study.kernels, study.task == "classification"
    options: dict[str, Any] = {"precomputed": precomputed or None, "task": study.task}
    options |= {key: entry[key] for key in READING if key in entry and key != "path"}
    if classifies and not entry.keys() & {"positive", "negative"}:
        del options["task"]  # so that measurements are named as such
    data = read_data(path, **options) if path else bundled(entry["bundled"])
    if data.schema.precomputed and not precomputed:
        raise ValueError(f'Data {name} is a kernel matrix, so set kernels = ["precomputed"].')
    if study.task not in (data.schema.task, "detection"):
        raise ValueError(f"Data {name} is for {data.schema.task}, so it needs another family.")
    return two_classes(data, entry.get("positive"), entry.get("negative")) if classifies else data


def _checked_y(y: Any, n: int, task: str) -> Floats:
    if task == "classification":
        return inputs.labels(y, n)[1]
    return inputs.targets(y, n) if task == "regression" else np.ones(n)
