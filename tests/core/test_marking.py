"""Marking an answer: the numbers as given, the spoiled row, and the usual slips."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm

import qpsvm
from qpsvm import Problem, solve, verify
from qpsvm.verifier import slips

# By hand: alpha = (1/4, 0, 1/4), w = (1/2, 1/2) and b = -2.
POINTS = np.array([[3.0, 3], [4, 3], [1, 1]])
THREE = Problem(POINTS, [1, 1, -1])
KINDS = [
    {},
    {"squared": True},
    {"intercept": "none"},
    {"intercept": "penalised"},
    {"family": "nu_svc"},
    {"family": "nu_svc", "intercept": "none", "nu": 0.8},
    {"family": "one_class", "nu": 0.3},
    {"family": "epsilon_svr"},
    {"family": "epsilon_svr", "squared": True, "intercept": "penalised"},
    {"family": "nu_svr"},
    {"family": "nu_svr", "intercept": "none"},
    {"family": "quantile", "quantile": 0.7},
]
every_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda k: "-".join(map(str, k.values())))
both_kernels = pytest.mark.parametrize("kernel", ["linear", "rbf"])


def posed(kind, kernel, **changes):
    rng = np.random.default_rng(3)
    y = np.resize([1, 1, -1], 45)
    X = rng.normal(size=(45, 3)) + 0.6 * y[:, None] + 2
    if kind.get("family") in ("epsilon_svr", "nu_svr", "quantile"):
        y = X @ [1, 0.5, 0] + rng.normal(3, 0.5, 45)
    return Problem(X, y, kernel=kernel, **kind | changes)


def names(certificate):
    return [slip.name for slip in certificate.slips]


@pytest.fixture
def certificates(monkeypatch):
    """A list that grows with each certificate that marking makes."""
    made, real = [], slips.verify
    monkeypatch.setattr(slips, "verify", lambda *numbers: made.append(1) or real(*numbers))
    return made


@pytest.mark.parametrize("precomputed", [False, True])
def test_the_table_has_the_numbers_as_given(precomputed):
    """alpha_1 = 0.1 adds (0.4, 0.3) to w, so the margins are 3.1, 4 and 0.3."""
    problem = Problem(POINTS @ POINTS.T, [1, 1, -1], kernel="precomputed") if precomputed else THREE
    found = verify(problem, [0.25, 0.1, 0.25], -2)
    assert found.table["alpha"].tolist() == [0.25, 0.1, 0.25]
    assert_allclose(found.table["functional_margin"], [3.1, 4, 0.3])
    assert_allclose(found.table["gap_share"], np.array([0.525, 0.3, 0.525]) / 1.35)
    assert found.alpha @ found.y == pytest.approx(0)  # the lower bound's own are still feasible
    assert found.worst_rows(1).index.tolist() == [1]
    assert "In row 1, alpha is 0.1, where the other rows call for 0." in repr(found)
    assert found.once_undone.startswith("optimal")
    assert not found.optimal


@every_kind
@both_kernels
def test_the_spoiled_row_comes_first_and_is_named(kind, kernel):
    problem = posed(kind, kernel)
    right = solve(problem, tol=1e-9)
    rng = np.random.default_rng(0)
    for trial, row in enumerate([*rng.choice(right.support, 3), *rng.integers(45, size=3)]):
        alpha = right.alpha.round(6)
        alpha[row] += (-1) ** trial * 0.3 * np.abs(alpha).max()
        own_w = None if right.w is None else (alpha * problem.terms.signs) @ problem.X
        b, w = [(right.b, None), (right.b, right.w), (None, own_w)][trial % 3]
        found = verify(problem, alpha, b, w)
        assert found.worst_rows(1)["alpha"].to_dict() == {row: alpha[row]}
        assert [(slip.name, slip.row) for slip in found.slips] == [("one multiplier", row)]


def test_a_slight_spoiling_comes_first_without_a_name():
    found = verify(THREE, [0.25, 0.001, 0.25], -2)
    assert (found.worst_rows(1).index.tolist(), found.slips) == ([1], ())


def test_multipliers_out_of_bounds_come_before_larger_shares():
    problem = posed({}, "rbf")
    alpha = solve(problem).alpha.copy()
    rows = np.flatnonzero(alpha == 0)[:2]
    alpha[rows] = -0.2, -0.1
    assert verify(problem, alpha).worst_rows(2).index.tolist() == rows.tolist()


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        (([0.25, 0, -0.25], -2), ["alpha times y"]),
        (([-0.25, 0, 0.25], -2), ["alpha times y"]),
        (([-0.25, 0, -0.25], -2), ["sign of alpha"]),
        (([0.25, 0, 0.25], 2), ["sign of b"]),
        ((None, 2, [0.5, 0.5]), ["sign of b"]),
        ((None, 2, [-0.5, -0.5]), ["classes swapped"]),
        (([0.25, 0, -0.25], 2), ["alpha times y", "sign of b"]),
        (([0.25, 0.1, -0.25], -2), ["alpha times y", "one multiplier"]),
        (([0.1, 0, 0.1], None), ["another C"]),  # at C = 0.1 both are at the bound
        (([0.25, 0, 0.25], -2), []),
        (([0.249, 0, 0.249], None), []),  # optimal at C = 0.249, but no more than loose
        (([0.25, 0, 0.25], 1), []),  # -b is better, and still far from right
        (([0.9, 0.3, -0.1], 5), []),
        (([1e200, 0, -1e200], 1e200), []),
        (([0, 0, 0], 0), []),
    ],
)
@pytest.mark.filterwarnings("error")
def test_slips_on_three_points(numbers, expected):
    assert names(verify(THREE, *numbers)) == expected


def test_a_soft_answer_to_a_hard_margin():
    found = verify(THREE.with_C(math.inf), [0.1, 0, 0.1])
    assert str(*found.slips) == "This is an answer for C=0.1, but the problem has C=inf."


def test_errors_that_follow_from_a_slip_are_forgiven():
    found = verify(THREE, [0.25, 0.1, 0.25], -4.1, [0.9, 0.8])
    assert names(found) == ["one multiplier"]
    assert found.once_undone.startswith("optimal, with b and w worked out afresh")


@every_kind
@both_kernels
def test_slips_of_sign_and_of_parameter_in_every_family(kind, kernel):
    problem = posed(kind, kernel)
    right = solve(problem, tol=1e-9)
    assert names(verify(problem, -right.alpha, right.b)) == ["sign of alpha"]
    if problem.classes is not None:
        assert names(verify(problem, right.alpha * problem.y, right.b)) == ["alpha times y"]
    if right.b:
        assert names(verify(problem, right.alpha, -right.b)) == ["sign of b"]
    has = {"nu_svc": ["nu"], "one_class": ["nu"], "nu_svr": ["C", "nu"]}.get(problem.family, ["C"])
    for name in has:
        for factor in 0.85, 1.2:
            used = getattr(problem.parameters, name) * factor
            other = solve(posed(kind, kernel, **{name: used}), tol=1e-9)
            [slip] = verify(problem, other.alpha, other.b, other.w).slips
            assert slip.name == f"another {name}"
            assert f"for {name}={used:.4g}," in slip.text


def test_scikit_learns_numbers_taken_as_they_are():
    problem = posed({"family": "nu_svc"}, "rbf", gamma=0.3)
    theirs = svm.NuSVC(gamma=0.3, tol=1e-8).fit(problem.X, problem.y)
    alpha = np.zeros(45)
    alpha[theirs.support_] = theirs.dual_coef_[0]
    found = verify(problem, alpha, theirs.intercept_[0])
    assert names(found) == ["alpha times y", "another scale"]


@every_kind
@both_kernels
def test_right_rounded_and_loose_answers_get_no_note_and_one_certificate(
    kind, kernel, certificates
):
    problem = posed(kind, kernel)
    right = solve(problem, tol=1e-9)
    answers = [(right.alpha.round(k), round(right.b, k)) for k in (14, 4, 2)]
    for steps in 3, 5:
        loose = solve(problem, backend="cvxopt", options={"maxiters": steps})
        answers.append((loose.alpha, loose.b))
    for numbers in answers:
        assert verify(problem, *numbers).slips == ()
    assert len(certificates) == len(answers)


def test_an_audit_finds_the_row_by_its_number_in_the_data():
    data = qpsvm.bundled("iris")
    model = svm.SVC(tol=1e-8).fit(data.X, data.y)
    model.dual_coef_[1, -1] /= 2  # the last support vector's, in the pair of classes 1 and 2
    found = qpsvm.audit(model, data.X, data.y)[2]
    assert found.slips[0].row == found.worst_rows(1).index[0] == model.support_[-1]


def test_a_pickle_keeps_the_marks_and_leaves_the_data():
    found = verify(Problem(POINTS, [1, 1, -1], kernel=lambda A, B: A @ B.T), [0.25, 0.1, 0.25], -2)
    copy = pickle.loads(pickle.dumps(found))
    assert (repr(copy), copy.problem) == (repr(found), None)
    assert copy.worst_rows().equals(found.worst_rows())
    solution = pickle.loads(pickle.dumps(solve(THREE)))
    assert solution.certificate.problem is solution.problem


def test_a_registered_solvers_slip_is_named_in_its_message(monkeypatch):
    def signed(problem, request):
        yield qpsvm.Answer(np.array([0.25, 0, -0.25]), -2.0, claim="optimal")

    monkeypatch.setattr("qpsvm.backends.registry._backends", {})
    qpsvm.register_backend("signed", signed)
    solution = solve(THREE, backend="signed")
    assert (solution.status, names(solution.certificate)) == ("inaccurate", ["alpha times y"])
    assert "The multipliers are alpha times y" in solution.message
