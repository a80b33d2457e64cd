"""`solve(Problem(...))` against the peers: the suites rbf, kernels, linear and shapes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.metrics.pairwise import rbf_kernel

from benchmarks import sets, solvers
from benchmarks.suite import Cases, Row, Suite, Target, shape

# Each set's (C, gamma).
RBF_SETS = {
    "a9a": (1, 0.05),
    "w8a": (5, 0.05),
    "ijcnn1": (32, 2),
    "magic04": (10, 0.1),
    "susy-30k": (1, 1 / 18),
    "eeg-eye-state": (100, 5),
    "letter.scale": (16, 4),
    "mnist-10k": (10, 0.02),
    "usps": (10, 0.01),
    "rt-polarity.tfidf": (2, 1),
    "skin_nonskin": (10, 1),
}
STAND_INS = {
    "breast_cancer": (1, 0.03),
    "digits": (10, 0.001),
    "overlapping": (10, 0.1),
    "text": (2, 1),
}
SHAPES_GENERATED = {"one-hot": (1, 0.05), "wide-binary": (10, 0.002)}
SHAPES_PUBLIC = {
    "leukemia": (10, 1e-4),
    "magic04-duplicated": (10, 0.5),
    "sector.scale": (10, 1),
    "svmguide1": (1, 0.001),
    "ijcnn1.t": (10, 2),
    "magic04-5k": (1000, 0.1),
}
TOO_SLOW_FOR_SVC = {"one-hot", "sector.scale"}

# The gamma of the polynomial and of the Laplacian kernel.
KERNEL_SETS = {"usps": (0.004, 0.005), "letter.scale": (0.5, 0.5), "magic04": (0.1, 0.1)}
KERNEL_STAND_INS = {"digits": (0.0005, 0.003), "overlapping": (0.1, 0.1)}

# Each set's C, and the exact peers that finish it in reasonable time.
EXACT = ("SVC", "oneDAL", "PIQP")
LINEAR_SETS = {
    "svmguide1": (1, EXACT),
    "a9a": (1, ("oneDAL", "PIQP")),
    "w8a": (1, ("oneDAL", "PIQP")),
    "ijcnn1": (1, ("oneDAL", "PIQP")),
    "magic04": (1, EXACT),
    "susy-30k": (1, ("oneDAL", "PIQP")),
    "skin_nonskin": (1, ("PIQP",)),
    "mnist-10k": (0.1, ("SVC", "oneDAL")),
    "rt-polarity.tfidf": (1, ("SVC", "oneDAL")),
}
LINEAR_STAND_INS = {
    "breast_cancer": (1, EXACT),
    "overlapping": (1, EXACT),
    "text": (1, ("SVC", "oneDAL")),
}


def race(X: Any, y: Any, peers: tuple[str, ...], **settings: Any) -> Row:
    """Everyone's entry. Where LIBLINEAR solves another problem, it has a speed-up of its own."""
    ours, solution = solvers.ours(X, y, **settings)
    entries = {peer: solvers.theirs(peer, solution) for peer in solvers.installed(*peers)}
    apart = "LIBLINEAR" if solution.problem.terms.free_intercept else None
    exact = [entry for peer, entry in entries.items() if peer != apart]
    cost = {"C": settings["C"]} if "C" in settings else {}
    row = {"size": shape(X), **cost, "support vectors": len(solution.support)}
    row |= {"qpsvm": ours, **entries, "speed-up": ours.against(exact)}
    if apart in entries:
        row["speed-up, LIBLINEAR"] = ours.against([entries["LIBLINEAR"]])
    return row


def rbf(name: str, C: float, gamma: float) -> Iterator[Row]:
    peers = ("oneDAL",) if name in TOO_SLOW_FOR_SVC else ("SVC", "oneDAL")
    row = race(*sets.load(name), peers, C=C, kernel="rbf", gamma=gamma)
    yield {"set": name, "gamma": gamma} | row


def kernels(name: str, poly_gamma: float, laplacian_gamma: float) -> Iterator[Row]:
    (X, y), (C, rbf_gamma) = sets.load(name), (RBF_SETS | STAND_INS)[name]
    row = race(X, y, ("SVC", "oneDAL"), C=1, kernel="poly", gamma=poly_gamma, coef0=1)
    yield {"set": name, "kernel": "cubic", "gamma": poly_gamma} | row
    row = race(X, y, ("SVC",), C=C, kernel="laplacian", gamma=laplacian_gamma)
    yield {"set": name, "kernel": "Laplacian", "gamma": laplacian_gamma} | row
    K = rbf_kernel(X, gamma=rbf_gamma)
    row = race(K, y, ("SVC",), C=C, kernel="precomputed", assume_psd=True)
    yield {"set": name, "kernel": "precomputed RBF", "gamma": rbf_gamma} | row


def linear(name: str, C: float, peers: tuple[str, ...]) -> Iterator[Row]:
    yield {"set": name} | race(*sets.load(name), (*peers, "LIBLINEAR"), C=C, kernel="linear")


def cases(measure: Any, public: dict[str, Any], stand_ins: dict[str, Any]) -> Cases:
    chosen = public if sets.folder() else stand_ins
    return {name: partial(measure, name, *settings) for name, settings in chosen.items()}


RBF_TARGETS = [
    Target("Speed-up, geometric mean", "speed-up", least=6, mean=True),
    Target("Speed-up on every set", "speed-up", least=2),
]
FAMILY_TARGETS = [replace(RBF_TARGETS[0], least=5), RBF_TARGETS[1]]
RBF = Suite(partial(cases, rbf, RBF_SETS, STAND_INS), RBF_TARGETS)
SHAPES = Suite(partial(cases, rbf, SHAPES_GENERATED | SHAPES_PUBLIC, SHAPES_GENERATED), RBF_TARGETS)
KERNELS = Suite(
    partial(cases, kernels, KERNEL_SETS, KERNEL_STAND_INS),
    [
        Target(f"Speed-up on every set, {kernel}", "speed-up", least=2, where={"kernel": kernel})
        for kernel in ("cubic", "Laplacian", "precomputed RBF")
    ],
)
LINEAR = Suite(
    partial(cases, linear, LINEAR_SETS, LINEAR_STAND_INS),
    [
        Target("Speed-up over the exact peers, geometric mean", "speed-up", least=10, mean=True),
        Target("Speed-up over LIBLINEAR, geometric mean", "speed-up, LIBLINEAR", 2, mean=True),
    ],
)
