"""Our own model file: NumPy arrays in a zip archive, one of them a JSON header.

docs/model-files.md describes the format.
"""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import Matrix
from qpsvm.common.atomic import atomic_write
from qpsvm.data.dataset import Schema
from qpsvm.kernels.formulas import make_kernel
from qpsvm.models.certificates import PairCertificate
from qpsvm.models.libsvm_file import read_liblinear, read_libsvm
from qpsvm.models.model import Model
from qpsvm.models.pairs import pairs_of
from qpsvm.models.scaling import Scaling
from qpsvm.problems.terms import Terms

FORMAT, VERSION = "qpsvm model", 1

# What is stored of a certificate: its numbers, and its arrays with one entry for each row.
NUMBERS = (
    *("primal", "dual", "tol", "rounding", "delta", "b", "w_norm"),
    *("stationarity", "primal_feasibility", "dual_feasibility", "complementarity"),
)
PER_ROW = ("alpha", "margins", "y", "upper")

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
                return read_libsvm(file.read().decode("utf-8-sig"))
            if b"solver_type" in start:
                return read_liblinear(file.read().decode("utf-8-sig"))
            raise ValueError("it is neither a qpsvm model file nor a LIBSVM one")
        except ValueError as error:
            raise ValueError(f"Cannot load {os.fspath(path)}: {str(error).rstrip('.')}.") from error


def write_model(model: Model, path: str | os.PathLike[str]) -> None:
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
        "C": "inf" if math.inf == model.C else model.C,
        "break_ties": bool(model.break_ties),
        "feature_names": model.feature_names,
        "schema": model.schema and model.schema.to_dict(),
        "certificates": [
            {
                "rows": len(c.rows),
                "convexity": c.convexity,
                "findings": c.findings,
                "iterations": int(c.iterations),
            }
            for c in certificates
        ],
    }
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "classes": classes,
        **_matrix_parts("vectors", model.vectors),
        **_matrix_parts("w", model.w),
        "mean": model.scaling and model.scaling.mean,
        "scale": model.scaling and model.scaling.scale,
    }
    for name in ("owners", "support", "alpha", "intercepts", "precedence", "class_weights"):
        arrays[name] = getattr(model, name)
    for name in ("rows", *PER_ROW, *NUMBERS) if certificates else ():
        arrays[f"certificates.{name}"] = np.hstack([getattr(c, name) for c in certificates])
    with atomic_write(path, "wb") as file:
        np.savez(file, **{name: array for name, array in arrays.items() if array is not None})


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
    if header.get("version") != VERSION:
        raise ValueError(
            f"its format is version {header.get('version')!r}, and this qpsvm reads version "
            f"{VERSION}. Upgrade qpsvm"
        )
    for array in arrays.values():
        array.setflags(write=False)
    try:
        return _model(header, arrays)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"it is damaged ({type(error).__name__}: {error})") from error


def _model(header: dict[str, Any], arrays: Arrays) -> Model:
    classes, d = arrays["classes"], int(header["n_features"])
    count, size = len(classes), len(arrays["owners"])
    n_pairs = count * (count - 1) // 2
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

    w = matrix("w", n_pairs, d) if kernel.name == "linear" else None
    schema = header["schema"] and Schema.from_dict(header["schema"])
    if schema and stored and not schema.precomputed:  # as release 0.1.0 wrote it
        from_libsvm = header["C"] is None  # whose index 0 is the serial number
        schema = replace(
            schema, precomputed=True, index_base=1 if from_libsvm else schema.index_base
        )
    return Model(
        classes=classes,
        kernel=kernel,
        n_features=d,
        vectors=matrix("vectors", size, 0 if stored else d),
        owners=arrays["owners"],
        support=arrays.get("support"),
        alpha=numbers("alpha", count, size),
        intercepts=numbers("intercepts", n_pairs),
        w=w,
        precedence=arrays["precedence"],
        C=None if header["C"] is None else float(header["C"]),
        class_weights=numbers("class_weights", count) if "class_weights" in arrays else None,
        certificates=_certificates(header["certificates"], arrays, classes.tolist(), w),
        scaling=Scaling(numbers("mean", d), numbers("scale", d)) if "scale" in arrays else None,
        schema=schema,
        feature_names=header["feature_names"] and tuple(header["feature_names"]),
        break_ties=bool(header["break_ties"]),
    )


def _certificates(
    records: list[dict[str, Any]], arrays: Arrays, labels: list[Any], w: Matrix | None
) -> tuple[PairCertificate, ...]:
    certificates: list[PairCertificate] = []
    end, total = 0, sum(record["rows"] for record in records)
    for name in ("rows", *PER_ROW) if records else ():
        if arrays[f"certificates.{name}"].shape != (total,):
            raise ValueError(f"certificates.{name} must have length {total}")
    for record, (i, j) in zip(records, pairs_of(len(labels)) if records else [], strict=True):
        place, start, end = len(certificates), end, end + record["rows"]
        if end <= start:
            raise ValueError("a certificate has no rows")
        stored: dict[str, Any] = {
            **{name: float(arrays[f"certificates.{name}"][place]) for name in NUMBERS},
            **{name: arrays[f"certificates.{name}"][start:end] for name in ("rows", *PER_ROW)},
        }
        y, C = stored.pop("y"), stored.pop("upper")
        certificates.append(
            PairCertificate(
                scores=y * stored.pop("margins"),
                terms=Terms(y, np.where(y < 0, -C, 0), np.where(y > 0, C, 0), y),
                family="c_svc",
                scale=stored["primal"],
                epsilon=0.0,
                zero_optimum=False,
                **stored,
                w=w[place] if isinstance(w, np.ndarray) else None,
                convexity=str(record["convexity"]),
                classes=(labels[i], labels[j]),
                findings=tuple(record["findings"]),
                iterations=int(record["iterations"]),
            )
        )
    return tuple(certificates)
