"""LIBSVM text and .npz."""

import io
import re
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from qpsvm.common.arrays import dense
from qpsvm.data.dataset import Schema


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "+1 1:0.1 3:2\n-1\n-1 2:-4\n",
        "+1 0:0.1 2:2\r-1 \r-1 1:-4",
        "+1 qid:7 1:.1 3:2e0 # a, b\r\n-1 qid:7\r\n-1\tqid:8\t2:-4\r\n",
        "+1 1:0.1 2:0 3:2\n-1\n-1 2:-4\n".encode("utf-16"),
    ],
)
def test_libsvm_forms(read, content):
    data = read(content)
    assert data.X.toarray().tolist() == [[0.1, 0, 2], [0, 0, 0], [0, -4, 0]]
    assert (data.X.nnz, data.X.indices.dtype) == (3, np.int32)
    assert (data.y.tolist(), data.schema.spellings) == ([1, -1, -1], ("-1", "+1"))


def test_places_count_comments_and_dropped_rows(read):
    data = read("# made by hand\nham 1:1\n\nham 1:nan\nspam 2:1\n", drop_missing=True)
    assert (data.rows.tolist(), data.y.tolist()) == ([2, 5], ["ham", "spam"])


def test_times_of_day_do_not_make_a_table_libsvm(read):
    data = read("2024-01-01 12:30,5,0\n2024-01-02 13:30,6,1\n")
    assert data.X.tolist() == [[5], [6]]


def test_npz_dense_and_sparse(read):
    X = sparse.csr_matrix([[1, 0], [0, 2]])
    parts = {"data": X.data, "indices": X.indices, "indptr": X.indptr, "shape": X.shape}
    dense = read(npz(X=X.toarray(), y=["a", "b"]))
    packed = read(npz(format="csr", y=[3.0, 4.0], **parts))
    assert dense.X.tolist() == packed.X.toarray().tolist() == [[1, 0], [0, 2]]
    assert dense.X.dtype == packed.X.dtype == np.float64
    assert (dense.y.tolist(), packed.y.tolist()) == (["a", "b"], [3, 4])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 1:1\n0 2000000000:1\n", "row 2, '2000000000:1': a feature index is past the limit"),
        ("1 1:1\n0 99999999999999999999:1\n", "past the limit"),
        ("1 1:1\n\n0 3:1 2:1\n1 1:1\n", "row 3, '3:1 2:1': expected index:value pairs"),
        ("1 1:1\n0 1:1 2:", "row 2, '1:1 2:'"),
        ("1 1:0,5 2:1\n0 1:1,5\n", "row 1, '1:0,5 2:1'"),
        ("1 1:1\n0 2:nan\n", "row 2 has no value for feature 2; drop_missing=True"),
        ("1 1:1\n0 2:inf\n", "row 2, feature 2: the value is infinite"),
        ("1 1:1\n2:1\n", "row 2 has no value for the label"),
        ("1 1:1\n1,2 2:1\n", "row 2 has several labels"),
        ("1:1\n2:1\n", "no labels"),
        ("".join(f"{i}.5 1:1\n" for i in range(30)), "30 values in 30 rows"),
        (npz(a=[1]), "expected arrays named X and y, found 'a'"),
        (npz(X=[[1], [2]], y=[1]), "X has 2 rows, but y has shape (1,)"),
        (npz(X=[[1]], y=np.array([{}])), "cannot read the arrays"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "npz",
)
def test_mistakes_are_named(read, content, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(content)


def test_importing_the_reader_loads_no_heavy_library():
    code = (
        "import sys, qpsvm.data.reading; print({'pandas', 'pyarrow', 'sklearn'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def mat(**arrays):
    file = io.BytesIO()
    savemat(file, arrays, do_compression=True)
    return file.getvalue()


POINTS = np.array([[1.5, 0], [0, 2], [3, 4]])


@pytest.mark.parametrize(
    ("arrays", "spellings"),
    [
        ({"X": POINTS, "y": [1.0, -1, 1], "Xtest": POINTS, "ytest": [0, 0, 0]}, ("-1", "1")),
        ({"inst": sparse.csc_matrix(POINTS), "kind": [[10.0], [2], [10]], "n": 3}, ("2", "10")),
        ({"meas": POINTS, "species": np.array(["b", "aa", "b"], object)}, ("aa", "b")),
        ({"X": POINTS, "Y": np.array(["b", "aa", "b"])}, ("aa", "b")),
    ],
)
def test_matlab_files(read, arrays, spellings):
    data = read(mat(**arrays))
    assert dense(data.X).tolist() == POINTS.tolist()
    assert data.schema.spell(data.y) == [spellings[1], spellings[0], spellings[1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (mat(a=POINTS, b=POINTS, y=[1, 2, 1]), "named X and y, found 'a' (3, 2), 'b' (3, 2)"),
        (mat(X=POINTS, a=[1, 2, 1], b=[1, 1, 2]), "named X and y"),
        (mat(s={"X": POINTS}), "named X and y"),
        (mat(X=POINTS), "no labels"),
        (mat(X=POINTS, y=np.eye(3)), "y has shape (3, 3)"),
        (mat(X=POINTS, y=[1, 2, 1])[:-20], "cannot read the MATLAB file"),
        (b"MATLAB 7.3 MAT-file" + bytes(600), "save it with the option -v7"),
    ],
    ids=range(7),
)
def test_matlab_mistakes_are_named(read, content, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(content)


def test_arrays_may_be_wider_or_narrower_than_libsvm_text(read):
    narrow = read(npz(X=POINTS), schema=Schema(3, index_base=1))
    assert dense(narrow.X)[2].tolist() == [3, 4, 0]
    assert read(mat(X=POINTS), schema=Schema(1, index_base=1)).X.tolist() == POINTS.tolist()
    with pytest.raises(ValueError, match="X has 2 columns, but the model takes 3"):
        read(npz(X=POINTS), schema=Schema(3))


def test_a_kernel_matrix_is_read_in_the_order_of_its_serial_numbers(read):
    data = read("b 0:4 1:3 2:9 3:2 4:7\na 0:1 1:5 2:9 3:0 4:3\nb 0:3 1:0 2:9 3:6 4:2\n")
    assert data.X.tolist() == [[5, 0, 3], [0, 6, 2], [3, 2, 7]]
    assert (data.y.tolist(), data.rows.tolist()) == (["a", "b", "b"], [2, 3, 1])
    assert Schema.from_dict(data.schema.to_dict()) == data.schema
    assert read("a 0:? 1:1 2:2 3:3 4:4\n", schema=data.schema).X.tolist() == [[1, 3, 4]]
    with pytest.raises(ValueError, match="kernel values up to index 4"):
        read("a 0:1 1:2 2:3 3:4\n", schema=data.schema)
    with pytest.raises(ValueError, match="row 2 has the serial number 1, but a training row needs"):
        read("a 0:1 1:1 2:0\nb 0:1 1:0 2:1\n", precomputed=True)


def test_an_index_0_that_counts_rows_is_otherwise_a_feature(read):
    data = read("a 0:1 1:5 2:1 3:0\nb 0:2 1:7 2:6 3:0\nb 0:3 1:0 2:9 3:6\n")
    assert (data.X.shape, data.schema.precomputed) == ((3, 4), False)


def test_a_kernel_array_may_lead_with_serial_numbers(read):
    content = mat(X=[[1, 5, 3], [2, 3, 7]], y=[1, -1])
    data = read(content, precomputed=True)
    assert data.X.tolist() == read(content, schema=data.schema).X.tolist() == [[5, 3], [3, 7]]
