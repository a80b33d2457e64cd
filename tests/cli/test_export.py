"""Problems out to another solver, and its answers back in."""

import io
from pathlib import Path

import highspy
import numpy as np
import pandas as pd
import pytest

from qpsvm import QP, read_qp, solve, write_qp

IRIS = "iris.csv --positive virginica --negative versicolor --scale -C 2"


def save(**columns):
    pd.DataFrame({name: pd.Series(v) for name, v in columns.items()}).to_csv(
        "answer.csv", index=False
    )


def test_highs_solves_the_exported_file_and_its_answer_is_proved(qpsvm):
    """Li Hang's example: alpha = (1/4, 0, 1/4), and the optimum is 1/4."""
    options = "three.csv --kernel linear --hard-margin"
    assert qpsvm(f"export {options} dual.mps").status == 0
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.readModel("dual.mps")
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(-0.25)
    save(x=highs.getSolution().col_value)
    status, out, _ = qpsvm(f"verify answer.csv {options} --prove --tol 1e-5")
    assert (status, out.count("optimal at tol"), out.count("not optimal")) == (0, 2, 0)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("mat", IRIS),
        ("qps", f"{IRIS} --formulation soft_margin --kernel linear"),
        ("npz", f"{IRIS} --formulation soft_margin"),
        ("mps", f"{IRIS} --formulation hinge_loss --kernel linear --intercept penalised"),
        (
            "mat",
            "iris.csv --positive setosa --hard-margin --formulation hard_margin --kernel linear",
        ),
        ("npz", "iris.csv --family nu_svr --label 1 --drop species --scale"),
        ("mat", "iris.csv --family one_class --drop species --formulation soft_margin"),
    ],
)
def test_a_solution_vector_is_judged_as_an_svm(qpsvm, suffix, options):
    assert qpsvm(f"export {options} out.{suffix}").status == 0
    x = solve(read_qp(f"out.{suffix}"), tol=1e-10).x
    for factor, status in (1, 0), (1.01, 1):
        save(x=factor * x)
        assert qpsvm(f"verify answer.csv {options} --prove").status == status
        assert qpsvm(f"verify answer.csv out.{suffix}").status == status


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (b"alpha\n0.25\n0\n0.25\n", 0),
        ("\ufeffrow;Alpha;b\r\n1;0,25;-2\r\n2;0;\r\n3;0,25;\r\n\r\n".encode(), 0),
        (b"alpha\n0,25\n0\n0,25\n", 2),  # a second column, or a decimal comma
        (b"alpha,b\n0.25,-1\n0,-1\n0.25,-1\n", 1),
        (b"alpha\n0.3\n0\n0.3\n", 1),
    ],
)
def test_multipliers_are_judged(qpsvm, content, status):
    Path("answer.csv").write_bytes(content)
    assert qpsvm("verify answer.csv three.csv --kernel linear -C 10").status == status


def test_a_slip_is_named_by_its_row_in_the_file(qpsvm):
    save(alpha=[0.25, 0.1, 0.25], b=[-2])
    status, out, _ = qpsvm("verify answer.csv three.csv --kernel linear --report marked.html")
    row, _, alpha, *_ = out.splitlines()[-3].split()
    note = "In row 5, alpha is 0.1, where the other rows call for 0."
    assert (status, row, alpha, note in out) == (1, "5", "0.1", True)
    assert note in Path("marked.html").read_text(encoding="utf-8")


def test_a_qp_is_compared_verified_and_converted(qpsvm):
    write_qp("qp.mat", QP(np.eye(2), [0, 0], [-1, 0], -3, [1, 1], 2))  # x = (3, -1)
    assert qpsvm("export qp.mat qp.qps").status == 0
    for name in "qp.mat", "qp.qps":
        status, out, _ = qpsvm(f"compare {name} --backend clarabel --repeats 1 --format csv")
        row = pd.read_csv(io.StringIO(out)).iloc[0]
        assert (status, row["status"], row["objective"]) == (0, "kkt", pytest.approx(5))
    assert "5.0000000" in qpsvm("compare qp.mat --backend osqp").out
    for z, status in (4, 0), (3, 1):
        save(x=[3, -1], z=[z], y=[1])
        assert qpsvm("verify answer.csv qp.mat").status == status


@pytest.mark.parametrize(
    ("line", "content", "message"),
    [
        ("verify answer.csv three.csv", "0.25\n0\n0.25\n", "needs a column named alpha or x"),
        ("verify answer.csv three.csv", "", "needs a column named alpha or x"),
        ("verify answer.csv three.csv", "alpha\n1\n1\n", "alpha must have length 3"),
        ("verify answer.csv three.csv", "alpha\n1\nNaN\n1\n", "row 3"),
        ("verify answer.csv three.csv", "alpha\n1\n1\n1\nNaN\n", "row 5"),
        ("verify answer.csv three.csv", "x\n1\n1\n", "Give --formulation"),
        ("verify answer.csv three.csv", "alpha,b\n1,1\n1,2\n1,1\n", "one intercept"),
        ("verify answer.csv qp.mat --prove", "x\n1\n", "--prove is for an SVM"),
        ("verify model.qpsvm three.csv --scale", "", "--scale is for an answer"),
        ("verify answer.csv qp.mat --report r.html", "x\n1\n", "--report is for an SVM"),
        ("verify model.qpsvm three.csv --report r.html", "", "--report is for an answer"),
        ("verify answer.csv three.csv --report answer.csv", "alpha\n1\n", "not an .html file"),
        ("compare qp.mat -C 2", "", "-C is for the data of an SVM"),
        ("export three.csv out.lp", "", "Choose from: .mps"),
        ("export three.csv data.npz", "", "exists and is not a QP"),
        ("export three.csv out.mps --formulation hard_margin", "", "needs --hard-margin"),
        ("export iris.csv out.mps --positive setosa --memory-limit 1", "", "about 2 MiB"),
    ],
)
def test_mistakes_are_named(qpsvm, line, content, message):
    Path("answer.csv").write_text(content)
    write_qp("qp.mat", QP([[1]], [1]))
    np.savez("data.npz", X=np.eye(2), y=[0, 1])
    status, _, err = qpsvm(line)
    assert (status, message in err) == (2, True), err
