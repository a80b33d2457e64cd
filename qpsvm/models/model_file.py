"""Our own model file: NumPy arrays in a zip archive, one of them a JSON header.

docs/model-files.md describes the format.
"""

import json
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices, Matrix
from qpsvm.common.atomic import atomic_write
from qpsvm.data.dataset import Schema
from qpsvm.kernels.formulas import make_kernel
from qpsvm.models.abridging import abridged
from qpsvm.models.ledger import CONVEXITIES, ENDINGS, NUMBERS, Ledger
from qpsvm.models.libsvm_reading import read_liblinear_model, read_libsvm_model
from qpsvm.models.migration import from_version_1
from qpsvm.models.model import Model
from qpsvm.models.parts import part_count
from qpsvm.models.scaling import Scaling
from qpsvm.problems.families.family import Parameters

FORMAT, VERSION = "qpsvm model", 2

RECORD = np.dtype([*((name, NUMBERS[name]) for name in NUMBERS.names or ()), ("omitted", "i8")])

Arrays = Mapping[str, NDArray[Any]]


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model file of ours, of LIBSVM's or of LIBLINEAR's. Nothing in it is run."""
    with open(path, "rb") as file:
        start = file.read(64)
        file.seek(0)
        try:
            if start.startswith(b"PK"):
                return _read(file)
            if b"svm_type" in start:
                return read_libsvm_model(file.read().decode("utf-8-sig"))
            if b"solver_type" in start:
                return read_liblinear_model(file.read().decode("utf-8-sig"))
            raise ValueError("it is neither a qpsvm model file nor a LIBSVM one")
        except ValueError as error:
            raise ValueError(f"Cannot load {os.fspath(path)}: {str(error).rstrip('.')}.") from error


def write_model(model: Model, path: str | os.PathLike[str], all_rows: bool = False) -> None:
    kernel, certificates = model.kernel, model.certificates
    if kernel.name == "callable":
        raise ValueError(
            "A model file holds no code, so it cannot hold a kernel function. "
            'Train on its Gram matrix with kernel="precomputed" instead.'
        )
    classes = np.array(model.classes.tolist()) if model.classes.dtype == object else model.classes
    if classes.dtype.hasobject or classes.tolist() != model.classes.tolist():
        raise ValueError("A model file can hold labels that are all numbers or all text only.")
    header = {
        "format": FORMAT,
        "version": VERSION,
        "kernel": [kernel.name, kernel.gamma, kernel.degree, kernel.coef0],
        "n_features": model.n_features,
        "family": model.family,
        "parameters": {n: "inf" if v == math.inf else v for n, v in model.parameters.items()},
        "against_rest": bool(model.against_rest),
        "break_ties": bool(model.break_ties),
        "feature_names": model.feature_names,
        "schema": model.schema and model.schema.to_dict(),
        "findings": list(certificates.findings.items()) if certificates else [],
    }
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "classes": classes,
        **_matrix_parts("vectors", model.vectors),
        **_matrix_parts("w", model.w),
        "sigmoids": model.sigmoids,
        "fill": model.fill,
        "mean": model.scaling and model.scaling.mean,
        "scale": model.scaling and model.scaling.scale,
        "target_mean": model.target_scaling and model.target_scaling.mean,
        "target_scale": model.target_scaling and model.target_scaling.scale,
    }
    for name in ("owners", "support", "alpha", "intercepts", "precedence", "class_weights"):
        arrays[name] = getattr(model, name)
    if certificates:
        whole = all_rows or certificates.omitted is not None  # a loaded model loses nothing
        arrays |= _ledger_parts(certificates if whole else abridged(certificates), model)
    with atomic_write(path, "wb") as file:
        np.savez_compressed(file, **{name: a for name, a in arrays.items() if a is not None})


def _ledger_parts(ledger: Ledger, model: Model) -> dict[str, Any]:
    records, rows = np.zeros(len(ledger), RECORD), np.flatnonzero(ledger.owners >= 0)
    records[list(NUMBERS.names or ())] = ledger.numbers
    records["omitted"] = 0 if ledger.omitted is None else ledger.omitted
    repeated = model.support is not None and np.array_equal(
        ledger.alpha, _by_row(model.alpha, model.support, len(ledger.owners))
    )
    return {
        "certificates": records,
        "rows.steps": np.diff(rows, prepend=0),
        "rows.owners": ledger.owners[rows],
        "rows.losses": np.moveaxis(ledger.losses, 2, 0)[rows],  # so the repeats are neighbours
        "rows.alpha": None if repeated else ledger.alpha[:, rows],
        "rows.scores": ledger.scores[:, rows],
    }


def _by_row(values: NDArray[Any], rows: Indices, n: int) -> Floats:
    """The last axis spread over n rows, with zeros for the others."""
    table = np.zeros((*values.shape[:-1], n))
    table[..., rows] = values
    return table


def _matrix_parts(name: str, X: Matrix | None) -> dict[str, Any]:
    if X is None or isinstance(X, np.ndarray):
        return {name: X}
    return {f"{name}.{part}": getattr(X, part) for part in ("data", "indices", "indptr")}


def _read(file: Any) -> Model:
    try:
        with np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive) if "header" in archive else {}
        header = json.loads(bytes(arrays["header"])) if arrays else None
    except Exception as error:  # damage surfaces as almost any exception
        raise ValueError(f"it is cut short, damaged or not a model file ({error})") from error
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise ValueError("it is a zip archive, but not a qpsvm model file")
    if header.get("version") not in (1, VERSION):
        raise ValueError(
            f"its format is version {header.get('version')!r}, and this qpsvm reads versions "
            f"1 to {VERSION}. Upgrade qpsvm"
        )
    for array in arrays.values():
        array.setflags(write=False)
    try:
        if header["version"] == 1:
            header, arrays = from_version_1(header, arrays)
        return _model(header, arrays)
    except Exception as error:  # likewise
        raise ValueError(f"it is damaged ({type(error).__name__}: {error})") from error


def _model(header: dict[str, Any], arrays: Arrays) -> Model:
    classes, d = arrays["classes"], int(header["n_features"])
    count, size = len(classes), len(arrays["owners"])
    parts = part_count(count, header["against_rest"])
    name, gamma, degree, coef0 = header["kernel"]
    kernel = make_kernel(name, float(gamma), degree, coef0, np.empty((0, d)))
    stored = kernel.name == "precomputed"

    def numbers(name: str, *shape: int) -> NDArray[Any]:
        return inputs.vector(arrays[name].ravel(), math.prod(shape), name, "place").reshape(shape)

    def matrix(name: str, *shape: int) -> Matrix:
        if name in arrays:
            return numbers(name, *shape)
        values = numbers(f"{name}.data", len(arrays[f"{name}.data"]))
        parts = (values, arrays[f"{name}.indices"], arrays[f"{name}.indptr"])
        return sparse.csr_array(parts, shape)

    def scaling(prefix: str, width: int) -> Scaling | None:
        if f"{prefix}scale" not in arrays:
            return None
        return Scaling(numbers(f"{prefix}mean", width), numbers(f"{prefix}scale", width))

    w = matrix("w", parts, d) if arrays.keys() & {"w", "w.data"} else None
    parameters = header["parameters"]
    parameters |= {name: math.inf for name, value in parameters.items() if value == "inf"}
    Parameters(**parameters)  # which checks them
    return Model(
        classes=classes,
        kernel=kernel,
        n_features=d,
        vectors=matrix("vectors", size, 0 if stored else d),
        owners=arrays["owners"],
        support=arrays.get("support"),
        alpha=numbers("alpha", count or 1, size),
        intercepts=numbers("intercepts", parts),
        w=w,
        precedence=arrays["precedence"],
        family=header["family"],
        parameters=parameters,
        against_rest=bool(header["against_rest"]),
        class_weights=numbers("class_weights", count) if "class_weights" in arrays else None,
        certificates=_ledger(header, arrays) if "rows.owners" in arrays else (),
        sigmoids=numbers("sigmoids", 2, parts) if "sigmoids" in arrays else None,
        fill=numbers("fill", d) if "fill" in arrays else None,
        scaling=scaling("", d),
        target_scaling=scaling("target_", 1),
        schema=header["schema"] and Schema.from_dict(header["schema"]),
        feature_names=header["feature_names"] and tuple(header["feature_names"]),
        break_ties=bool(header["break_ties"]),
    )


def _ledger(header: dict[str, Any], arrays: Arrays) -> Ledger:
    labels, against_rest = arrays["classes"].tolist(), bool(header["against_rest"])
    records = arrays["certificates"].reshape(part_count(len(labels), against_rest))
    numbers = records[list(NUMBERS.names or ())].astype(NUMBERS)
    rows = np.cumsum(arrays["rows.steps"])
    owners = np.full(n := rows[-1] + 1, -1, np.intp)
    owners[rows] = arrays["rows.owners"].astype(np.intp, casting="same_kind")
    losses = _by_row(np.moveaxis(arrays["rows.losses"], 0, 2), rows, n)
    scores = _by_row(arrays["rows.scores"], rows, n)
    if "rows.alpha" in arrays:
        alpha = _by_row(arrays["rows.alpha"], rows, n)
    else:
        alpha = _by_row(arrays["alpha"], arrays["support"], n)
    if not np.isin(np.arange(len(labels) or 1), owners).all():
        raise ValueError("a certificate has no rows")
    for name, values in ("convexity", CONVEXITIES), ("ending", ENDINGS):
        if not np.isin(numbers[name], range(len(values))).all():
            raise ValueError(f"certificates.{name} is out of range")
    findings = {range(len(numbers))[place]: tuple(texts) for place, texts in header["findings"]}
    given = header["family"], labels, against_rest, owners, losses, alpha, scores, numbers, findings
    return Ledger(*given, omitted=records["omitted"].astype(np.intp))
