"""Random problems of 200 to 3,000 rows at wild scales, each checked by `prove`.

python tests/large_campaign.py [COUNT [FIRST_SEED]]

Half are plain C-SVCs, and the rest of any family. A third are samples of real data, from
the folder QPSVM_DATA if that is set.
"""

import math
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple
from unittest import mock

import numpy as np
from campaign import kind_of, random_family
from flint import arb, ctx
from scipy import sparse
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel

import qpsvm
from qpsvm.backends.registry import find_backend
from qpsvm.proof.bounds import balls, bounds
from qpsvm.proof.kernels import kernel_times
from qpsvm.runs.proving import seconds_to_prove

PUBLIC = (
    *("a1a", "w1a", "australian", "svmguide1", "svmguide3.xz", "magic04.xz", "usps.t.xz"),
    *("eeg-eye-state.xz", "letter.scale.t.xz", "mammography.xz", "rt-polarity.tfidf.xz"),
)
KERNELS = ("linear",) * 4 + ("rbf",) * 4 + ("laplacian", "poly", "poly", "sigmoid", "precomputed")
PROOF_SECONDS = 2  # a problem that would take longer is cut to fewer rows, except 1 in 20

# Sizes past which another path is taken, lowered so that these problems reach them.
LOWERED = {
    "qpsvm.solvers.smo.search.FIRST_BATCH": 150,
    "qpsvm.solvers.smo.smo_phase.WORKING_SET": 100,
    "qpsvm.solvers.smo.smo_phase.FULL_ROWS": 0,
    "qpsvm.solvers.smo.smo_phase.STORED_ROWS": 0,
    "qpsvm.solvers.smo.stages.SMALL": 100,
    "qpsvm.solvers.smo.stages.WHOLE_LIMIT": 100,
    "qpsvm.kernels.data_gram.SIDE": 16,
    "qpsvm.kernels.symmetric.SIDE": 48,
    "qpsvm.numerics.costs.WORTH_MIRRORING": 0,
    "qpsvm.numerics.costs.WORTH_SCREENING": 0,
    "qpsvm.verifier.screening.PROBES": 8,
    "qpsvm.solvers.dual.MERGE_FROM": 0,
    "qpsvm.solvers.linear.near_margin.BLOCK": 200,
    "qpsvm.numerics.costs.NEWTON_OVERHEAD": 3e4,
    "qpsvm.problems.sums.MERGE_FROM": 0,
    "qpsvm.verifier.nonnegative.NNLS_WORK": 0,
    "qpsvm.kernels.data_gram.SPLIT_CELLS": 0,
    "qpsvm.kernels.expansion.BATCH": 16,
}

# Each path, and a function that only it calls.
PATHS = {
    "panels": "qpsvm.kernels.data_gram.PanelGram._sweep",
    "matrix products": "qpsvm.kernels.data_gram.ProductGram._tile",
    "sparse panels": "qpsvm.kernels.data_gram._split",
    "a stored matrix": "qpsvm.kernels.gram.StoredGram.write",
    "a matrix kept for one solve": "qpsvm.problems.problem.Problem.with_gram_kept",
    "pairs of doubles": "qpsvm.kernels.extended._FromData.sums",
    "merging": "qpsvm.solvers.dual.number_groups",
    "shrinking": "qpsvm.solvers.smo.active_rows.ActiveRows._catch_up",
    "working sets": "qpsvm.solvers.smo.smo_phase.choose",
    "block pivots": "qpsvm.solvers.smo.block_pivots.BlockPivots.improve",
    "the exact finish": "qpsvm.solvers.smo.stages.solve_whole",
    "a factor of low rank": "qpsvm.solvers.smo.low_rank.factor",
    "pivots on a working set": "qpsvm.solvers.smo.smo_phase._Block._pivot",
    "sums by symmetry": "qpsvm.kernels.data_gram.triangle_sums",
    "screening in float32": "qpsvm.verifier.screening._clear_of_loss",
    "climbing in C": "qpsvm.solvers.smo.stages.carry_over",
    "newton": "qpsvm.solvers.linear.lagrangian.Lagrangian.minimise",
    "conjugate gradients": "qpsvm.solvers.linear.hessian.Hessian._iterate",
    "Newton steps by rows": "qpsvm.solvers.linear.hessian.Hessian._by_rows",
    "coordinate": "qpsvm.solvers.linear.coordinate.sweep",
    "hull points": "qpsvm.verifier.hulls._proved_weights",
}


class Outcome(NamedTuple):
    kind: str
    status: str
    faults: list
    paths: set
    shape: tuple


@cache
def real_sets(folder):
    if folder is None:
        return [qpsvm.bundled(name) for name in ("breast_cancer", "digits")]
    return [qpsvm.read_data(Path(folder, name)) for name in PUBLIC]


def real_rows(rng, n, folder):
    data = (sets := real_sets(folder))[rng.integers(len(sets))]
    rows = rng.choice(len(data.y), n, replace=n > len(data.y))
    X = sparse.csr_array(data.X[rows])
    X = X[:, np.sort(np.argsort(-np.bincount(X.indices, minlength=X.shape[1]))[:5000])].toarray()
    return X, np.resize([1, -1], len(labels := np.unique(data.y)))[
        labels.searchsorted(data.y[rows])
    ]


def generated_rows(rng, n):
    d = int(
        10 ** rng.uniform(*rng.choice([(0.3, 1.3), (1.3, 2.5), (2.5, 3.7)], p=[0.5, 0.35, 0.15]))
    )
    y = rng.choice([-1, 1], n, p=rng.choice([[0.5, 0.5], [0.9, 0.1]]))
    X = rng.normal(size=(n, d)) + rng.choice([0, 1, 3]) * y[:, None] / math.sqrt(d)
    if d > 16 and rng.random() < 0.55:
        X *= rng.random((n, d)) < rng.uniform(2, 12) / d
    if rng.random() < 0.25:
        X = X.round()
    if rng.random() < 0.2:
        X[rng.integers(n, size=n // 2)] = X[rng.integers(n, size=n // 2)]
    return X, y


def roughened(rng, X):
    n, d = X.shape
    if (kind := rng.random()) < 0.12:  # timestamps
        X[:, 0] += 10 ** rng.uniform(3, 12) * (1 + rng.choice([0, 0.01]) * rng.random(n))
    elif kind < 0.22:  # large entries, scattered over the columns
        X[np.arange(n), rng.integers(d, size=n)] += 10 ** rng.uniform(1, 9)
    elif kind < 0.3 and d < 300:
        X += 10 ** rng.uniform(0, 4)
    return X * 10 ** rng.uniform(*rng.choice([(0, 0), (-1, 1), (-8, 8)]), rng.choice([1, d]))


def random_problem(seed, folder=None, largest=3000):
    """A problem, and whether it is separable by construction."""
    rng = np.random.default_rng(seed)
    n = round(200 * (largest / 200) ** min(1, 1.05 * rng.random() ** 1.7))
    X, y = real_rows(rng, n, folder) if rng.random() < 1 / 3 else generated_rows(rng, n)
    y[:2] = 1, -1
    kernel, hard = str(rng.choice(KERNELS)), rng.random() < 0.2
    options = {"degree": rng.integers(2, 5), "coef0": rng.choice([0.0, 1.0])}
    plain_gamma = 1 / (np.square(X - X.mean(axis=0)).sum(axis=1).mean() or 1)
    X = roughened(rng, X)
    separable = hard and kernel not in ("sigmoid", "precomputed") and rng.random() < 0.6
    if separable:  # by one column, in any units and by any margin
        X[:, -1] = y * (10 ** rng.uniform(-6, 0) + rng.random(n)) * 10 ** rng.uniform(-8, 8)
        options["coef0"] = 1.0
    options["gamma"] = "scale" if rng.random() < 0.6 else plain_gamma * 10 ** rng.uniform(-3, 2)
    if kernel == "sigmoid":  # it is semidefinite only where it is nearly linear
        size = np.square(X).sum(axis=1).max() or 1
        options |= {"gamma": 10 ** rng.uniform(-14, -6) / size, "coef0": 0.0}
    if rng.random() < 0.25:
        options["sample_weight"] = np.append([1, 1], rng.choice([0, 0.5, 1, 3, 100], n - 2))
    if kernel == "precomputed":
        Z = (X - X.mean(axis=0)) / (X.std() or 1) / math.sqrt(X.shape[1])
        X = rng.choice([rbf_kernel, linear_kernel])(Z).astype(rng.choice([np.float64, np.float32]))
    elif rng.random() < (0.7 if np.count_nonzero(X) < X.size / 3 else 0.1):
        X = sparse.csr_array(X)
    C = math.inf if hard else 10 ** rng.uniform(*rng.choice([(-2, 3), (-2, 3), (-10, 10)]))
    if seed % 2 and not separable:
        y, C, more = random_family(rng, y, C)
        options |= more
    problem = qpsvm.Problem(X, y, C, kernel, **options)
    if n > 200 and seconds_to_prove(problem, np.ones(n)) > PROOF_SECONDS * (
        15 if seed % 20 == 1 else 1
    ):
        return random_problem(seed, folder, max(200, n // 2))
    return problem, separable


def random_method(seed, problem):
    rng = np.random.default_rng([seed, 1])
    if problem.n < 400 and problem.X.shape[1] < 400 and rng.random() < 0.25:
        others = ["cvxopt", "osqp", "clarabel", "cvxpy", "sklearn", "smo-simple", "smo-platt"]
        others = [
            name for name in others if not find_backend(name).objection(problem, "kernel_dual")
        ]
        return {"backend": str(rng.choice(others))}
    ours = ["auto", "auto", "smo", *["newton", "coordinate"] * problem.linear]
    return {
        "backend": str(rng.choice(ours)),
        "options": {"cache_size": rng.choice([1, 1024, 1024])},
    }


@contextmanager
def watched(lowered):
    """Lower the thresholds if asked to, and give the set of the paths that are then taken."""
    taken = set()

    def spy(name, function):
        return lambda *args, **keywords: taken.add(name) or function(*args, **keywords)

    with ExitStack() as stack:
        for target, value in LOWERED.items() if lowered else ():
            stack.enter_context(mock.patch(target, value))
        for name, target in PATHS.items():
            stack.enter_context(mock.patch(target, spy(name, resolve_name(target))))
        yield taken


def faults_of(solution, separable):
    """What is false about a solution. Its bounds must cover the exact objectives of its numbers."""
    certificate, problem = solution.certificate, solution.problem
    if solution.status == "infeasible" or certificate is None:
        return ["infeasible"] if separable and solution.status == "infeasible" else []
    proof = qpsvm.prove(problem, solution.alpha, solution.b, solution.w, time_limit=None)
    checks = {
        "primal": certificate.primal >= proof.primal,
        "dual": certificate.dual <= proof.dual,
        "optimal": proof.optimal or solution.status != "optimal",
        "boundary": problem.family != "one_class" or boundary_is_inside(solution),
    }
    if problem.terms.budget is not None and not checks["primal"]:  # `prove` chose another epsilon
        c, offsets = solution.alpha * problem.terms.signs, (solution.b, certificate.epsilon)
        with ctx.workprec(512):
            primal = bounds(problem, c, *offsets, solution.w, lambda _: None)[0]
            checks["primal"] = primal <= certificate.primal
    if certificate.divisor < math.inf:
        checks["prediction"] = predicts_rightly(solution)
    else:  # the model is f = 0, whose objective is 0
        checks["primal"] = certificate.primal >= 0
        checks["prediction"] = not solution.decision_function(problem.X).any()
    return [name for name, holds in checks.items() if not holds]


def boundary_is_inside(solution):
    """Whether no more of the weight is outside than nu allows."""
    problem = solution.problem
    outside = problem.weights @ (solution.predict(problem.X) < 0)
    return solution.status != "optimal" or outside <= problem.terms.total * 1.002


def predicts_rightly(solution):
    """Whether some rows get their exact values, both alone and among all the others."""
    problem, some = solution.problem, np.arange(0, solution.problem.n, solution.problem.n // 4)
    X, name = sparse.csr_array(problem.X), problem.kernel.name
    if name in ("linear", "precomputed"):
        factors = solution.w if problem.linear else solution.alpha * problem.terms.signs
        rows, size = X[some].toarray(), abs(X[some]) @ abs(factors)
        with ctx.workprec(512):
            exact = balls(rows) @ balls(factors) + arb(solution.b)
    else:
        c = solution.alpha * problem.terms.signs
        with ctx.workprec(512):
            values = kernel_times(problem.kernel, X[some], X, balls(c)[:, None], lambda _: None)
            exact = values[:, 0] + arb(solution.b)
        lengths = problem.kernel.gamma * (X * X).sum(axis=1) + abs(problem.kernel.coef0)
        s = np.sqrt(lengths ** {"poly": problem.kernel.degree, "sigmoid": 1}.get(name, 0))
        size = s[some] * (abs(c) @ s)
    together = solution.decision_function(problem.X)[some]
    alone = [solution.decision_function(problem.X[[row]])[0] for row in some]
    errors = abs(np.array([together, alone]) * solution.certificate.divisor - exact.astype(float))
    return bool((errors <= 1e-11 * (size + abs(solution.b))).all())


def trial(seed, folder=None, largest=3000, time_limit=1.5, **method):
    with watched(lowered=seed % 3 == 0) as paths, qpsvm.limit_threads(1 + seed // 2 % 2):
        try:
            problem, separable = random_problem(seed, folder, largest)
        except ValueError as refusal:  # an overflow, or a kernel that is not semidefinite
            return Outcome(str(refusal)[:30], "refused", [], paths, (0, 0))
        try:
            method = method or random_method(seed, problem)
            solution = qpsvm.solve(problem, time_limit=time_limit, **method)
        except ValueError as refusal:
            if "nu is too small" not in str(refusal):
                raise
            return Outcome(kind_of(problem), "no classifier", [], paths, problem.X.shape)
        faults = faults_of(solution, separable)
    paths |= {solution.backend, problem.kernel.name} | (
        {"separable by construction"} if separable else set()
    )
    return Outcome(kind_of(problem), solution.status.value, faults, paths, problem.X.shape)


def reported_trial(seed):
    try:
        outcome = trial(seed, os.environ.get("QPSVM_DATA"))
    except Exception as error:
        outcome = Outcome("", "raised", [repr(error)], set(), (200, 0))
    print(seed, *outcome[:2], outcome.shape, *outcome.faults, file=sys.stderr, flush=True)
    return outcome


def main(count=2040, first=0):
    with ProcessPoolExecutor() as pool:
        outcomes = list(pool.map(reported_trial, range(first, first + count)))
    for (kind, status), number in sorted(Counter(each[:2] for each in outcomes).items()):
        print(f"{kind:<32}{status:<16}{number:>6}")
    for path, number in Counter(path for each in outcomes for path in each.paths).most_common():
        print(f"{path:<48}{number:>6}")
    rows, columns = np.array([each.shape for each in outcomes if each.status != "refused"]).T
    print(f"Rows: {rows.min()} to {rows.max()}, median {np.median(rows):g}.", end=" ")
    print(f"Columns: up to {columns.max()}.")
    false = [seed for seed, each in enumerate(outcomes, first) if each.faults]
    print(f"{len(false)} false verdicts in {len(rows)} problems", *false)
    return bool(false)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
