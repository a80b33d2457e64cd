"""QPs in files."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import io, sparse

from qpsvm import QP, read_qp, solve, write_qp
from qpsvm.common.arrays import dense

# QPTEST of Maros and Meszaros, with 4 added. Its optimum is 4.371875 + 4, at (0.7625, 0.475).
QPTEST = """NAME TEST
ROWS
 N cost
 G first
 L second
COLUMNS
 a cost 1.5 first 2
 a second -1
 b cost -2 first 1
 b second 2
RHS
 rhs cost -4 first 2
 rhs second 6
BOUNDS
 UP bound a 20
QUADOBJ
 a a 8
 a b 2
 b b 10
ENDATA
"""


def assert_same(one, other):
    for name in "P", "q", "G", "h", "A", "b", "constant":
        parts = (getattr(qp, name) for qp in (one, other))
        assert_array_equal(*(dense(M) if sparse.issparse(M) else M for M in parts))


@pytest.mark.parametrize("suffix", [".mat", ".npz", ".NPZ"])
def test_arrays_keep_every_bit(planted, hs21, suffix, tmp_path):
    for qp in planted(0, 9)[0], hs21, QP(None, [1e-300], constant=0.1), QP([[1]], [0], A=[1], b=0):
        write_qp(tmp_path / f"qp{suffix}", qp)
        assert_same(read_qp(tmp_path / f"qp{suffix}"), qp)


@pytest.mark.parametrize("suffix", [".mps", ".qps"])
def test_mps_keeps_every_bit_and_the_order_of_x(suffix, tmp_path):
    rng = np.random.default_rng(0)
    B, G, A = (rng.normal(size=(rows, 4)) * [0, 1e-3, 1, 1e9] for rows in (5, 3, 1))
    P = B.T @ B + np.diag([1, 0, 0, 0])  # the first variable is in nothing else
    qp = QP(P, G[0], G, rng.normal(size=3), A, [1 / 3], constant=np.pi)
    qp = qp.with_bounds([1, 2], upper=[-1 / 7, 1e19]).with_bounds(3, lower=0)
    write_qp(tmp_path / f"qp{suffix}", qp)
    assert_same(read_qp(tmp_path / f"qp{suffix}"), qp)


def test_what_mps_cannot_hold_is_never_lost_silently(tmp_path):
    path = tmp_path / "qp.mps"
    with pytest.warns(UserWarning, match="2 negligible entries"):
        write_qp(path, QP([[1, 1e-30], [1e-30, 1]], [1, 1]))
    before = path.read_bytes()
    for qp in QP([[1e-13]], [1]), QP(None, [1, 1], [1, 1e-13], 1), QP(None, [1], [2], 1e25):
        with pytest.raises(ValueError, match=r"Write \.mat or \.npz"):
            write_qp(path, qp)
    assert path.read_bytes() == before
    path.write_text(QPTEST.replace("a b 2", "a b 1e-30"))
    with pytest.warns(UserWarning, match="read as 0"):
        assert read_qp(path).P.nnz == 2


@pytest.mark.parametrize(
    "text",
    [
        QPTEST,
        "\ufeff" + QPTEST.replace("\n", "\r\n"),
        QPTEST.replace("QUADOBJ", "QMATRIX").replace(" b b", " b a 2\n b b"),
    ],
)
def test_a_file_from_elsewhere(text, tmp_path):
    (tmp_path / "TEST.QPS").write_bytes(text.encode())
    solution = solve(read_qp(tmp_path / "TEST.QPS"))
    assert [*solution.x, solution.objective] == pytest.approx([0.7625, 0.475, 8.371875])


def test_a_file_that_maximises_is_negated(tmp_path):
    text = QPTEST.replace("ROWS", "OBJSENSE\n MAX\nROWS").partition("QUADOBJ")[0] + "ENDATA\n"
    (tmp_path / "most.mps").write_text(text)
    with pytest.warns(UserWarning, match="negated"):
        assert solve(read_qp(tmp_path / "most.mps")).objective == pytest.approx(-34)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (QPTEST.partition("QUADOBJ")[0], "cannot read it as MPS"),
        ("", "cannot read it as MPS"),
        (QPTEST.replace("a second", "a third"), "third"),
        (QPTEST.replace("UP bound a 20", "BV bound a"), "integer"),
        (QPTEST.replace("a b 2", "a b 20"), "not positive semidefinite"),
        (QPTEST.replace("first 1", "first 1e-14").replace("second 2", "second 1e-14"), "all of it"),
    ],
)
def test_a_bad_mps_file_is_refused(text, message, tmp_path):
    (tmp_path / "bad.mps").write_text(text)
    with pytest.raises(ValueError, match=rf"bad\.mps: .*{message}"):
        read_qp(tmp_path / "bad.mps")


def test_ranges_in_small_integers_and_bounds(tmp_path):
    """MATLAB stores whole numbers in the narrowest type, in which minus 2 would be 254."""
    ranges = {"A": np.uint8([[1, 1], [1, 0], [0, 1]]), "l": np.uint8([3, 2, 0]), "u": [3, 1e20, 5]}
    io.savemat(tmp_path / "a.mat", {"P": np.eye(2), "q": np.uint8([0, 1]), "r": 7, **ranges})
    bounds = {"A": [1, 1], "b": 3, "lb": [2, 0], "ub": [np.inf, 5], "constant": 7}
    np.savez(tmp_path / "b.npz", P=np.eye(2), q=[0, 1], **bounds)
    expected = QP(np.eye(2), [0, 1], [[0, 1], [-1, 0], [0, -1]], [5, -2, 0], [1, 1], 3, 7)
    assert_same(read_qp(tmp_path / "a.mat"), expected)
    assert solve(read_qp(tmp_path / "b.npz")).objective == pytest.approx(10.5)


def test_other_files_are_refused(tmp_path):
    io.savemat(tmp_path / "more.mat", {"P": 1, "q": 1, "Aeq": 1, "beq": 1})
    (tmp_path / "cut.npz").write_bytes(b"PK\x03\x04")
    for name, message in {
        "more.mat": "found .*'Aeq'",
        "cut.npz": "cannot read the arrays",
        "absent.mps": "No such file",
        "problem.lp": r"Choose from: \.mps",
    }.items():
        with pytest.raises(ValueError, match=message):
            read_qp(tmp_path / name)
