"""MPS and QPS files, which HiGHS reads and writes."""

import shutil
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
from scipy import sparse

from qpsvm.common.extras import needing
from qpsvm.data.mps_dialects import maximises, refuse_misread
from qpsvm.problems.boxes import Boxed
from qpsvm.problems.qp import QP, from_ranges

with needing("mps"):
    import highspy

    if (highspy.HIGHS_VERSION_MAJOR, highspy.HIGHS_VERSION_MINOR) < (1, 16):  # cvxpy allows such
        raise ImportError("MPS files need highspy 1.16, as an older one can lose digits")

SMALLEST, LARGEST = 1e-12, 1e20  # HiGHS takes a matrix entry to be 0, and a limit to be infinite
NEGLIGIBLE = 1e-9  # of its row's and its column's largest entries, an entry that may be dropped
NAME = "problem.mps"  # HiGHS tells the format by the name, and does not know .qps


class _Highs(highspy.Highs):
    """HiGHS with its limits as wide as they go, and its complaints in a list."""

    def __init__(self) -> None:
        super().__init__()
        self.complaints: list[str] = []
        self.setOptionValue("log_to_console", False)
        self.setOptionValue("small_matrix_value", SMALLEST)
        self.setOptionValue("large_matrix_value", np.inf)
        self.cbLogging.subscribe(_note, self.complaints)

    def require(self, status: Any, what: str) -> None:
        if status == highspy.HighsStatus.kError:
            raise ValueError(f"HiGHS cannot {what}: {' '.join(self.complaints[:1])}")


def _note(event: Any) -> None:
    kind, _, text = event.message.partition(":")
    if kind in ("WARNING", "ERROR"):
        event.user_data.append(" ".join(text.split()))


def read_mps(content: bytes, path: str) -> QP:
    highs = _Highs()
    with TemporaryDirectory() as folder:
        Path(folder, NAME).write_bytes(content)
        status = highs.readModel(str(Path(folder, NAME)))
    highs.require(status, "read it as MPS")
    model = highs.getModel()
    lp, n = model.lp_, model.lp_.num_col_
    if not n:
        raise ValueError("it has no variables, or is not an MPS file")
    if any(kind != highspy.HighsVarType.kContinuous for kind in lp.integrality_):
        raise ValueError("it has integer or semi-continuous variables, which a convex QP has not")
    for complaint in [text for text in highs.complaints if "same name" in text]:
        raise ValueError(f"{complaint}; names must differ, and a column's lines must be together")
    if np.any((np.array(lp.col_lower_) == 0) & (np.array(lp.col_upper_) < 0)):
        raise ValueError(
            "a variable has a negative upper bound and the lower bound 0, which some solvers "
            "take as no lower bound; give it an MI or LO bound"
        )
    refuse_misread(content, int(np.count_nonzero(model.hessian_.value_)))
    sign = -1 if lp.sense_ == highspy.ObjSense.kMaximize or maximises(content) else 1
    if sign < 0:
        warnings.warn(f"{path} maximises, so its objective is negated.", stacklevel=3)
    half = _matrix(model.hessian_, n, n) if model.hessian_.dim_ else sparse.csc_matrix((n, n))
    P, M = sign * (half + sparse.tril(half, -1).T), _matrix(lp.a_matrix_, lp.num_row_, n)
    for complaint in [text for text in highs.complaints if "ignored" in text]:
        # Where the entries were is not known, so all rows and columns must dwarf them.
        kept = P if "Hessian" in complaint else M
        if "|value" not in complaint or not _dwarfs(min(map(np.min, _peaks(kept))), SMALLEST):
            raise ValueError(f"HiGHS would not read all of it: {complaint}")
        warnings.warn(f"{path}: entries of {SMALLEST:g} or less are read as 0.", stacklevel=3)
    return from_ranges(
        P,
        sign * np.array(lp.col_cost_),
        sparse.vstack([M, sparse.identity(n)]),
        np.r_[lp.row_lower_, lp.col_lower_],
        np.r_[lp.row_upper_, lp.col_upper_],
        sign * lp.offset_,
    )


def _matrix(held: Any, rows: int, columns: int) -> sparse.csc_matrix:
    parts = np.array(held.value_, float), np.array(held.index_, int), held.start_
    return sparse.csc_matrix(parts, shape=(rows, columns))


def write_mps(file: IO[bytes], qp: QP) -> None:
    boxed, model, highs = Boxed(qp), highspy.HighsModel(), _Highs()
    M, P = sparse.vstack([boxed.G, qp.A], format="csc"), sparse.csc_matrix(qp.P)
    _check_losses(P, M, np.r_[qp.q, qp.h[np.isfinite(qp.h)], qp.b])
    lower, upper = np.r_[np.full(len(boxed.h), -np.inf), qp.b], np.r_[boxed.h, qp.b]
    # HiGHS would not list a column that is only in P, which changes the order. A free row keeps it.
    if (unlisted := (qp.q == 0) & (np.ravel((abs(M) > SMALLEST).sum(axis=0)) == 0)).any():
        M = sparse.vstack([M, sparse.csc_matrix(unlisted * 1.0)], format="csc")
        lower, upper = np.append(lower, -np.inf), np.append(upper, np.inf)
    lp = model.lp_
    lp.num_row_, lp.num_col_ = M.shape
    lp.col_cost_, lp.offset_ = qp.q, qp.constant
    lp.col_lower_, lp.col_upper_ = boxed.lower, boxed.upper
    lp.row_lower_, lp.row_upper_ = lower, upper
    _fill(lp.a_matrix_, M)
    if P.count_nonzero():
        model.hessian_.dim_ = len(qp.q)
        _fill(model.hessian_, sparse.tril(P, format="csc"))
    highs.require(highs.passModel(model), "take the problem")
    with TemporaryDirectory() as folder:
        highs.require(highs.writeModel(str(Path(folder, NAME))), "write the file")
        with Path(folder, NAME).open("rb") as written:
            shutil.copyfileobj(written, file)


def _fill(held: Any, M: sparse.csc_matrix) -> None:
    held.start_, held.index_, held.value_ = M.indptr, M.indices, M.data


def _peaks(M: Any) -> list[Any]:
    """The largest entry of each row, and of each column."""
    return [abs(M).max(axis=axis).toarray().ravel() for axis in (1, 0)]


def _dwarfs(peaks: Any, entries: Any) -> Any:
    return entries <= NEGLIGIBLE * peaks


def _check_losses(P: sparse.csc_matrix, M: sparse.csc_matrix, vectors: Any) -> None:
    advice = "Write .mat or .npz, which keep every number, or scale the problem."
    if (largest := np.abs(vectors).max()) >= LARGEST:
        raise ValueError(f"In MPS, {largest:g} would stand for infinity. {advice}")
    for sizes in (abs(each).tocoo() for each in (P, M) if each.nnz):
        across, down = _peaks(sizes)
        matters = ~_dwarfs(np.minimum(across[sizes.row], down[sizes.col]), sizes.data)
        for lost in sizes.data[matters & (sizes.data <= SMALLEST)][:1]:
            raise ValueError(
                f"HiGHS, which writes MPS, would drop an entry of {lost:.3g}, and that is not "
                f"small beside its neighbours. {advice}"
            )
        if dropped := np.count_nonzero(sizes.data[sizes.data <= SMALLEST]):
            warnings.warn(
                f"{dropped:,} negligible entries, of {SMALLEST:g} or less, are left out of the MPS "
                "file. .mat and .npz keep every number.",
                stacklevel=4,
            )
