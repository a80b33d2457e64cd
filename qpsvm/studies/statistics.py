"""From a study's rows to figures that rank solvers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from qpsvm.problems.status import Status
from qpsvm.reports.style import SOLVER, require_columns
from qpsvm.studies.spec import LOSS, USUAL

PROBLEM = ["data", "kernel", "gamma", "C"]
SHIFT = 0.01  # seconds, which keeps the very shortest runs from deciding a mean
VERIFIED = [status.value for status in Status if status.verified]


def problem_columns(results: pd.DataFrame) -> list[str]:
    """The columns that tell problems apart. A study of plain C-SVC has none on the loss."""
    return [*PROBLEM, *(name for name in ("family", *LOSS) if name in results)]


def reliability(results: pd.DataFrame) -> pd.DataFrame:
    """For each solver: its runs by outcome, and how many of its claims of "solved" were false."""
    verified, claimed = results["status"].isin(VERIFIED), results["claimed"]
    counts = results[SOLVER].assign(
        runs=1,
        verified=verified,
        skipped=results["status"] == Status.skipped,
        claims=claimed,
        false_claims=claimed & ~verified,
    )
    table = counts.groupby(SOLVER, sort=False).sum()
    return table.assign(share=table["verified"] / table["runs"])


def times_to_verified(results: pd.DataFrame) -> pd.DataFrame:
    """Seconds by problem and solver: the median of the repeats, and infinite if not verified."""
    require_columns(results, [*PROBLEM, *SOLVER, "status", "seconds"], "qpsvm.run_study")
    seconds = results["seconds"].where(results["status"].isin(VERIFIED), np.inf)
    keys = [results[name].astype(str).fillna("") for name in problem_columns(results) + SOLVER]
    medians = seconds.groupby(keys).agg(lambda repeats: np.median(repeats.to_numpy()))
    return medians.unstack(SOLVER).dropna(axis="columns", how="all").fillna(np.inf)


def shifted_geometric_means(times: pd.DataFrame, time_limit: float) -> pd.Series:
    """exp(mean(log(t + SHIFT))) - SHIFT for each solver.

    A problem that was not verified costs the time limit, or the longest verified time on it if
    that is more, so that failing never pays.
    """
    verified = times.where(np.isfinite(times))
    penalty = verified.max(axis="columns").fillna(0).clip(lower=time_limit)
    charged = verified.mask(verified.isna(), penalty, axis="index")
    return np.exp(np.log(charged + SHIFT).mean()) - SHIFT


def performance_ratios(times: pd.DataFrame) -> pd.DataFrame:
    """Each time over the best time on its problem (Dolan and Moré, 2002)."""
    return times.div(times.min(axis="columns"), axis="index").fillna(np.inf)


def groups(results: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Named groups of rows, within which every solver met every problem."""
    yield from results.groupby(results.apply(_group, axis="columns"), sort=False)


def _group(row: pd.Series) -> str:
    squared, intercept = (row.get(name, USUAL[name]) for name in ("squared", "intercept"))
    parts = [
        f"{row['kernel']} kernel",
        row.get("family"),
        "hard margin" if np.isinf(row["C"]) else "",
        "squared loss" if squared else "",
        {"penalised": "penalised intercept", "none": "no intercept"}.get(intercept),
    ]
    return ", ".join(filter(None, parts))
