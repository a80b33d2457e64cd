"""Solutions over a range of C."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from qpsvm.common import inputs
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem, expect_problem
from qpsvm.runs.solving import solve

if TYPE_CHECKING:
    import pandas as pd

BOUNDS = ("primal", "dual", "relative_gap", "margin_width")


def solve_path(problem: Problem, Cs: Iterable[float], **options: Any) -> "pd.DataFrame":
    """Solve and verify the problem at each C, from the smallest up, each starting from the last.

    `options` go to `solve`. The table has a row for each C, in the order given, and the `Solution`
    itself in its column `solution`.
    """
    import pandas as pd

    expect_problem(problem)
    if "C" not in FAMILIES[problem.family].parameters:
        raise ValueError(
            f"The {problem.family} family has no C, so it has no path over C. "
            "Pose a Problem for each nu, and pass solve the last solution as warm_start."
        )
    Cs = checked_Cs(Cs)
    rows, start = {}, options.pop("warm_start", None)
    for C in sorted(set(Cs)):
        solution = solve(problem.with_C(C), warm_start=start, **options)
        start = solution if problem.convex else start  # another start could give another model
        rows[C] = {
            "C": C,
            "status": solution.status,
            **{name: getattr(solution.certificate, name, float("nan")) for name in BOUNDS},
            "n_support": len(solution.support),
            "iterations": solution.iterations,
            "seconds": solution.seconds,
            "solution": solution,
        }
    return pd.DataFrame([rows[C] for C in Cs])


def checked_Cs(Cs: Iterable[float]) -> list[float]:
    return [inputs.positive(C, "Each of Cs", infinite=True) for C in listed(Cs, "Cs")]


def listed(values: Any, name: str) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable) or not (values := list(values)):
        raise ValueError(f"{name} must be a list of values, such as [0.1, 1, 10], not {values!r}.")
    return values
