"""What is amiss with an audited model that is not optimal, in words."""

from collections.abc import Iterator

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.common.messages import Message, Rows
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem
from qpsvm.verifier.certificate import Certificate
from qpsvm.verifier.indefinite import NO_BOUNDS


def signs_of_another_problem(problem: Problem, alpha: Floats, found: Certificate) -> Iterator[str]:
    """What the multipliers show of a C, a nu or weights other than the problem's."""
    terms, sizes, reads = problem.terms, np.abs(alpha), FAMILIES[problem.family].parameters
    names = [name for name in reads if isinstance(getattr(problem.parameters, name), float)]
    advice = (
        f"so it solved another problem. Give the {', the '.join(names)} and the weights that it "
        "was trained with."
    )
    if terms.squared:  # its multipliers have no bound
        return
    beyond = sizes > problem.upper * (1 + 1e-6)  # svm-train may round C to float32
    reach = (sizes[problem.rows] / problem.weights[problem.rows]).max()
    lossy = terms.on_rows(terms.excesses(found.scores, found.epsilon) > 0.1 * terms.spread) > 0
    capped = lossy & (sizes > 0) & np.isclose(sizes, reach * problem.weights, atol=0)
    spent = sizes.sum() / (terms.total or terms.budget or np.inf)
    if beyond.any():
        at = f" at C={problem.C:g}" if "C" in reads else ""
        yield (
            f"{beyond.sum():,} of the model's multipliers exceed their bound{at} "
            f"(the largest is {sizes[beyond].max():.6g}), {advice}"
        )
    elif "C" in reads and reach < 0.999 * problem.upper.max() / problem.weights.max():
        if capped.sum() > 1:
            yield f"The model's multipliers stop at C={reach:.6g}, not {problem.C:g}, {advice}"
    elif spent > 1.001 or (terms.total and spent < 0.999):  # a budget need not all be spent
        nu = problem.parameters.nu
        yield (f"The model's multipliers add up as at nu={nu * spent:.6g}, not {nu:g}, " + advice)


def shortfall(certificate: Certificate, rows: Indices) -> str:
    if certificate.convexity == "refuted":
        return "The kernel is not positive semidefinite, so nothing bounds the optimum."
    if certificate.kkt:
        return NO_BOUNDS[certificate.convexity]
    if np.isinf(certificate.primal) and certificate.terms.hard:
        wrong = rows[certificate.margins <= 0]
        return Message(
            "The model does not separate the classes: see rows ", Rows(wrong[:5].tolist()), "."
        )
    shares = certificate.worst_rows(5)["gap_share"]
    shares = shares[shares > 0]
    worst = Rows(rows[shares.index].tolist())
    blame = Message(" Rows ", worst, f" account for {min(shares.sum(), 1):.0%} of that.")
    found = (
        f"The model's objective is {certificate.primal:.8g} and the optimum is at least "
        f"{certificate.dual:.8g}, {certificate.standing}."
    )
    if not certificate.has_bounds:
        found = NO_BOUNDS[certificate.convexity] + f" The model has {certificate.standing}."
    return found + (blame if len(shares) else "")
