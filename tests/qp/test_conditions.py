"""The record of a QP, and its verifier."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from qpsvm import QP, Problem, verify
from qpsvm.problems.boxes import Boxed
from qpsvm.problems.qp import Iterate
from qpsvm.verifier.qp_rays import find_ray

SCALINGS = [(0, 1), (0, 1e-9), (0, 1e9), (3, 1)]


def chain(n, coupling):
    """Its least eigenvalue is 1 - 2 coupling cos(pi / (n + 1))."""
    return sparse.diags([coupling, 1.0, coupling], [-1, 0, 1], shape=(n, n))


def test_the_exact_answer_meets_the_conditions_and_proves_nothing(hs21):
    found = verify(hs21, x=[2, 0], z=[0, 0.04, 0, 0, 0], y=[])
    assert (found.kkt, found.optimal, found.fitted) == (True, False, False)
    assert_allclose([found.objective, found.dual_objective], -99.96)
    assert np.isnan([found.primal, found.dual]).all()
    assert "KKT holds" in repr(found)


@pytest.mark.parametrize(
    ("x", "z", "broken"),
    [
        ([2, 1], [0, 0.04, 0, 0, 0], "stationarity"),
        ([0, 0], [0, 0, 0, 0, 0], "primal_feasibility"),
        ([50, 0], [0, 0, 0, -1, 0], "dual_feasibility"),
        ([3, 0], [0, 0.06, 0, 0, 0], "complementarity"),
    ],
)
def test_each_condition_is_seen_alone(hs21, x, z, broken):
    found = verify(hs21, x=x, z=z)
    names = "stationarity", "primal_feasibility", "dual_feasibility", "complementarity"
    assert [name for name in names if getattr(found, name) > 1e-9] == [broken]
    assert not found.kkt


@pytest.mark.parametrize(("spread", "cost"), SCALINGS)
@pytest.mark.parametrize("seed", range(3))
def test_the_verdict_does_not_depend_on_units(planted, seed, spread, cost):
    qp, (x, z, y), optimum = planted(seed, spread, cost)
    found = verify(qp, x=x, z=z, y=y, tol=1e-8)
    assert found.kkt
    assert found.objective == pytest.approx(optimum, rel=1e-12)
    assert verify(qp, x=x).kkt  # with fitted multipliers
    assert not verify(qp, x=1.001 * x, z=z, y=y).kkt
    assert not verify(qp, x=x, z=1.001 * z, y=y).kkt
    assert not verify(qp, x=1.001 * x).kkt
    assert not verify(qp, x=0 * x, z=0 * z, y=0 * y).kkt


@pytest.mark.parametrize("size", [1e4, 1e8, 1e12, 1e17, 1e30, 1e200])
def test_nothing_passes_by_being_huge(size):
    apart = QP(None, [0, 0], [[1, -1], [-1, 1]], [-1e-3, -1e-3])
    assert not verify(apart, x=[size, size], z=[0, 0]).kkt
    assert not verify(apart.with_bounds(upper=1e15), x=[size, size], z=[0] * 4).kkt
    twice = QP(np.eye(2), [0, 0], A=[[1, 1], [1, 1]], b=[2, 2])
    assert not verify(twice, x=[1.01, 0.99], y=[size - 1, -size]).kkt
    valley = QP([[1, -1], [-1, 1]], [-1e-3, -1e-3])
    assert not verify(valley, x=[size, size]).kkt
    lifted = QP([[1]], [0], [[-1]], [-1], constant=size)
    assert not verify(lifted, x=[1.01], z=[1.01]).kkt


def test_a_huge_price_on_a_slack_loosens_nothing():
    qp = QP(np.diag([1, 0]), [0, 1e10], [[-1, -1], [0, -1]], [-1, 0])
    assert verify(qp, x=[1, 0], z=[1, 1e10 - 1], tol=1e-5).kkt
    assert not verify(qp, x=[1.1, 0], z=[1.1, 1e10 - 1.1], tol=1e-5).kkt


def test_a_row_without_a_limit_takes_no_multiplier():
    qp = QP([[1]], [-1], [[1]], [math.inf])
    assert verify(qp, x=[1], z=[0]).kkt
    assert not verify(qp, x=[1], z=[1]).kkt


@pytest.mark.parametrize(
    "P",
    [
        [[1, 2], [2, 1]],
        [[1e6, 0], [0, -1e-9]],
        [[0, 1e-9], [1e-9, 1]],
        [[1e-12, 1.001], [1.001, 1e12]],
        chain(200, 0.5001),
        chain(200, 0.5001).toarray(),
    ],
)
def test_an_indefinite_P_is_refused(P):
    with pytest.raises(ValueError, match="not positive semidefinite"):
        QP(P, np.zeros(np.shape(P)[0]))


def test_a_singular_P_is_taken_at_any_scale():
    rng = np.random.default_rng(0)
    B = rng.normal(size=(3, 9)) * 10.0 ** rng.uniform(-8, 8, 9)
    band = sparse.diags([1.0, -2.0, 1.0], [0, 1, 2], shape=(198, 200))
    for P in B.T @ B, sparse.block_diag([band.T @ band, [[0]]]), np.zeros((2, 2)):
        assert_allclose(QP(P, np.zeros(P.shape[0])).P.sum(), P.sum(), atol=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"P": [[2, 1], [0, 2]]}, r"not symmetric: P\[0, 1\] is 1"),
        ({"P": sparse.csc_matrix([[2, 1], [0, 0]])}, "not symmetric"),
        ({"P": np.eye(3)}, "P needs 2 columns"),
        ({"P": np.ones((3, 2))}, "P must be 2 x 2"),
        ({"P": [[1, np.nan], [np.nan, 1]]}, "P has NaN"),
        ({"q": [1, np.inf]}, "q has infinity"),
        ({"q": []}, "q must have an entry"),
        ({"G": np.eye(2)}, "G and h go together"),
        ({"G": np.eye(2), "h": [1]}, "h must have length 2"),
        ({"G": np.eye(2), "h": [1, -np.inf]}, "h has -inf at row 1"),
        ({"A": [1, 1], "b": np.inf}, "b has inf"),
        ({"constant": np.nan}, "constant must be a number"),
    ],
)
def test_bad_parts_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        QP(**{"P": np.eye(2), "q": [1, 1]} | arguments)


def test_each_kind_of_problem_takes_its_own_numbers(hs21):
    with pytest.raises(ValueError, match="z must have length 5"):
        verify(hs21, x=[2, 0], z=[0])
    with pytest.raises(ValueError, match="x, z and y"):
        verify(hs21, w=[2, 0])
    with pytest.raises(ValueError, match="for a QP"):
        verify(Problem([[0], [1]], [0, 1]), x=[1, 1])


def test_a_qp_keeps_its_own_copy_and_pickles():
    P, q = np.eye(2), np.ones(2)
    qp = QP(P, q, A=[1, 1], b=1)
    P[:], q[:] = 7, 7
    again = pickle.loads(pickle.dumps(qp))
    assert (again.P.tolist(), again.q.tolist()) == ([[1, 0], [0, 1]], [1, 1])


def test_the_tightest_rows_become_bounds():
    G = [[1, 0, 0], [1, 0, 0], [0, -1, 0], [2, 0, 0], [0, 0, 1], [0, 0, -1], [0, 1, 0]]
    boxed = Boxed(QP(None, [0, 0, 0], G, [5, 3, 1, 9, 0, -1, np.inf]))
    assert (boxed.lower.tolist(), boxed.upper.tolist()) == (
        [-np.inf, -1, -np.inf],
        [3, np.inf, np.inf],
    )
    assert boxed.h.tolist() == [5, 9, 0, -1]  # the last two cross
    assert boxed.multipliers([1, 2, 3, 4], [0, 5, 0], [6, 0, 0]).tolist() == [1, 6, 5, 2, 3, 4, 0]


def test_a_rough_ray_is_sharpened_and_a_near_one_refused():
    def rays(tilt):
        rows = QP(None, [0, 0], [[1, -1], [-1, 1 - tilt], [-1, 0]], [-1, -1, 0])
        valley = QP([[1, -1], [-1, 1 + tilt]], [-1, -1])
        rough, none = np.array([1, 1.001, 1e-7]), np.empty(0)
        return find_ray(rows, Iterate(np.zeros(2), rough, none)), find_ray(
            valley, Iterate(rough[:2], none, none)
        )

    infeasible, unbounded = rays(0)
    assert_allclose(infeasible.z, [1, 1, 0])
    assert_allclose(unbounded.x, [1, 1])
    assert (infeasible.unbounded, unbounded.unbounded) == (False, True)
    assert rays(1e-9) == (None, None)  # both have solutions, near 1e9


@pytest.mark.parametrize("big", [1e7, 1e10])
def test_a_large_coefficient_of_a_variable_at_zero_hides_no_violation(big):
    # x = 1 needs y = 1 / big, which costs 10, so the optimum is at 0.
    qp = QP(None, [-1, 10 * big], [[1, -big]], [0]).with_bounds(lower=0, upper=1)
    assert not verify(qp, x=[1, 0], z=[0, 0, 10 * big, 1, 0]).kkt
    assert verify(qp, x=[0, 0], z=[1, 0, 9 * big, 0, 0]).kkt


def test_a_steep_variable_does_not_hide_the_slope_of_another():
    qp = QP([[1e14, 5e6], [5e6, 1]], [0, -1]).with_bounds(lower=-1, upper=1)
    assert not verify(qp, x=[0, 0], z=[0] * 4).kkt  # x = (0, 1) is better by 1/2
