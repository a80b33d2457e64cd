"""Certifying a model that may have been trained anywhere, against the data given."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qpsvm.common.arrays import Floats, Indices, dense
from qpsvm.models.certificates import PairCertificate
from qpsvm.models.labelled import Labelled
from qpsvm.models.matching import support_rows
from qpsvm.models.model import Model
from qpsvm.models.pairs import pairs_of
from qpsvm.problems.problem import Problem
from qpsvm.runs.solving import solve
from qpsvm.verifier.bounds import verify
from qpsvm.verifier.certificate import Certificate


class PairAnswer(NamedTuple):
    """One two-class part of a model, and its problem on these `rows` of the data."""

    problem: Problem
    rows: Indices
    classes: tuple[Any, Any]
    alpha: Floats | None
    b: float
    w: Floats | None


def audit_model(
    model: Model,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    C: float | None = None,
    class_weight: Any = None,
    tol: float = 1e-6,
) -> list[PairCertificate]:
    """A certificate for each pair of classes. C and `class_weight` overrule the model's own."""
    answers = pair_answers(model, X, y, sample_weight, C, class_weight)
    return [audit_pair(*answer, tol) for answer in answers]


def pair_answers(
    model: Model, X: Any, y: Any, sample_weight: Any, C: float | None, class_weight: Any
) -> Iterator[PairAnswer]:
    C = model.C if C is None else C
    if C is None:
        raise ValueError("This model does not store C, so give the C that it was trained with.")
    model, X = model.matched_with(X)
    X = model.scaling.apply(X) if model.scaling else X
    data = labelled_like(model.classes, Labelled.of(X, y, sample_weight))
    if class_weight is not None:
        data = data.weighted(data.class_weights(class_weight)[data.codes])
    elif model.class_weights is not None:
        data = data.weighted(model.class_weights[data.codes])
    alpha = np.zeros((len(model.classes), len(data.codes)))
    alpha[:, support_rows(model, data)] = model.alpha
    assume_psd = any(each.convexity in ("assumed", "refuted") for each in model.certificates)
    labels = model.classes.tolist()
    for place, (i, j) in enumerate(pairs_of(len(labels))):
        # A row that has no weight here still counts in the model, if it has a multiplier.
        rows = np.union1d(data.rows_of(i, j), np.flatnonzero(alpha[i] * (data.codes == j)))
        rows = np.union1d(rows, np.flatnonzero(alpha[j] * (data.codes == i)))
        problem = data.problem(rows, j, model.kernel, C, assume_psd)
        multipliers = alpha[i + j - data.codes[rows], rows] if len(model.owners) else None
        # Rounded vectors give a poorer w than the rows that they stand for.
        exact = model.w is not None and (model.support is not None or multipliers is None)
        w = dense(model.w[[place]])[0] if exact and model.w is not None else None
        b, classes = model.intercepts[place], (labels[i], labels[j])
        yield PairAnswer(problem, rows, classes, multipliers, b, w)


def labelled_like(classes: NDArray[Any], data: Labelled) -> Labelled:
    """The data with a model's classes as its labels, if they are the ones that it has."""
    known, labels = classes.tolist(), data.labels.tolist()
    found = [labels[code] for code in data.members]
    if set(found) != set(known):
        raise ValueError(
            f"The model does not belong to this data: its classes are {known[:12]}, "
            f"and those of the data are {found[:12]}."
        )
    codes = np.array([known.index(label) if label in known else 0 for label in labels])
    return replace(data, labels=classes, codes=codes[data.codes])


def audit_pair(
    problem: Problem,
    rows: Indices,
    classes: tuple[Any, Any],
    alpha: Floats | None,
    b: float,
    w: Floats | None,
    tol: float,
    remarks: tuple[str, ...] = (),
) -> PairCertificate:
    """Certify one two-class model, whose problem is on these rows of the data."""
    if alpha is None:
        solution = solve(problem, tol=tol / 100)
        best = None if np.isnan(solution.alpha).any() else solution.alpha
        certificate = verify(problem, best, b, w, tol)
        remarks += ("The model has no multipliers, so the lower bound is from a fresh solve.",)
    else:
        certificate = verify(problem, alpha, b, w, tol)
        remarks += tuple(_signs_of_another_C(problem, alpha, certificate))
    findings = (*remarks, *_shortfall(certificate, rows))
    return PairCertificate.of(certificate, rows, classes=classes, findings=findings)


def _signs_of_another_C(problem: Problem, alpha: Floats, certificate: Certificate) -> Iterator[str]:
    if certificate.optimal:
        return
    advice = "so it solved another problem. Give the C and the weights that it was trained with."
    beyond = alpha > problem.upper * (1 + 1e-6)  # svm-train may round C to float32
    reach = (alpha[problem.rows] / problem.weights[problem.rows]).max()
    capped = (certificate.margins < 0.9) & (alpha > 0) & (alpha < 0.999 * problem.upper)
    if beyond.any():
        yield (
            f"{beyond.sum():,} of the model's multipliers exceed their bound at C={problem.C:g} "
            f"(the largest is {alpha[beyond].max():.6g}), {advice}"
        )
    elif reach < 0.999 * problem.C and np.isclose(alpha, reach * problem.weights)[capped].sum() > 1:
        yield f"The model's multipliers stop at C={reach:.6g}, not {problem.C:g}, {advice}"


def _shortfall(certificate: Certificate, rows: Indices) -> Iterator[str]:
    if certificate.optimal:
        return
    if certificate.convexity == "refuted":
        yield "The kernel is not positive semidefinite, so nothing bounds the optimum."
        return
    if np.isinf(certificate.primal):
        wrong = rows[certificate.margins <= 0]
        yield f"The model does not separate the classes: see rows {wrong[:5].tolist()}."
        return
    shares = certificate.worst_rows(5)["gap_share"]
    shares = shares[shares > 0]
    blame = f" Rows {rows[shares.index].tolist()} account for {min(shares.sum(), 1):.0%} of that."
    yield (
        f"The model's objective is {certificate.primal:.8g} and the optimum is at least "
        f"{certificate.dual:.8g}, a relative gap of {certificate.relative_gap:.1e}."
        + (blame if len(shares) else "")
    )
