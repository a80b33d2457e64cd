"""What a study writes for people: an HTML page, the table of times, and figures."""

from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from qpsvm.common.atomic import atomic_write
from qpsvm.problems.status import VERIFIED, Status
from qpsvm.reports.environment import versions
from qpsvm.reports.pages import picture, write_page
from qpsvm.studies import labels, statistics
from qpsvm.studies.content import Examples
from qpsvm.studies.figures import legend_height, plot_profile, write_figures
from qpsvm.studies.grid import GRID_KEYS, unread
from qpsvm.studies.sources import Loaded, short_names
from qpsvm.studies.spec import Study, Variant
from qpsvm.studies.table import MARK, times_table

MOST_LISTED = 100
TABLES = {"results-table.md": "markdown", "results-table.tex": "latex"}


def write_study_report(
    out: Path,
    results: pd.DataFrame,
    traces: pd.DataFrame | None,
    study: Study,
    data: Mapping[str, Loaded],
) -> None:
    _write_page(out / "report.html", results, study, data)
    brief = results.assign(data=results["data"].map(short_names(data)))
    for name, format in TABLES.items():
        with atomic_write(out / name) as file:
            print(times_table(brief, format), file=file)
    write_figures(out / "figures", brief, traces)


def _write_page(
    path: Path, results: pd.DataFrame, study: Study, data: Mapping[str, Loaded]
) -> None:
    rows = statistics.by_variant(results)
    unverified = rows[~rows["status"].isin(VERIFIED)]
    tried = unverified[unverified["status"] != Status.skipped]
    listed = pd.concat([tried, unverified.drop(tried.index)]).head(MOST_LISTED)
    overall = statistics.reliability(rows).sort_values("share", ascending=False, kind="stable")
    skipped = len(unverified) - len(tried)
    write_page(
        path,
        "studies/report.html.jinja",
        runs=len(rows) - skipped,
        verified=len(rows) - len(unverified),
        problems=len(rows.drop_duplicates(statistics.posed_columns(rows))),
        unlisted=len(unverified) - len(listed),
        skipped=skipped,
        listed=listed.assign(structure=statistics.uses_structure(listed)).to_dict("records"),
        solvers=overall.reset_index().to_dict("records"),
        settings_listed=statistics.problem_columns(rows)[len(statistics.PROBLEM) :],
        groups=[
            _group(name, group, study.time_limit)
            for name, group in labels.groups(rows)
            if (group["status"] != Status.skipped).any()
        ],
        mark=MARK,
        shift=statistics.SHIFT,
        study=study,
        data={name: loaded.summary for name, loaded in data.items()},
        settings=_settings(study, data),
        environment=environment(results),
    )


def environment(results: pd.DataFrame) -> dict[str, str]:
    machines = "; ".join(results["machine"].dropna().unique())
    return {"machine": machines} | versions(results["backend"].unique())


def _group(name: str, rows: pd.DataFrame, time_limit: float) -> dict[str, Any]:
    ranking = statistics.ranking(statistics.times_to_verified(rows), time_limit)
    best = statistics.best(rows)
    ranking["fastest"] = best[best.sum(axis="columns") == 1].sum()
    ranking["structure"] = statistics.reliability(rows)["structure"]
    return {
        "name": name,
        "solvers": ranking.reset_index().to_dict("records"),
        "profile": picture(partial(plot_profile, rows), legend_height(rows)),
    }


def _settings(study: Study, data: Mapping[str, Loaded]) -> dict[str, str]:
    """Each key's value, or its value for each data entry where they differ."""
    grids = {name: each.grid for name, each in data.items() if isinstance(each.content, Examples)}
    settings = {}
    for key in GRID_KEYS:
        if grids and key not in unread(grids.values()):
            texts = [_text(getattr(grid, key)) for grid in grids.values()]
            each = "; ".join(map("{}: {}".format, grids, texts))
            settings[key] = texts[0] if len(set(texts)) == 1 else each
    own = (field.name for field in fields(study) if field.name != "data")
    return settings | {key: _text(getattr(study, key)) for key in own}


def _text(value: Any) -> str:
    if isinstance(value, Variant):
        own = {key: part for key, part in vars(value).items() if part not in (None, {}, value.name)}
        return f"{value.name} {own}" if own else value.name
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return "the defaults" if value is None else str(value)
