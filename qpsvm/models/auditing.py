"""Certifying a model that may have been trained anywhere, against the data given."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices, dense
from qpsvm.common.messages import argument, joined
from qpsvm.models.certificates import PairCertificate, constancy
from qpsvm.models.findings import shortfall, signs_of_another_problem
from qpsvm.models.labelled import Labelled
from qpsvm.models.matching import support_rows
from qpsvm.models.model import Model
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.families.family import Parameters
from qpsvm.problems.problem import Problem
from qpsvm.runs.solving import solve
from qpsvm.verifier.bounds import verify
from qpsvm.verifier.marking import mark
from qpsvm.verifier.slips import one_multiplier, sign_of_b

STANDARD: dict[str, Any] = {"squared": False, "intercept": "free"}  # unless a model says otherwise


class PairAnswer(NamedTuple):
    """One part of a model, in the scaling of its problem on these `rows` of the data."""

    problem: Problem
    rows: Indices
    classes: tuple[Any, ...]
    alpha: Floats | None
    b: float
    w: Floats | None


def pair_answers(
    model: Model,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    C: float | None = None,
    class_weight: Any = None,
    **parameters: Any,
) -> Iterator[PairAnswer]:
    """C, `class_weight` and `parameters` such as nu overrule the model's own, unless None."""
    arguments = _arguments(model, {"C": C, **parameters})
    model, X = model.matched_with(X)
    data = Labelled.of(X, y, sample_weight, model.family)
    data = _labelled_like(model.classes, data.scaled(model.scaling, model.target_scaling))
    class_weights = data.class_weights(class_weight)
    if class_weight is None and model.class_weights is not None:
        class_weights = model.class_weights
    weighted = data.weighted(class_weights[data.codes]) if len(model.classes) else data
    alpha = np.zeros((len(model.alpha), len(data.codes)))
    alpha[:, support_rows(model, weighted)] = model.alpha
    only_w = model.support is None and model.w is not None and not len(model.owners)
    # Rounded vectors give a poorer w than the rows that they stand for.
    exact_w = model.w if only_w or model.support is not None else None
    for place, part in enumerate(model.parts):
        if model.against_rest:
            weighted = data.against_rest(place, class_weights)
        own = np.flatnonzero((part.negative is None) | np.isin(data.codes, np.array(part)))
        # A row that has no weight here still counts in the model, if it has a multiplier.
        rows = np.union1d(weighted.rows_of(part), own[alpha[part.lines(data.codes[own]), own] != 0])
        answer = PairAnswer(
            weighted.problem(rows, part, model.kernel, arguments),
            rows,
            part.classes(model.classes.tolist()),
            None if only_w else alpha[part.lines(data.codes[rows]), rows],
            model.intercepts[place],
            None if exact_w is None else dense(exact_w[[place]])[0],
        )
        yield _undivided(answer) if answer.problem.terms.exact_budget else answer


def _arguments(model: Model, given: dict[str, Any]) -> dict[str, Any]:
    """What poses the model's problem."""
    given = {name: value for name, value in given.items() if value is not None}
    reads = FAMILIES[model.family].parameters
    for name in given:
        inputs.choice(name, [entry.name for entry in fields(Parameters)], "parameter")
        if name.removesuffix("_scaling") not in reads:
            raise ValueError(f"This model's family is {model.family}, which has no {name}.")
    known: dict[str, Any] = STANDARD | dict(model.parameters) | given
    if missing := [name for name in reads if name not in known]:
        weights = ", and any class weights" * bool(len(model.classes))
        raise ValueError(
            f"This model does not store {' and '.join(missing)}, so give "
            + joined(" and ", map(argument, missing))
            + f", as in training{weights}."
        )
    assume_psd = bool(model.certificates and model.certificates.assumes_psd)
    kernel = {"assume_psd": assume_psd, "allow_indefinite": True}
    return vars(Parameters(**known)) | {"family": model.family} | kernel


def _labelled_like(classes: NDArray[Any], data: Labelled) -> Labelled:
    """The data with a model's classes as its labels, if they are the ones that it has."""
    known, labels = classes.tolist(), data.labels.tolist()
    found = [labels[code] for code in data.members]
    if set(found) != set(known):
        raise ValueError(
            f"The model does not belong to this data: its classes are {known[:12]}, "
            f"and those of the data are {found[:12]}."
        )
    codes = np.array([known.index(label) if label in known else 0 for label in labels] or [0])
    return replace(data, labels=classes, codes=codes[data.codes])


def _undivided(answer: PairAnswer) -> PairAnswer:
    """The answer times the margin rho that the model was divided by, and does not store."""
    problem, _, _, alpha, b, w = answer
    terms = problem.terms
    assert terms.budget is not None
    if alpha is not None:  # the multipliers must sum to the budget
        rho = terms.budget / (alpha.sum() or terms.budget)
    else:  # the objective is a parabola in rho
        assert w is not None
        loss = terms.sides.prices @ terms.excesses(problem.X @ w + b, -1).clip(0)
        square = w @ w + (b**2 / terms.looseness if terms.looseness else 0)
        rho = max(terms.budget - loss, 0) / (square or 1)
    return answer._replace(
        alpha=None if alpha is None else alpha * rho, b=b * rho, w=None if w is None else w * rho
    )


def audit_pair(
    problem: Problem,
    rows: Indices,
    classes: tuple[Any, ...],
    alpha: Floats | None,
    b: float,
    w: Floats | None,
    tol: float,
    remarks: tuple[str, ...] = (),
) -> PairCertificate:
    """Certify one part of a model, whose problem is on these rows of the data."""
    if alpha is None:
        solution = solve(problem, tol=inputs.positive(tol, "tol") / 100)
        best = None if np.isnan(solution.alpha).any() else solution.alpha
        certificate = verify(problem, best, b, w, tol)
        remarks += ("The model has no multipliers, so the lower bound is from a fresh solve.",)
    else:
        certificate = mark(problem, alpha, b, w, tol, (one_multiplier, sign_of_b))
        if not (certificate.verified or certificate.slips):
            remarks += tuple(signs_of_another_problem(problem, alpha, certificate))
    last = constancy(certificate) if certificate.optimal else (shortfall(certificate, rows),)
    return PairCertificate.of(certificate, rows, classes=classes, findings=remarks + last)
