"""LIBSVM text and .npz."""

import io
import re
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse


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
        ("1 1:1\n0 2:nan\n", "row 2 has no value for feature 2; --drop-missing"),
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
