import io
import math

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from scipy import sparse

import qpsvm
from qpsvm.problems.families import FAMILIES
from qpsvm.reports.style import BACKEND_MARKS

# By hand: w = (1/2, 1/2), b = -2, alpha = (1/4, 0, 1/4), and the margins are 1, 3/2 and 1.
X, Y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]


@pytest.fixture
def ax():
    return Figure().subplots()


def drawn(ax):
    """The legend's labels, once the figure has been rendered."""
    ax.figure.savefig(io.BytesIO(), format="svg")
    return [text.get_text() for text in ax.get_legend().get_texts()] if ax.get_legend() else []


def contours(ax):
    """The vertices of the lines f = -1, 0 and 1."""
    sets = [each for each in ax.collections if isinstance(each, ContourSet) and not each.filled]
    low, high, boundary = (path.vertices for each in sets for path in each.get_paths())
    return low, boundary, high


@pytest.mark.parametrize("rows", [X, sparse.csr_array(X)])
def test_the_boundary_and_margins_are_the_lines_worked_by_hand(ax, rows):
    assert qpsvm.plot_boundary(qpsvm.solve(qpsvm.Problem(rows, Y, math.inf)), ax) is ax
    for vertices, total in zip(contours(ax), (2, 4, 6), strict=True):
        assert vertices.sum(axis=1) == pytest.approx(total, abs=1e-4)
    assert ax.lines[0].get_xydata().tolist() == [[3, 3], [1, 1]]
    assert "on the margin (2)" in drawn(ax)


def test_a_kernels_boundary_is_where_symmetry_puts_it(ax):
    qpsvm.plot_boundary(qpsvm.solve(qpsvm.Problem([[0, 0], [2, 0]], [0, 1], 10, "rbf")), ax)
    assert contours(ax)[1][:, 0] == pytest.approx(1, abs=1e-3)


def test_support_vectors_are_told_apart(ax):
    # The rows at -1 and 1 hold the margin at |x1| = 1, and the light rows cannot move it.
    x1, y = [-1, 1, 0.5, -0.5, 3], [-1, 1, 1, 1, 1]
    problem = qpsvm.Problem(np.c_[x1, [0] * 5], y, 10, sample_weight=[1, 1, 0.001, 0.001, 1])
    labels = drawn(qpsvm.plot_boundary(qpsvm.solve(problem), ax))
    assert labels[2:5] == ["on the margin (2)", "inside the margin (1)", "misclassified (1)"]


def test_users_text_is_not_mathematics(ax):
    solution = qpsvm.solve(qpsvm.Problem(X, ["$a_$", "$a_$", "\0$b"]))
    qpsvm.plot_boundary(solution, ax, feature_names=[r"$\nonsense$", "x" * 500])
    assert drawn(ax)[:2] == [r"class  \$b", r"class \$a_\$"]
    assert len(ax.get_ylabel()) == 40


def test_the_kkt_plot_has_each_rows_margin_and_share_of_C(ax):
    qpsvm.plot_kkt(qpsvm.solve(qpsvm.Problem(X, Y, C=0.5)), ax)
    points = np.vstack([each.get_offsets() for each in ax.collections])
    assert points.ravel().tolist() == pytest.approx([1, 0.5, 1, 0.5, 1.5, 0], abs=1e-5)


def test_a_backend_has_one_colour_in_every_plot():
    problem, backends = qpsvm.Problem(X, Y), ["cvxopt", "smo"]
    table = qpsvm.compare(problem, "kernel_dual", backends)
    trace = qpsvm.trace(problem, backends=backends)
    for plot, shown in [
        (qpsvm.plot_times, table),
        (qpsvm.plot_gaps, table),
        (qpsvm.plot_trace, trace),
    ]:
        ax = plot(shown, Figure().subplots())
        drawn(ax)
        assert [to_hex(line.get_color()) for line in ax.lines] == ["#d55e00", "#0072b2"]
    for marks in zip(*BACKEND_MARKS.values(), strict=True):
        assert len(set(marks)) == len(marks)


def test_rows_that_are_not_verified_say_so(ax):
    table = pd.DataFrame({"backend": ["a", "b", "c"], "relative_gap": [0, 0.1, math.nan]})
    table = table.assign(formulation="kernel_dual", status=["optimal", "inaccurate", "failed"])
    qpsvm.plot_gaps(table, ax)
    assert [line.get_xdata()[0] for line in ax.lines] == [1e-16, 0.1]
    assert ax.lines[1].get_markerfacecolor() == "white"
    assert [text.get_text() for text in ax.texts] == ["inaccurate", "failed"]


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        # Below C = 1/4, both multipliers are C: w = 2C (1, 1), and the objective is 2C - 4C^2.
        ("objective", [0.16, 0.25]),
        ("margin", [2 / math.hypot(0.2, 0.2), 2 * math.sqrt(2)]),
        ("support", [2, 2]),
    ],
)
def test_the_path_follows_the_hand_solution(ax, y, expected):
    path = qpsvm.solve_path(qpsvm.Problem(X, Y), [1, math.inf, 0.1])
    line = qpsvm.plot_path(path, ax, y=y).lines[0]
    drawn(ax)
    assert list(line.get_xdata()) == [0.1, 1]
    assert list(line.get_ydata()) == pytest.approx(expected, rel=1e-5)


def test_the_grid_is_in_order_with_the_best_framed(ax):
    results = {
        "params": [{"svc__C": C, "svc__gamma": gamma} for C in (10, 2) for gamma in (1, 0.5)],
        "mean_test_score": [0.6, 0.9, 0.7, 0.8],
        "rank_test_score": [4, 1, 3, 2],
    }
    qpsvm.plot_grid(results, ax)
    assert ax.images[0].get_array().tolist() == [[0.8, 0.9], [0.7, 0.6]]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["2", "10"]
    assert ax.patches[0].get_xy() == (0.5, -0.5)


@pytest.mark.parametrize(("kernel", "shape"), [("rbf", (2, 3)), ("linear", (1, 3))])
def test_the_grid_takes_a_fitted_search(ax, kernel, shape):
    rows = np.random.default_rng(0).normal(size=(30, 2))
    search = qpsvm.SVCCV(Cs=[0.1, 1, 10], gammas=[0.1, 1], kernel=kernel, cv=2)
    scores = qpsvm.plot_grid(search.fit(rows, rows[:, 0] > 0), ax).images[0].get_array()
    assert (scores.shape, scores.max()) == (shape, search.best_score_)


def test_the_grid_of_a_regression_is_that_of_its_best_epsilon(ax):
    rows = np.random.default_rng(0).normal(size=(30, 2))
    search = qpsvm.SVRCV(Cs=[0.1, 1, 10], gammas=[0.1, 1], epsilons=[2, 0.1], cv=2)
    scores = qpsvm.plot_grid(search.fit(rows, rows[:, 0]), ax).images[0].get_array()
    assert (scores.shape, scores.max()) == ((2, 3), search.best_score_)
    assert ax.get_title() == "at epsilon = 0.1"


def test_what_cannot_be_drawn_is_refused(ax):
    with pytest.raises(ValueError, match="exactly 2 features, but this problem has 3"):
        qpsvm.plot_boundary(qpsvm.solve(qpsvm.Problem(np.eye(3), Y)), ax)
    inseparable = qpsvm.Problem([[0], [1], [2]], [1, 0, 1], math.inf)
    with pytest.raises(ValueError, match="status is infeasible"):
        qpsvm.plot_kkt(qpsvm.solve(inseparable, backend="cvxopt"), ax)
    for name in qpsvm.__all__:
        if name.startswith("plot_"):
            with pytest.raises(ValueError, match="Expected a"):
                getattr(qpsvm, name)([1, 2], ax)


def solved(X, y=None, **given):
    return qpsvm.solve(qpsvm.Problem(X, y, **given), backend="cvxopt", tol=1e-9)


# By hand: the flattest line within 1/2 of every target is f = x / 2 + 1/2, with alpha = -+1/4.
LINE = {"X": [[0], [1], [2]], "y": [0, 1, 2], "family": "epsilon_svr", "epsilon": 0.5}


def test_the_tube_is_the_one_worked_by_hand(ax):
    qpsvm.plot_boundary(solved(**LINE), ax, feature_names=["dose"], target_name="effect")
    for line, height in zip(ax.lines, (0.5, 0, 1), strict=False):
        assert line.get_ydata() == pytest.approx(line.get_xdata() / 2 + height, abs=1e-4)
    assert drawn(ax) == ["rows", "on the tube (2)", "prediction", "tube, ±0.5"]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("dose", "effect")


def test_a_regression_on_two_features_shares_one_colour_scale(ax):
    qpsvm.plot_boundary(solved(**LINE | {"X": [[0, 0], [1, 0], [2, 0]]}), ax)
    mesh, *_, dots = ax.collections
    assert mesh.get_clim() == dots.get_clim() == (0, 2)
    assert mesh.get_array()[0, [0, -1]].tolist() == pytest.approx([0.38, 1.62], abs=1e-4)
    assert "on the tube (2)" in drawn(ax)


def test_a_one_class_region_ends_where_worked_by_hand(ax):
    # The light row is an outlier, and the next two hold the plane x1 + x2 = 2.
    rows, weights = [[0.5, 0.5], [2, 0], [0, 2], [3, 3]], [0.1, 1, 1, 1]
    qpsvm.plot_boundary(solved(rows, family="one_class", nu=0.3, sample_weight=weights), ax)
    (boundary,) = ax.collections[1].get_paths()
    assert boundary.vertices.sum(axis=1) == pytest.approx(2, abs=1e-4)
    assert drawn(ax)[1:3] == ["on the boundary (2)", "outlier (1)"]


def test_nu_svcs_margins_are_drawn_at_rho(ax):
    qpsvm.plot_boundary(solved(X, Y, family="nu_svc"), ax)
    for vertices, total in zip(contours(ax), (2, 4, 6), strict=True):
        assert vertices.sum(axis=1) == pytest.approx(total, abs=1e-4)


@pytest.mark.parametrize(
    ("family", "squared"),
    [*((family, False) for family in FAMILIES), ("c_svc", True), ("epsilon_svr", True)],
)
def test_at_the_optimum_every_row_lies_on_the_kkt_line(ax, family, squared):
    rows = np.random.default_rng(0).normal(size=(30, 2))
    y = rows[:, 0] if FAMILIES[family].task == "regression" else rows[:, 0] > 0
    given = {"family": family, "squared": squared, "quantile": 0.8}
    qpsvm.plot_kkt(solved(rows, y, kernel="rbf", **given), ax)
    points = np.vstack([each.get_offsets() for each in ax.collections]) @ [1, 1j]
    corners = ax.lines[0].get_xydata() @ [1, 1j]
    line = np.linspace(corners[:-1], corners[1:], 2000).ravel()
    assert len(points) == 30
    assert np.abs(points[:, None] - line).min(axis=1).max() < 5e-3
    assert "KKT holds" in drawn(ax)


def test_a_regressions_path_has_its_own_words(ax):
    path = qpsvm.solve_path(qpsvm.Problem(**LINE), [0.1, 1], backend="clarabel")
    assert drawn(qpsvm.plot_path(path, ax)) == ["all", "on the tube", "outside the tube"]
    assert [list(line.get_ydata()) for line in ax.lines] == [[2, 2], [0, 2], [2, 0]]
    with pytest.raises(ValueError, match="Only a classifier has a margin"):
        qpsvm.plot_path(path, ax, y="margin")


def test_a_certificate_is_drawn_with_its_numbers_as_given():
    """alpha_1 = 0.1 makes w = (0.9, 0.8), and the margins 3.1, 4 and 0.3."""
    found = qpsvm.verify(qpsvm.Problem(X, ["b", "b", "a"]), [0.25, 0.1, 0.25], -2)
    left, right = Figure().subplots(1, 2)
    qpsvm.plot_boundary(found, left), qpsvm.plot_kkt(found, right)
    assert contours(left)[1] @ [0.9, 0.8] == pytest.approx(2)
    dots = np.vstack([each.get_offsets() for each in right.collections])
    np.testing.assert_allclose(dots, [[0.3, 0.25], [3.1, 0.25], [4, 0.1]])
    assert {"class a", "the wrong multiplier"} <= {*drawn(left)} & {*drawn(right)}
    np.testing.assert_allclose(right.lines[-1].get_xydata(), [[4, 0.1]])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_solutions_certificate_draws_as_the_solution_does(family):
    solution = qpsvm.solve(qpsvm.Problem(X, Y, kernel="rbf", family=family))
    for plot in qpsvm.plot_boundary, qpsvm.plot_kkt, qpsvm.plot_losses:
        one, other = (plot(each, Figure().subplots()) for each in (solution, solution.certificate))
        assert drawn(one) == drawn(other)
        assert one.dataLim.bounds == other.dataLim.bounds


def test_a_stored_certificate_has_no_boundary_to_draw(ax):
    [stored] = qpsvm.SVC().fit(X, Y).certificates_
    assert "class -1" in drawn(qpsvm.plot_losses(stored, ax))
    with pytest.raises(ValueError, match="without its rows"):
        qpsvm.plot_boundary(stored, ax)


def test_the_classifiers_losses_by_hand(ax):
    qpsvm.plot_losses(ax=ax)
    assert drawn(ax) == ["hinge", "squared hinge", "logistic", "zero-one"]
    values = [np.interp([-1, 0, 2], *line.get_data()) for line in ax.lines]
    logistic = [math.log2(1 + math.e), 1, math.log2(1 + math.e**-2)]
    np.testing.assert_allclose(values, [[2, 1, 0], [4, 1, 0], logistic, [1, 1, 0]], atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ({}, "hinge"),
        ({"squared": True}, "squared hinge"),
        ({"family": "epsilon_svr"}, "epsilon-insensitive"),
        ({"family": "epsilon_svr", "squared": True}, "squared epsilon-insensitive"),
        ({"family": "quantile", "quantile": 0.8}, "pinball"),
    ],
)
def test_the_drawn_losses_add_up_to_the_objective(ax, kind, name):
    solution = qpsvm.solve(qpsvm.Problem(X, Y, C=0.05, **kind))
    assert drawn(qpsvm.plot_losses(solution, ax))[0] == name
    losses = sum(each.get_offsets()[:, 1].sum() for each in ax.collections)
    assert solution.w @ solution.w / 2 + 0.05 * losses == pytest.approx(solution.objective)
