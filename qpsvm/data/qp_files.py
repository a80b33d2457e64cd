"""QPs in files: MPS and QPS, MATLAB's .mat and NumPy's .npz."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import dense
from qpsvm.common.atomic import atomic_write
from qpsvm.data.array_files import load_arrays
from qpsvm.data.source import blamed_on
from qpsvm.data.words import listing, quote
from qpsvm.problems.qp import QP, from_ranges

MPS, ARRAYS = (".mps", ".qps"), (".mat", ".npz")
LETTERS = ("P", "q", "G", "h", "A", "b", "constant")
RANGES = ("P", "q", "r", "A", "l", "u")  # as in the Maros-Meszaros files
INFINITE = 9e19  # those files write 1e20, and some a rounding less
CSC = ("data", "indices", "indptr", "shape")


def read_qp(path: str | os.PathLike[str]) -> QP:
    """The QP in an .mps, .qps, .mat or .npz file. docs/quadratic-programs.md has their layouts."""
    suffix = qp_suffix(path)
    with blamed_on(os.fspath(path)):
        content = Path(path).read_bytes()
        if suffix in MPS:
            from qpsvm.data.mps import read_mps

            return read_mps(content, os.fspath(path))
        return _from_arrays(_with_sparse(load_arrays(content, matlab=suffix == ".mat")))


def write_qp(path: str | os.PathLike[str], qp: QP) -> None:
    """Write a QP as .mps, .qps, .mat or .npz. MPS lacks matrix entries up to 1e-12."""
    if not isinstance(qp, QP):
        raise ValueError(
            f"Expected a qpsvm.QP, such as a formulation's matrices, not {type(qp).__name__}."
        )
    suffix, arrays = qp_suffix(path), {name: getattr(qp, name) for name in LETTERS}
    with atomic_write(path, "wb") as file:
        if suffix in MPS:
            from qpsvm.data.mps import write_mps

            write_mps(file, qp)
        elif suffix == ".mat":
            from scipy.io import savemat

            columns = {name: arrays[name].reshape(-1, 1) for name in "qhb"}
            savemat(file, arrays | columns)
        else:
            for name in [name for name in LETTERS if sparse.issparse(arrays[name])]:
                M = sparse.csc_matrix(arrays.pop(name))
                arrays |= {f"{name}_{part}": getattr(M, part) for part in CSC}
            np.savez(file, **arrays)


def qp_suffix(path: str | os.PathLike[str]) -> str:
    return inputs.choice(Path(path).suffix.lower(), (*MPS, *ARRAYS), "ending of a QP's file")


def holds_qp(path: Path) -> bool:
    """Whether a file is a QP, and not data, which .mat and .npz can also be."""
    from scipy.io import whosmat

    suffix, names = path.suffix.lower(), []
    with suppress(Exception):  # the reader of data files will say what is wrong with it
        if suffix == ".mat":
            names = [name for name, *_ in whosmat(path)]
        elif suffix == ".npz":
            with np.load(path, allow_pickle=False) as archive:
                names = archive.files
    return suffix in MPS or ("q" in names and ("P" in names or "P_data" in names))


def _with_sparse(arrays: dict[str, Any]) -> dict[str, Any]:
    """With each sparse matrix put together from its parts, which .npz holds separately."""
    for name in [name for name in "PGA" if f"{name}_data" in arrays]:
        try:
            *parts, shape = (arrays.pop(f"{name}_{part}") for part in CSC)
            arrays[name] = sparse.csc_matrix(tuple(parts), shape=tuple(shape))
            arrays[name].check_format()
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"cannot read the arrays: {error}") from error
    return arrays


def _from_arrays(arrays: Mapping[str, Any]) -> QP:
    ranged = bool(arrays.keys() & {"l", "u"})
    needed, allowed = ("PqAlu", (*RANGES, "m", "n")) if ranged else ("Pq", (*LETTERS, "lb", "ub"))
    # Another name, such as Aeq, may be a constraint, and leaving it out would change the problem.
    if not set(needed) <= arrays.keys() <= set(allowed):
        raise ValueError(
            "expected P and q, with any of G, h, A, b, lb, ub and constant, or with A, l, u and "
            f"perhaps r; found {listing(map(quote, arrays), most=20) or 'none'}"
        )
    given = {name: M for name, M in arrays.items() if 0 not in M.shape}
    P, G, A = map(given.get, "PGA")
    vectors = {name: dense(M) for name, M in given.items() if name not in ("P", "G", "A")}
    q, last = vectors.get("q"), "r" if ranged else "constant"
    constant = inputs.vector(vectors.get(last, 0), 1, last, "problem")[0]
    if ranged and A is not None:
        return from_ranges(P, q, A, _limits(vectors, "l"), _limits(vectors, "u"), constant)
    qp = QP(P, q, G, vectors.get("h"), A, vectors.get("b"), constant)
    return qp.with_bounds(slice(None), _limits(vectors, "lb"), _limits(vectors, "ub"))


def _limits(vectors: Mapping[str, Any], name: str) -> Any:
    if name not in vectors:
        return None
    values = inputs.vector(vectors[name], vectors[name].size, name, finite=False)
    return np.where(np.abs(values) >= INFINITE, np.copysign(np.inf, values), values)
