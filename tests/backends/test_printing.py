"""Formulations as text, as HTML and as pickles."""

import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from qpsvm import QP, Answer, Problem, solve
from qpsvm.common.arrays import dense
from qpsvm.formulations import hard_margin, hinge_loss, kernel_dual, qp, soft_margin

X, Y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
KINDS = [
    {},
    {"kernel": "rbf", "squared": True, "intercept": "none"},
    {"intercept": "penalised", "intercept_scaling": 2},
    {"family": "nu_svc"},
    {"family": "one_class"},
    {"family": "nu_svr", "kernel": "rbf"},
    {"family": "epsilon_svr", "squared": True},
    {"family": "quantile"},
]


def words(posed):
    return [" ".join(line.split()) for line in str(posed).splitlines()]


def test_the_hard_margin_by_hand():
    problem = Problem(pd.DataFrame(X, columns=["height", "weight"]), Y, math.inf)
    assert words(hard_margin.matrices(problem))[3:] == [
        "P w[height] w[weight] b | q",
        "w[height] 1 0 0 | 0",
        "w[weight] 0 1 0 | 0",
        "b 0 0 0 | 0",
        "",
        "G w[height] w[weight] b | h",
        "margin[0] -3 -3 -1 | -1",
        "margin[1] -4 -3 -1 | -1",
        "margin[2] 1 1 1 | -1",
    ]


def test_names_keep_the_numbers_of_the_users_rows_and_columns():
    lines = words(kernel_dual.matrices(Problem(X, Y, 5, sample_weight=[1, 0, 2])))
    assert {"alpha[2] -6 2 | -1", "alpha[2] <= C 0 1 | 10", "sum for b 1 -1 | 0"} <= {*lines}
    wide = sparse.csr_array(([2.0, 3.0], ([0, 1], [7, 900])), shape=(2, 1000))
    lines = words(soft_margin.matrices(Problem(wide, [5, 6], family="epsilon_svr", epsilon=1)))
    assert "G w[7] w[900] b xi[0] xi[1] xi*[0] xi*[1] | h" in lines
    assert "margin*[1] 0 3 1 0 0 0 -1 | 7" in lines  # f(x_1) - xi* <= 6 + epsilon


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("pose", [soft_margin.matrices, kernel_dual.matrices])
@pytest.mark.parametrize("n", [2, 30])
def test_each_printed_number_is_the_one_that_its_names_say(kind, pose, n):
    rows = np.random.default_rng(0).normal(size=(n, 2))
    posed = pose(Problem(rows, np.resize([1, -1], n), **kind)).lifted()
    tables = str(posed).split("\n\n")[1:]
    x, G, A = ([run.at(k) for run in runs for k in range(len(run.labels))] for runs in posed.legend)
    assert (len(x), len(G), len(A)) == (len(posed.q), len(posed.h), len(posed.b))
    parts = (posed.P, posed.q, x), (posed.G, posed.h, G), (posed.A, posed.b, A)
    for table, (M, side, names) in zip(tables, parts[: 2 + bool(A)], strict=True):
        (_, *columns, _, _), *lines = (line.split() for line in table.splitlines())
        for line in (line for line in lines if line[0] != "..."):
            row, cells = names.index(" ".join(line[: -len(columns) - 2])), line[-len(columns) - 2 :]
            shown = {x.index(c): float(v) for c, v in zip(columns, cells, strict=False) if c in x}
            expected = [*dense(M)[row, list(shown)], side[row]]
            assert_allclose([*shown.values(), float(cells[-1])], expected, rtol=1e-3)


@pytest.mark.parametrize("pose", [soft_margin.matrices, kernel_dual.matrices])
def test_a_large_one_is_abridged_without_being_made_dense(pose):
    n = 100_000
    posed = pose(Problem(np.random.default_rng(0).normal(size=(n, 3)), np.arange(n) % 2))
    tracemalloc.start()
    text, page = str(posed), posed._repr_html_()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "[99999] >= 0" in text
    assert (len(text) < 3000, len(page) < 20_000, peak < 20e6) == (True, True, True)


def test_names_stay_text():
    posed = soft_margin.matrices(Problem(pd.DataFrame(X, columns=["<i>{0}", "a\x1b\nb" * 9]), Y))
    assert "w[&lt;i&gt;{0}]" in posed._repr_html_()
    assert "<i>" not in posed._repr_html_()
    assert f"w[<i>{{0}}] w[{'a  b' * 5}~]" in str(posed)


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_prints_recovers_and_locates_as_before(kind):
    problem = Problem(X, Y, **kind)
    right = solve(problem, tol=1e-10)
    for posed in soft_margin.matrices(problem), kernel_dual.matrices(problem):
        copy = pickle.loads(pickle.dumps(posed))
        assert str(copy) == str(posed)
        found = copy.recover(*copy.locate(Answer(right.alpha, right.b, right.w)))
        assert_allclose([*found.alpha, found.b], [*right.alpha, right.b], atol=1e-6)


def test_the_other_forms_can_be_pickled():
    hard, soft = Problem(X, Y, math.inf), Problem(X, Y)
    for module, problem in (
        (hard_margin, hard),
        (soft_margin, soft),
        (hinge_loss, soft),
        (
            kernel_dual,
            soft,
        ),
    ):
        form = pickle.loads(pickle.dumps(module.cvxpy_form(problem)))
        assert " at 0x" not in repr(form)
        form.posed.solve(solver="CLARABEL")
        assert_allclose(form.recover().alpha, [0.25, 0, 0.25], atol=1e-4)
    lifted = kernel_dual.matrices(Problem(X * 3, Y * 3)).lifted()
    general = qp.matrices(QP([[2]], [1], [[1], [-1]], [math.inf, 3]))
    for posed, line in (
        (hard_margin.matrices(hard), "margin[2] 1 1 1 | -1"),
        (lifted, "sum for u[0] 3 4 ... -1 -1 0 | 0"),
        (general, "row 1 -1 | 3"),
    ):
        assert line in words(pickle.loads(pickle.dumps(posed)))
