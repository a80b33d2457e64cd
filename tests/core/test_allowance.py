"""The allowance for rounding: it holds against exact numbers, and none of its terms can go unseen.

Some terms cover errors so small that the slack in the others always hides them. Those are held to
the formulas of docs/certificate.md, worked out here by hand in roundoffs.
"""

import inspect
import math
import textwrap
from functools import cache
from pkgutil import resolve_name

import numba
import numpy as np
import pytest
from flint import arb, ctx
from scipy import sparse

from qpsvm import Problem, prove, solve, verify
from qpsvm.kernels import row_sums
from qpsvm.kernels.extended import extension_of
from qpsvm.kernels.gram import KeptGram
from qpsvm.numerics import elementary
from qpsvm.problems import sums
from qpsvm.proof.bounds import balls
from qpsvm.proof.kernels import kernel_times
from qpsvm.verifier import bounds, directions, objectives

U = 2.0**-53


def hard_rows():
    """Data and a kernel for each way in which a kernel value loses digits."""
    rng = np.random.default_rng(0)
    normal, even = rng.normal(size=(6, 40)), np.outer(rng.uniform(0.9, 1, 6), np.full(3000, 0.1))
    close = np.hstack([9 + normal[:, :10] / 10, np.zeros((6, 90))])
    scattered = np.hstack([1e9 * np.eye(3).repeat(2, axis=0) + normal[:, :3], np.zeros((6, 90))])
    yield from (
        (X, {"kernel": kernel, "gamma": gamma})
        for kernel in ("rbf", "laplacian", "poly", "sigmoid")
        for X, gamma in [(normal[:, :3], 0.3), (normal, 0.01), (close, 1), (scattered, 1e-3)]
    )
    yield normal[:, :3], {"kernel": "sigmoid", "gamma": 1e-12}
    yield np.vstack([even, 0 * even[:1]]), {"kernel": "laplacian", "gamma": 1 / 300}
    yield np.hstack([even, np.zeros((6, 9000))]), {"kernel": "sigmoid", "gamma": 1e-3}
    yield np.hstack([even, np.zeros((6, 9000))]), {"kernel": "poly", "gamma": 1, "degree": 5}
    yield np.outer([0, 1], np.full(16, 1.5e-162)), {"kernel": "rbf", "gamma": 1.7e308}
    yield normal * 1e-170, {"kernel": "poly", "gamma": 1e300, "degree": 1}
    yield normal * 1e-45, {"kernel": "poly", "gamma": 1, "degree": 4}


def posed(X, **options):
    return Problem(X, np.arange(len(X)) % 2, assume_psd=True, **options)


def exact_times(problem, c):
    X = sparse.csr_array(problem.X)
    return kernel_times(problem.kernel, X, X, balls(c), lambda _: None)


def within(computed, exact, errors):
    return all((abs(balls(computed) - exact) <= errors).ravel())


@cache
def exact_grams():
    problems = [posed(X, **options) for X, options in hard_rows()]
    return [exact_times(problem, np.eye(problem.n)) for problem in problems]


def kernel_values_hold():
    for (X, options), exact in zip(hard_rows(), exact_grams(), strict=True):
        gram = posed(X, **options).gram
        s, r = balls(gram.magnitudes), gram.roundoffs
        assert within(gram.block(), exact, np.outer(s, s) * (r[:, None] + r) * U), options


def kernel_sums_hold():
    rng = np.random.default_rng(1)
    X, c = rng.normal(size=(20, 3)), rng.uniform(0.5, 1, 20)
    lopsided = np.ones((20, 20)) + np.triu(np.full((20, 20), 400 * U))
    for problem in (posed(X, kernel="rbf"), posed(lopsided, kernel="precomputed")):
        exact = exact_times(problem, c[:, None])[:, 0]
        for extended in (False, True):
            values, errors = sums.kernel_sums(problem, c, extended)
            assert within(values, exact, errors)


def linear_sums_hold():
    rng = np.random.default_rng(2)
    tall, wide = rng.normal(size=(400, 30)), rng.normal(1, size=(16, 3001))
    for data in (X * (rng.random(X.shape) < share) for X in (tall, wide) for share in (1, 0.2)):
        c, w = rng.normal(size=len(data)), rng.normal(data.shape[1] > 30, size=data.shape[1])
        problem = posed(data)
        v, errors = row_sums.combine_rows(problem.centred.points, c)
        assert within(v, balls(c) @ balls(data), errors)
        (scores, errors), square = directions.explicit(problem, w)
        assert within(scores, balls(data) @ balls(w), errors)
        assert abs(square.value - balls(w) @ balls(w)) <= square.error


@cache
def hard_answers():
    """Problems and numbers for each way in which a bound loses digits."""
    rng, found = np.random.default_rng(3), []
    for n in (2, 3, 4, 30) * 3:
        X = rng.normal(size=(n, 2))
        for kernel in ("linear", "rbf"):
            for C in (1e-9, 1e9):
                options = {"C": C, "kernel": kernel, "gamma": 1e-4}
                solution = solve(posed(X, **options))
                found.append((X, options, (solution.alpha, solution.b, solution.w)))
    for x in rng.uniform(1, 2, 6):  # the terms of each score cancel
        X = [[1e6 * x, 1e6 * x + 0.9], [-1e6 * x, -1e6 * x - 0.9]]
        found.append((X, {"C": 1e3}, ([0, 0], 0, [1 / 3, -1 / 3])))
    for tiny in rng.uniform(1e-161, 9e-161, 4):  # |w|^2 underflows
        found.append(([[-1], [1]], {"C": math.inf}, ([0, 0], 0, [tiny])))
    for tiny in np.arange(1, 9) * 5e-324:
        found.append(([[-1e149], [1e149]], {"C": 1}, ([tiny, tiny], 0, [1])))
    for size in rng.uniform(0.5, 1, 6):  # the margins are 1, but for the last bits of the sum
        found.append(
            ([[-1e-30], [1e-30]], {"C": 1e20, "sample_weight": [1e-40, 1]}, ([0, 0], 1, [-size]))
        )
    return [(*each, prove(posed(each[0], **each[1]), *each[2])) for each in found]


def bounds_hold():
    for X, options, numbers, proof in hard_answers():
        certificate = verify(posed(X, **options), *numbers)
        assert certificate.primal >= proof.primal, options
        assert certificate.dual <= proof.dual, options


def same(found, expected):
    return np.allclose(found, expected, rtol=1e-6, atol=0)


def the_manuals_formulas_hold():
    X = np.array([[1.0], [2.0]])  # one entry a row, so k = 6
    assert same(posed(X, kernel="rbf").gram.roundoffs, 2 + 6 / math.e)
    assert same(posed(X, kernel="sigmoid").gram.roundoffs, 3 + 8)

    # A matrix of ones has s = 1 and r = 2. Its 1,024 rows are two tiles, so a = 21.
    ones = posed(np.ones((1024, 1024)), kernel="precomputed")
    c = np.append([-1, 1 + 4 * U], np.zeros(1022))  # its balance is 4u, and so is each score
    e, rho = 1.01 * (2 + 2 + 21) * 2, 1.01 * 4
    (_, errors), square = directions.expansion(ones, c, sums.kernel_sums(ones, c), ones.gram)
    assert same(errors / U, e + rho)
    assert same(square.error / U, 2 * e)
    # With the identity, each score is 1 in size, and a = 19.
    identity, e = posed(np.eye(2), kernel="precomputed"), 1.01 * (2 + 2 + 19) * 2 + 1
    scores = sums.kernel_sums(identity, c[:2])
    square = directions.expansion(identity, c[:2], scores, identity.gram).square
    assert same(square.error / U, 2 * e + 2 * 2 + 2 * rho)
    # v = 2 - 1, from terms of size 3, and the row at 2 would take up the balance.
    square = directions.combination(posed(X), c[:2])[1]
    assert same(square.error / U, 1.01 * 2 * (1.01 * (2 * 3 + 1) + 1.01 * rho * 2))
    lower = objectives.lower_bound(identity.terms, c[:2], directions.Square(1, 0))
    assert same(lower.allowance / U, rho + 8 * (2 + 1))
    # With a total of 1, any row may take up the balance, and the largest is at 2.
    square = directions.combination(posed(X, family="one_class"), c[1:3] * [1, 0])[1]
    assert same(square.error / U, 1.01 * 2 * (1.01 * (2 + 1) + 1.01 * rho * 2))
    # Both margins are 2, so the hard margin's bound is 1/4.
    exact = directions.Direction(
        row_sums.Bounded(np.array([-3.0, 1]), np.zeros(2)), directions.Square(2, 0)
    )
    upper = objectives.upper_bound(posed(X, C=math.inf).terms, exact, objectives.Offsets(1, 0, 0))
    assert upper.allowance / U == pytest.approx((2 * 2 + 8) / 4, abs=0.6)
    # Two residuals of 500 are each within 2 (500 + 500), and the bound is 1001.
    regression = Problem(X, [497, 501], family="epsilon_svr", epsilon=0).terms
    upper = objectives.upper_bound(regression, exact, objectives.Offsets(0, 0, 0))
    assert upper.allowance / U == pytest.approx(2 * 2000 + 8 * 1001, rel=0.1)
    # Centring moves the intercept of w = 1, b = 1 by the first row.
    far = posed(1024 + X / 1024)
    moved = bounds._offsets(far, exact, 1.0, np.ones(1), c[:2])[1]
    assert same(moved.error / U, 1025 + 1 / 1024)


def the_formulas_for_pairs_of_doubles_hold():
    def roundoffs(X, **options):
        return extension_of(posed(X, **options).gram).roundoffs

    halves = np.full((2, 995), 0.5)  # so k = 1000, and N = 248.75
    assert same(roundoffs(halves, kernel="rbf", gamma=1), 2**-16 + 1e6 * U * (1024 + 32 * 248.75))
    assert same(roundoffs(halves, kernel="poly", degree=5), 2**-16 + 8 * 5 * 1e6 * U)
    assert same(roundoffs(1e-70 * halves[:, :1], kernel="sigmoid", gamma=1), 2**-16 + 4 * 11)
    averaged = posed(np.array([[1, 1e-12], [0, 1]]), kernel="precomputed")
    assert same(extension_of(averaged.gram).roundoffs, 1)
    # A matrix of the user's has r = 0, and two support vectors cost a = 50u.
    identity, c = posed(np.eye(2), kernel="precomputed"), np.ones(2)
    assert same(sums.kernel_errors(identity.gram, c, True) / U, 1.01 * 50 * U * 2)
    # Each score is rounded as 1, its shift as 3, and their sum as 4.
    shifted = KeptGram(identity.gram, 4 * np.eye(2), delta=3)
    assert same(sums.kernel_sums(identity, c, True, shifted).errors / U, 1 + 3 + 4)


CHECKS = (
    the_manuals_formulas_hold,
    the_formulas_for_pairs_of_doubles_hold,
    kernel_values_hold,
    kernel_sums_hold,
    linear_sums_hold,
    bounds_hold,
)

# Each function that makes part of the allowance, and each term's text with what stands without it.
TERMS = {
    "kernels.data_gram:DataGram.roundoffs": {
        "EXP_ERROR / 2 + ": "",
        "steps / math.e + ": "",
        "3 * steps * expanded": "0 * expanded",
        "self.norms + TINY": "self.norms",
        "(steps + TANH_ERROR)": "steps",
        "steps + TANH_ERROR": "TANH_ERROR",
        "steps / 2 * ": "0 * ",
    },
    "kernels.data_gram:DataGram.magnitudes": {"True) + TINY": "True)", "base) + TINY": "base)"},
    "problems.sums:additions": {"RUN + 3": "0", "gram.size // TILE": "0"},
    "problems.sums:sum_errors": {
        "(roundoffs + additions)": "additions",
        " + (roundoffs * sizes).sum()": "",
        "SAFETY * ": "",
    },
    "problems.sums:_errors": {"errors + gram.doubt": "errors + 0", "adding = 2": "adding = 0"},
    "problems.sums:kernel_sums": {"[rows] + ROUNDOFF *": "[rows] + 0 *", "+= ROUNDOFF *": "+= 0 *"},
    "kernels.extended:_FromData.__init__": {
        "FUNCTION_ERROR / 2": "0",
        "4 * FAR + ": "",
        "32 * np": "0 * np",
        "8.0 * ": "0.0 * ",
        "+= 4 * ": "+= 0 * ",
    },
    "kernels.extended:_Stored.__init__": {"isinstance(gram, RoundedGram)": "0"},
    "kernels.row_sums:combine_rows": {"2 * sizes": "0", " + np.abs(values)": ""},
    "kernels.row_sums:project_rows": {"(terms + 1)": "0"},
    "verifier.directions:square_of_weights": {"2 * ROUNDOFF": "0"},
    "verifier.directions:expansion": {"reach * magnitudes": "0"},
    "verifier.directions:square_of": {
        "abs(c[i]) * errors[i]": "0",
        "2 * ROUNDOFF * abs": "0 * abs",
        "2 * moved * largest": "0",
    },
    "verifier.directions:combination": {
        "errors + SAFETY * np.abs": "errors + 0 * np.abs",
        "SAFETY * moved": "0 * moved",
    },
    "verifier.directions:square_of_sum": {"square_error = SAFETY": "square_error = 0"},
    "verifier.bounds:_offsets": {"ROUNDOFF * abs(moved)": "0"},
    "verifier.objectives:primal_bound": {
        "errors[i] + ": "",
        "2 * ROUNDOFF * abs(margin)": "0",
        "error += 2": "error += 0",
        "square + square_error": "square",
        "penalty + TINY": "penalty",
        "1 + LAST_STEPS": "1",
        "LAST_STEPS * (positive + abs(linear))": "0",
    },
    "verifier.objectives:dual_bound": {
        "square_error / 2": "0",
        "moved * farthest": "0",
        "allowance += LAST_STEPS": "allowance += 0",
        "TINY * ": "0 * ",
    },
}


@pytest.fixture(autouse=True)
def long_balls():
    with ctx.workprec(1024):
        yield


@pytest.mark.parametrize("check", CHECKS)
def test_the_allowance_holds(check):
    check()


def fails(check):
    try:
        check()
    except AssertionError:
        return True
    return False


@pytest.mark.parametrize(("name", "term"), [(name, term) for name in TERMS for term in TERMS[name]])
def test_a_check_fails_without_each_term(name, term, monkeypatch):
    hard_answers()  # found with the code as it is
    function = getattr(found := resolve_name(f"qpsvm.{name}"), "func", found)
    function = getattr(function, "py_func", function)
    source, made = textwrap.dedent(inspect.getsource(function)), {}
    assert source.count(term) == 1
    exec(
        source[source.index("def ") :].replace(term, TERMS[name][term]), function.__globals__, made
    )
    if hasattr(found, "py_func"):
        changed = numba.njit(error_model="numpy", _nrt=False)(made[function.__name__])
        monkeypatch.setitem(function.__globals__, function.__name__, changed)
    else:
        monkeypatch.setattr(function, "__code__", made[function.__name__].__code__)
    assert any(map(fails, CHECKS))


def test_exp_and_tanh_are_within_their_stated_errors():
    rng = np.random.default_rng(0)
    t = np.r_[10 ** rng.uniform(-300, 3, 2000), rng.uniform(0, 3, 6000), np.arange(99) * 0.17328679]
    first, others = np.zeros(1, np.intp), np.arange(1, len(t) + 1)

    def values(kernel, x, t):
        return posed(np.append(x, t)[:, None], kernel=kernel, gamma=1).gram.block(first, others)[0]

    assert within(values("laplacian", 0, t), np.exp(balls(-t)), arb(elementary.EXP_ERROR * U))
    for signed in (t, -t):
        exact = np.tanh(balls(signed))
        assert within(values("sigmoid", 1, signed), exact, abs(exact) * elementary.TANH_ERROR * U)
