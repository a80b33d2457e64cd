import math

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from qpsvm import Problem, solve, verify
from qpsvm.backends.kkt import factoriser
from qpsvm.formulations import hard_margin, hinge_loss, kernel_dual, soft_margin

POINTS = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]


def test_the_dual_matrices_are_the_textbooks():
    qp = kernel_dual.matrices(Problem(*POINTS, C=2))
    assert qp.P.tolist() == [[18, 21, -6], [21, 25, -7], [-6, -7, 2]]
    assert_allclose(qp.G.toarray(), np.vstack([-np.eye(3), np.eye(3)]))
    assert qp.A.toarray().tolist() == [[1, 1, -1]]
    assert (qp.q.tolist(), qp.h.tolist(), qp.b.tolist()) == ([-1] * 3, [0, 0, 0, 2, 2, 2], [0])


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian"])
def test_all_forms_have_one_optimum(kernel, overlap):
    problem = Problem(*overlap, kernel=kernel)
    forms = soft_margin, hinge_loss, kernel_dual
    values = [form.cvxpy_problem(problem).solve(cp.CLARABEL) for form in forms]
    assert_allclose(values, solve(problem, backend="sklearn").objective, rtol=1e-6)


@pytest.mark.parametrize(("form", "C"), [(hard_margin, math.inf), (soft_margin, 1)])
def test_matrices_go_to_any_solver_and_back(form, C, overlap):
    problem = Problem(*overlap, C, "rbf", gamma=2.0)
    qp = form.matrices(problem)
    x = cp.Variable(len(qp.q))
    inequalities = qp.G @ x <= qp.h
    posed = cp.Problem(cp.Minimize(cp.quad_form(x, qp.P) / 2 + qp.q @ x), [inequalities])
    value = posed.solve(cp.CLARABEL)
    answer = qp.recover(x.value, inequalities.dual_value, np.empty(0))
    assert sparse.issparse(qp.P)
    assert verify(problem, answer.alpha, answer.b).primal == pytest.approx(value, rel=1e-5)


@pytest.mark.parametrize(
    ("pose", "C"),
    [
        (hard_margin.matrices, 1),
        (hard_margin.cvxpy_problem, 1),
        (soft_margin.matrices, math.inf),
        (soft_margin.cvxpy_problem, math.inf),
        (hinge_loss.cvxpy_problem, math.inf),
    ],
)
def test_the_wrong_kind_of_C_is_refused(pose, C):
    with pytest.raises(ValueError, match=r"needs (C=inf|a finite C)"):
        pose(Problem(*POINTS, C))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    ("form", "C"),
    [(hard_margin, math.inf), (soft_margin, 1), (kernel_dual, 1), (kernel_dual, math.inf)],
)
def test_the_structured_step_solves_the_newton_system(form, C, kernel, overlap):
    qp, rng = form.matrices(Problem(*overlap, C, kernel)), np.random.default_rng(1)
    D = 10 ** rng.uniform(-5, 5, len(qp.h))
    rx, rz, ry = (rng.normal(size=len(part)) for part in (qp.q, qp.h, qp.b))
    dx, dz, dy = factoriser(qp)(D)(rx, rz, ry)
    assert_allclose(qp.P @ dx + qp.A.T @ dy + qp.G.T @ dz, rx, atol=1e-5)
    assert_allclose(qp.A @ dx, ry, atol=1e-5)
    assert_allclose(qp.G @ dx - dz / D, rz, atol=1e-5)
