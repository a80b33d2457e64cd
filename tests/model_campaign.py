"""Random fits of the seven estimators, which reach the compiled batches that `solve` does not.

python tests/model_campaign.py [COUNT [FIRST_SEED]]

Each part's problem is posed again from the raw data, and its bounds are held against ball
arithmetic. The model must predict what was certified, and lose nothing in a file.
"""

import math
import sys
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from flint import ctx
from scipy import sparse
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel

import qpsvm
from qpsvm.models.draft import NotSeparableError
from qpsvm.proof.bounds import bounds

ESTIMATORS = ("SVC",) * 3 + ("NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR")
KERNELS = ("linear",) * 3 + ("rbf",) * 3 + ("laplacian", "poly", "poly", "sigmoid", "precomputed")
REFUSALS = ("nu is too small", "is infeasible", "needs a positive semidefinite")


def random_rows(rng, classes):
    n, d = classes + int(10 ** rng.uniform(0, 2.2)), int(10 ** rng.uniform(0, 1.7))
    shares = rng.dirichlet(np.full(classes, rng.choice([0.5, 20])))
    y = rng.permutation(np.append(np.arange(classes), rng.choice(classes, n - classes, p=shares)))
    X = rng.normal(size=(n, d)) + rng.choice([0, 1, 3]) * rng.normal(size=(classes, d))[y]
    if rng.random() < 0.25:
        X *= rng.random((n, d)) < 0.3
    if rng.random() < 0.25:
        X = X.round()
    if rng.random() < 0.25:
        X[rng.integers(n, size=n // 2)] = X[rng.integers(n, size=n // 2)]
    if rng.random() < 0.2:
        X[:, : rng.choice([1, d])] += 10 ** rng.uniform(1, 9)
    X *= 10 ** rng.uniform(*rng.choice([(0, 0), (-1, 1), (-8, 8)]), rng.choice([1, d]))
    X = X.astype(rng.choice([np.float64, np.float32], p=[0.8, 0.2]))
    return sparse.csr_array(X) if rng.random() < 0.25 else X, y


def random_gram(rng, X):
    """A Gram matrix as it is made, or as it is after a trip through float32 or a text file."""
    X = sparse.csr_array(X, dtype=float).toarray()
    K = rng.choice([rbf_kernel, linear_kernel])((X - X.mean(axis=0)) / (X.std() or 1))
    return [K, K.astype(np.float32), K.round(6)][rng.integers(3)]


def random_fit(seed):
    """An estimator, and the X, y and weights to fit it to."""
    rng = np.random.default_rng(seed)
    estimator = getattr(qpsvm, str(rng.choice(ESTIMATORS)))()
    X, y = random_rows(rng, rng.choice([2, 2, 3, 4, 6, 18], p=[0.2, 0.2, 0.3, 0.15, 0.1, 0.05]))
    weights, unit = None, 1.0
    if rng.random() < 0.35:
        weights = rng.choice(rng.choice([[0, 0.5, 1, 3], [0, 1e-8, 1, 1e8]], p=[0.8, 0.2]), len(y))
        weights[np.unique(y, return_index=True)[1][-2:]] = 1
    if type(estimator).__name__.endswith("R"):
        unit = 10 ** rng.choice([0, rng.uniform(-6, 6)])
        y = y + rng.normal(size=len(y)) * rng.choice([0, 0.1, 1])
        y = unit * (y + rng.choice([0, 10 ** rng.uniform(0, 6)], p=[0.8, 0.2]))
    options = {
        "C": 2 ** rng.uniform(*rng.choice([(-3, 7), (-15, 20)])),
        "nu": rng.choice([rng.random(), rng.random() / 5, 10 ** rng.uniform(-4, 0)]),
        "epsilon": unit * rng.choice([0, 0.1, 0.1, 1, 10 ** rng.uniform(-8, 1)]),
        "kernel": str(rng.choice(KERNELS)),
        "gamma": "scale" if rng.random() < 0.7 else 10 ** rng.uniform(-3, 2),
        "degree": int(rng.integers(2, 5)),
        "coef0": rng.choice([0.0, 1.0, -1.0], p=[0.45, 0.45, 0.1]),
        "class_weight": "balanced" if rng.random() < 0.15 else None,
        "probability": rng.random() < 0.3,
        "random_state": 0,
        "fit_intercept": rng.random() < 0.75,
        "intercept_scaling": 10 ** rng.choice([0, rng.uniform(-2, 2)]),
        "loss": "squared_" * rng.integers(2)
        + ("epsilon_insensitive" if y.dtype == float else "hinge"),
        "time_limit": 2,
    }
    if rng.random() < 0.3:  # an unfinished fit has true bounds too
        options |= rng.choice([{"max_iter": int(10 ** rng.uniform(0, 4))}, {"time_limit": 3e-4}])
    if rng.random() < 0.1 and isinstance(estimator, qpsvm.SVC):
        options["C"] = math.inf
    options["warm_start"] = rng.random() < 0.25
    own = estimator.get_params()
    if "kernel" in own and options["kernel"] == "precomputed":
        X, options["warm_start"] = random_gram(rng, X), False
    return estimator.set_params(**{k: v for k, v in options.items() if k in own}), X, y, weights


def posed(model, found, X, y, weights):
    """The problem of a certificate, from nothing but the data and the parameters."""
    weights = np.ones(len(y)) if weights is None else weights
    if found.classes:
        negative, positive = found.classes
        counted = (y == positive) | (
            negative is not None
        )  # the rest go without their class weights
        own = dict(zip(model.classes, model.class_weights, strict=True))
        weights = weights * np.where(counted, [own.get(label, 0) for label in y], 1)
        weights = weights * ((y == positive) | (y == negative) | (negative is None))
        y = np.where(y == positive, 1, -1)
    rows, kernel = np.flatnonzero(weights), model.kernel
    assert rows.tolist() == found.rows.tolist()
    return qpsvm.Problem(
        X[np.ix_(rows, rows)] if kernel.name == "precomputed" else X[rows],
        y[rows],
        kernel=kernel.name,
        gamma=kernel.gamma,
        degree=kernel.degree,
        coef0=kernel.coef0,
        sample_weight=weights[rows],
        family=model.family,
        allow_indefinite=True,
        **model.parameters,
    )


def faults_of_bounds(problem, found):
    c, terms = found.alpha * problem.terms.signs, problem.terms
    slack = 1e-14 * found.scale * (terms.homogeneous or terms.budget is not None)  # nu W is rounded
    blur = 0.0
    if problem.linear and terms.exact_budget:  # and so is w, when it is divided by the margin
        blur = 1e-15 * terms.prices @ (abs(problem.X) @ abs(found.w))
    with ctx.workprec(512):
        primal, dual, *_ = bounds(problem, c, found.b, found.epsilon, found.w, lambda _: None)
        checks = {
            "primal": not primal > found.primal + slack + blur or found.divisor == math.inf,
            "dual": not dual < found.dual - slack,
        }
    return [name for name, holds in checks.items() if not holds]


def predicts_as_certified(problem, found, f):
    """Whether the model gives its own rows the certified values, to within rounding."""
    if found.divisor == math.inf:
        return not f.any()
    X = sparse.csr_array(problem.X)
    lengths = sparse.linalg.norm(X, axis=1) if problem.linear else problem.gram.magnitudes
    size = lengths * (abs(found.alpha) @ lengths) + abs(found.b)
    size += abs(X) @ abs(found.w) if problem.linear else 0
    return bool((abs(f * found.divisor - found.scores) <= 1e-11 * size).all())


def meets_kkt_conditions(problem, found, f):
    terms, c = problem.terms, found.alpha * problem.terms.signs
    if found.divisor == math.inf:  # the model is f = 0, so the multipliers must give that
        return np.ptp(problem.gram.block() @ c) <= 1e-6 * abs(c).sum()
    gaps = terms.row_gaps(c, f * found.divisor, found.epsilon)
    return gaps.sum() <= 2 * found.tol * found.scale


def summary_of(found):
    """Without the best intercepts, whose last digits depend on the order of the sums."""
    return found.summary() | {"best intercepts": ""}


def faults_of_file(model, X):
    with tempfile.TemporaryDirectory() as folder:
        qpsvm.save_model(model, path := Path(folder, "model"))
        loaded = qpsvm.load_model(path)
    pairs = list(zip(model.certificates, loaded.certificates, strict=True))[:10]
    checks = {
        "loaded outputs": all(map(np.array_equal, model.outputs(X), loaded.outputs(X))),
        "loaded summary": all(summary_of(own) == summary_of(other) for own, other in pairs),
    }
    return [name for name, holds in checks.items() if not holds]


def faults_of(model, X, y, weights):
    faults, values = faults_of_file(model, X), model.pair_values(X)
    for place, found in list(enumerate(model.certificates))[:: 1 + len(model.certificates) // 8]:
        if math.inf == model.C and found.status == "time_limit" and not found.alpha.any():
            continue  # it was never posed, and might have been refused
        problem = posed(model, found, X, y, weights)
        if found.has_bounds and problem.convex and found.delta == problem.delta:
            faults += faults_of_bounds(problem, found)
        if found.verified and not predicts_as_certified(problem, found, values[found.rows, place]):
            faults.append("prediction")
        if found.kkt and not meets_kkt_conditions(problem, found, values[found.rows, place]):
            faults.append("kkt")
    if model.sigmoids is not None:
        p = model.predict_proba(X)
        faults += [] if p.min() > 0 and np.allclose(p.sum(axis=1), 1) else ["probabilities"]
    return sorted(set(faults))


def trial(seed):
    """The estimator's name, how its fit ended, and what is false about it."""
    estimator, *data = random_fit(seed)
    name = type(estimator).__name__
    with warnings.catch_warnings(), qpsvm.limit_threads(1 + seed % 2):
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("error", RuntimeWarning)
        try:
            if estimator.warm_start:  # from other rows, which make a poor start
                estimator.fit(*(each if each is None else each[::-1] for each in data))
            model = estimator.fit(*data).model_
        except NotSeparableError:
            return name, "not separable", []
        except ValueError as refusal:
            if not any(words in str(refusal) for words in REFUSALS):
                raise
            return name, "refused", []
        worst = model.certificates[model.certificates.shortfalls.argmax()]
        return name, worst.status.value, faults_of(model, *data)


def reported_trial(seed):
    try:
        outcome = trial(seed)
    except Exception as error:
        outcome = "", "raised", [repr(error)]
    print(seed, *outcome[:2], *outcome[2], file=sys.stderr, flush=True)
    return outcome


def main(count=5000, first=0):
    with ProcessPoolExecutor() as pool:
        outcomes = list(pool.map(reported_trial, range(first, first + count), chunksize=20))
    for (name, status), number in sorted(Counter(each[:2] for each in outcomes).items()):
        print(f"{name:<14}{status:<16}{number:>6}")
    false = [seed for seed, each in enumerate(outcomes, first) if each[2]]
    print(f"{len(false)} faults in {count} fits", *false)
    return bool(false)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
