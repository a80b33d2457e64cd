"""Random small problems at wild scales, each checked against its exact optimum.

python tests/campaign.py [COUNT]
"""

import math
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from exact import exact_optimum
from scipy import sparse

import qpsvm


def random_family(rng, signs, C):
    """y, C and the arguments of any family, with targets and nu of any size."""
    family = str(rng.choice(["c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr", "quantile"]))
    more = {
        "family": family,
        "nu": rng.choice([rng.random(), 10 ** rng.uniform(-9, 0), 1], p=[0.7, 0.2, 0.1]),
    }
    more["quantile"] = rng.choice([rng.uniform(0.05, 0.95), 1e-4], p=[0.9, 0.1])
    more["squared"] = family in ("c_svc", "epsilon_svr") and rng.random() < 0.5
    if family != "one_class":
        more["intercept"] = str(rng.choice(["free", "free", "penalised", "none"]))
        more["intercept_scaling"] = 10 ** rng.choice([0, rng.uniform(-3, 3)])
    if family == "nu_svc":  # up to the limit that rows of equal weight have
        more["nu"] *= 2 * min((signs > 0).mean(), (signs < 0).mean())
    if family in ("c_svc", "nu_svc", "one_class"):
        return signs, C, more
    y = signs + rng.normal(size=len(signs)) * rng.choice([0, 0.1, 1])
    unit = 10 ** rng.choice([0, rng.uniform(-8, 8)])
    more["epsilon"] = unit * rng.choice([0, 0.1, 0.1, 1, 10 ** rng.uniform(-8, 1)])
    y = unit * (y + rng.choice([0, 10 ** rng.uniform(0, 6)], p=[0.8, 0.2]))
    return y, (1.0 if math.inf == C else C) * unit ** rng.choice([0, 1]), more


def kind_of(problem):
    return problem.family + ", squared" * problem.terms.squared


def random_problem(seed, largest=12, any_family=False):
    """Columns in units from 1e-8 to 1e8, C from 1e-10 to 1e10, and the usual degeneracies."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(max(2, largest // 6), largest + 1), rng.integers(1, 5)
    y = rng.permutation(np.append([-1, 1], rng.choice([-1, 1], n - 2)))
    X = rng.normal(size=(n, d)) + rng.choice([0, 1, 3]) * y[:, None]
    if rng.random() < 0.25:  # ties, collinear points and zeros
        X = X.round()
    if rng.random() < 0.2:
        X[rng.integers(n, size=n // 2)] = X[rng.integers(n, size=n // 2)]
    if rng.random() < 0.2:
        X[:, 0] += 10 ** rng.uniform(1, 9)
    X *= 10 ** rng.uniform(-8, 8, rng.choice([1, d]))
    weights = None
    if rng.random() < 0.3:
        weights = rng.choice([0, 0.5, 1, 3, 100], n)
        weights[[y.argmin(), y.argmax()]] = 1
    X = sparse.csr_array(X) if rng.random() < 0.15 else X
    C, more = math.inf if rng.random() < 0.15 else 10 ** rng.uniform(-10, 10), {}
    if any_family:
        y, C, more = random_family(rng, y, C)
        weights = None if more["family"] == "nu_svc" else weights
    return qpsvm.Problem(
        X,
        y,
        C=C,
        kernel=str(rng.choice(["linear", "linear", "rbf", "laplacian", "poly"])),
        gamma="scale" if rng.random() < 0.7 else 10 ** rng.uniform(-3, 3),
        degree=rng.integers(2, 4),
        coef0=rng.choice([0.0, 1.0]),
        sample_weight=weights,
        **more,
    )


def is_false(solution, optimum):
    """Whether the status or the bounds contradict the exact optimum."""
    if solution.status == "infeasible":
        return optimum != math.inf
    certificate = solution.certificate
    return certificate is not None and not certificate.dual <= optimum <= certificate.primal


def trial(seed):
    problem = random_problem(seed, any_family=seed % 2)
    optimum = exact_optimum(problem)
    try:
        solution = qpsvm.solve(problem)
    except ValueError as refusal:
        if "nu is too small" not in str(refusal):
            raise
        size = problem.terms.budget * problem.gram.magnitudes.max()
        return kind_of(problem), "no classifier", optimum < -1e-13 * size**2
    return kind_of(problem), solution.status.value, is_false(solution, optimum)


def main(count):
    with ProcessPoolExecutor() as pool:
        outcomes = list(pool.map(trial, range(count), chunksize=50))
    for (kind, status), number in sorted(Counter(each[:2] for each in outcomes).items()):
        print(f"{kind:<22}{status:<15}{number:>6}")
    false = [seed for seed, outcome in enumerate(outcomes) if outcome[2]]
    print(f"{len(false)} false verdicts in {count} problems", *false)
    return bool(false)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 10_000))
