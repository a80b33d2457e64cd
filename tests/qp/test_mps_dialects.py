import pytest

import qpsvm

LINEAR = """NAME t
ROWS
 N obj
 L r
COLUMNS
 x obj 1.5
 x r 1
 y obj -2 r 3
RHS
 rhs r 4
BOUNDS
 UP bnd x 7
ENDATA
"""
QUADRATIC = LINEAR.replace("ENDATA", "QUADOBJ\n x x 4\n x y 1\n y y 6\nENDATA")


def read(folder, text):
    (folder / "a.mps").write_text(text)
    return qpsvm.read_qp(folder / "a.mps")


@pytest.mark.parametrize(
    ("before", "line"),
    [("ROWS", "OBJSENSE MAXIMIZE"), ("COLUMNS", "OBJSENSE MAX"), ("NAME", "*SENSE:Maximize")],
)
def test_every_way_to_maximise_negates(tmp_path, before, line):
    with pytest.warns(UserWarning, match="maximises"):
        qp = read(tmp_path, LINEAR.replace(before, f"{line}\n{before}"))
    assert qp.q.tolist() == [-1.5, 2]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("ROWS\n", "OBJNAME\n obj\nROWS\n N other\n", "OBJNAME"),
        ("QUADOBJ", "ENDATA\nNAME t\nQUADOBJ", "after ENDATA"),
        (" y y", " y x 1\n y y", "both triangles"),
        (" x r 1\n y obj -2 r 3", " y obj -2 r 3\n x r 1", "same name"),
        (" L r", " L r\n G r", "same name"),
        ("x 7", "x -7", "negative upper bound"),
        ("bnd x 7", "bnd xx 7", "nowhere else"),
        (" rhs r 4", " rhs r 4\n other obj 9", "RHS section has several sets .'rhs', 'other'"),
        (" rhs r 4", " rhs r 4\n other r 9", "RHS section has several sets"),
        ("BOUNDS", "RANGES\n a r 1\n b r 2\nBOUNDS", "RANGES section has several sets"),
        ("bnd x 7", "bnd x 7\n MI other y", "BOUNDS section has several sets"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, old, new, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, QUADRATIC.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ROWS", "OBJNAME\n obj\nROWS"),
        ("NAME", "*SENSE:Minimize\nNAME"),
        (" y y", "* y x\n y y"),
        ("QUADOBJ", "QMATRIX\n y x 1"),
        (" UP bnd x 7", " MI bnd x\n UP bnd x -7"),
        (" rhs r 4", " r 4\n obj 1"),
        (" rhs r 4", " rhs r 4\n* other r 5\n rhs obj 1"),
        (" UP bnd x 7", " UP x 7\n UP y 8\n MI x"),
    ],
)
def test_their_harmless_neighbours_are_read(tmp_path, old, new):
    qp = read(tmp_path, QUADRATIC.replace(old, new))
    assert qp.q.tolist() == [1.5, -2]
    assert qp.P.toarray().tolist() == [[4, 1], [1, 6]]
