"""A study as one HTML page, and its performance profiles."""

from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from qpsvm.problems.status import Status
from qpsvm.reports.environment import versions
from qpsvm.reports.pages import picture, write_page
from qpsvm.reports.style import Style, axes, legend_beside, line_style, log_axis, solver_labels
from qpsvm.studies import statistics
from qpsvm.studies.spec import LOSS, Study

MOST_LISTED = 100


def plot_profile(results: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The Dolan-Moré performance profile of each solver in a study's results.

    A curve's height is the share of problems verified within that factor of the fastest time.
    """
    ratios = statistics.performance_ratios(statistics.times_to_verified(results))
    ax = axes(ax)
    every = ratios.to_numpy()
    end = 1.5 * every.max(initial=1.0, where=np.isfinite(every))
    lines = []
    for solver, ratio in ratios.items():
        steps = np.unique([1.0, *ratio[np.isfinite(ratio)], end])
        shares = np.searchsorted(np.sort(ratio), steps, side="right") / len(ratio)
        style: Style = line_style(*solver) | {
            "markevery": max(1, len(steps) // 6),
            "clip_on": False,
        }
        lines += ax.step(steps, shares, where="post", lw=1.4, **style)
    log_axis(ax, "x")
    ax.set(xlim=(1, end), ylim=(-0.02, 1.02), ylabel="problems verified")
    ax.set_xlabel("within this factor of the fastest time")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend_beside(ax, lines, solver_labels(list(ratios.columns)))
    return ax


def write_study_report(
    path: Path, results: pd.DataFrame, study: Study, summaries: Mapping[str, str]
) -> None:
    unverified = results[~results["status"].isin(statistics.VERIFIED)]
    tried = unverified[unverified["status"] != Status.skipped]
    listed = pd.concat([tried, unverified.drop(tried.index)]).head(MOST_LISTED)
    overall = statistics.reliability(results).sort_values("share", ascending=False, kind="stable")
    machines = "; ".join(results["machine"].dropna().unique())
    write_page(
        path,
        "studies/report.html.jinja",
        runs=len(results),
        problems=len(results.drop_duplicates(statistics.problem_columns(results))),
        unverified=len(unverified),
        skipped=len(unverified) - len(tried),
        listed=listed.to_dict("records"),
        solvers=overall.reset_index().to_dict("records"),
        loss=[name for name in ("family", *LOSS) if name in results],
        groups=[_group(*each, study.time_limit) for each in statistics.groups(results)],
        shift=statistics.SHIFT,
        study=study,
        data=summaries,
        settings=_settings(study),
        environment={"machine": machines, "threads per run": 1}
        | versions(results["backend"].unique()),
    )


def _group(name: str, rows: pd.DataFrame, time_limit: float) -> dict[str, Any]:
    times = statistics.times_to_verified(rows)
    means = statistics.shifted_geometric_means(times, time_limit)
    ranking = pd.DataFrame(
        {
            "verified": np.isfinite(times).sum(),
            "fastest": (statistics.performance_ratios(times) == 1).sum(),
            "mean": means,
            "ratio": means / means.min(),
        }
    )
    return {
        "name": name,
        "problems": len(times),
        "solvers": ranking.sort_values("mean").reset_index().to_dict("records"),
        "profile": picture(partial(plot_profile, rows), max(4, 0.5 + 0.2 * len(ranking))),
    }


def _settings(study: Study) -> dict[str, str]:
    def text(value: Any) -> str:
        return ", ".join(map(str, value)) if isinstance(value, list) else str(value)

    values = {field.name: getattr(study, field.name) for field in fields(study)}
    return {
        name: "the defaults" if value is None else text(value)
        for name, value in values.items()
        if name not in ("data", *study.unread)
    }
