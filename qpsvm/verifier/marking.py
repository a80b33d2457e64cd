"""`verify` for numbers that a person gives: keep them as given, and name the slips in them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qpsvm.problems.problem import Problem
from qpsvm.verifier.bounds import checked_numbers
from qpsvm.verifier.certificate import Certificate, Given, Slip
from qpsvm.verifier.slips import SUSPECTS, Attempt, Suspect

MUCH_BETTER = 10  # the factor by which undoing slips must cut the shortfall
NEARLY_RIGHT = 0.02  # the shortfall that may be left, as by an answer that was rounded by hand

Explanation = tuple[tuple[Slip, ...], Attempt]  # some slips, and the numbers with them undone


def mark(
    problem: Problem,
    alpha: Any = None,
    b: float | None = None,
    w: Any = None,
    tol: float = 1e-6,
    suspects: Sequence[Suspect] = SUSPECTS,
) -> Certificate:
    attempt = Attempt(problem, *checked_numbers(problem, alpha, b, w, tol))
    with np.errstate(all="ignore"):  # wild numbers pass no test
        slips, undone = _simplest(attempt, suspects)
        found = replace(attempt.found, problem=problem, given=_given(attempt, slips))
    if not slips:
        return found
    afresh = " with b and w worked out afresh," if undone.afresh else ""
    outcome = f"{undone.found.verdict},{afresh} at {undone.found.standing}"
    return replace(found, slips=slips, once_undone=outcome)


def _given(attempt: Attempt, slips: tuple[Slip, ...]) -> Given | None:
    if attempt.alpha is None:
        return None
    unnamed = attempt.odd_row[0] if attempt.odd_row and not slips else None
    odd_row = next((slip.row for slip in slips if slip.row is not None), unnamed)
    return Given(attempt.alpha + 0.0, attempt.scores, odd_row)


def _simplest(attempt: Attempt, suspects: Sequence[Suspect]) -> Explanation:
    """The fewest slips that account for most of the shortfall, or none."""
    limit = min(attempt.found.shortfall / MUCH_BETTER, NEARLY_RIGHT)
    good = [each for each in _explanations(attempt, suspects) if _left(each) <= limit]
    if not good:
        return (), attempt
    good = [each for each in good if not each[1].afresh] or good
    enough = max(MUCH_BETTER * min(map(_left, good)), attempt.tol)
    # Among equals, the order of the suspects decides.
    return min((each for each in good if _left(each) <= enough), key=lambda each: len(each[0]))


def _explanations(attempt: Attempt, suspects: Sequence[Suspect]) -> Iterator[Explanation]:
    """Each sequence of slips that the numbers show signs of, since one may hide another."""
    if attempt.found.verified or attempt.found.infeasible:
        return
    for place, suspect in enumerate(suspects, 1):
        for slip, undone in suspect(attempt):
            yield (slip,), undone
            for more, last in _explanations(undone, suspects[place:]):
                yield (slip, *more), last


def _left(explanation: Explanation) -> float:
    return explanation[1].found.shortfall
