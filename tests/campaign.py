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


def random_problem(seed, largest=12):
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
    return qpsvm.Problem(
        sparse.csr_array(X) if rng.random() < 0.15 else X,
        y,
        C=math.inf if rng.random() < 0.15 else 10 ** rng.uniform(-10, 10),
        kernel=str(rng.choice(["linear", "linear", "rbf", "laplacian", "poly"])),
        gamma="scale" if rng.random() < 0.7 else 10 ** rng.uniform(-3, 3),
        degree=rng.integers(2, 4),
        coef0=rng.choice([0.0, 1.0]),
        sample_weight=weights,
    )


def is_false(solution, optimum):
    """Whether the status or the bounds contradict the exact optimum."""
    if solution.status == "infeasible":
        return optimum != math.inf
    certificate = solution.certificate
    return certificate is not None and not certificate.dual <= optimum <= certificate.primal


def trial(seed):
    problem = random_problem(seed)
    solution = qpsvm.solve(problem)
    return problem.kernel.name, solution.status.value, is_false(solution, exact_optimum(problem))


def main(count):
    with ProcessPoolExecutor() as pool:
        outcomes = list(pool.map(trial, range(count), chunksize=50))
    tally = Counter((kernel, status) for kernel, status, _ in outcomes)
    for (kernel, status), number in sorted(tally.items()):
        print(f"{kernel:<10}{status:<12}{number:>6}")
    false = [seed for seed, outcome in enumerate(outcomes) if outcome[2]]
    print(f"{len(false)} false verdicts in {count} problems", *false)
    return bool(false)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 10_000))
