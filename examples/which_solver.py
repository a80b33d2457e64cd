"""Run which-solver.toml, and put what it measures on its page of the manual."""

import sys
from functools import partial
from pathlib import Path

import pandas as pd

import qpsvm
from benchmarks.page import save_blocks
from qpsvm.cli.progress import progress
from qpsvm.reports.tables import format_table
from qpsvm.studies import statistics
from qpsvm.studies.figures import legend_height, save_figure
from qpsvm.studies.report import environment
from qpsvm.studies.table import MARK, times_table

ROOT = Path(__file__).parents[1]
HEADINGS = {
    "backend": "solver",
    "runs": "runs",
    "skipped": "skipped",
    "verified": "verified in time",
    "claims": 'said "solved"',
    "false_claims": '"solved" was false',
}


def fill_in(page: Path, results: pd.DataFrame) -> None:
    """Rewrite the page's tables, and its pictures in the folder images beside it."""
    (page.parent / "images").mkdir(exist_ok=True)
    tables, profiles = [], []
    for tol, rows in results.groupby("tol", sort=False):
        tables.append(f"### To a gap of {tol:g}\n\n{times_table(rows, 'markdown')}")
        picture = f"images/which-solver-{tol:g}.png"
        save_figure(page.parent / picture, partial(qpsvm.plot_profile, rows), legend_height(rows))
        profiles.append(f"To a gap of {tol:g}:\n\n![Performance profile at {tol:g}]({picture})")
    machine, *versions = environment(results).items()
    blocks = {
        "times": "\n\n".join(tables),
        "profiles": "\n\n".join(profiles),
        "claims": _claims(results),
        "machine": f"Measured on {machine[1]}, with {', '.join(map(' '.join, versions))}.",
    }
    save_blocks(page, blocks)


def _claims(results: pd.DataFrame) -> str:
    table = statistics.reliability(results, ["backend"]).reset_index()
    table["backend"] += [MARK * helped for helped in table["structure"]]
    return format_table(table[list(HEADINGS)].rename(columns=HEADINGS), "markdown")


def main(study: Path, out: Path, page: Path) -> None:
    with progress("running") as update:
        results = qpsvm.run_study(study, out, progress=lambda done, total, _: update(done, total))
    rows = statistics.by_variant(results)
    ran = (rows["status"] != "skipped").groupby(rows["backend"], sort=False).any()
    if not ran.all():
        why = rows[rows["backend"].isin(ran.index[~ran])].groupby("backend")["message"].first()
        raise ValueError(f"{page} is left alone, as some solvers never ran.\n{why.to_string()}")
    fill_in(page, results)
    print(f"Wrote {page}. The runs, the LaTeX table and the PDF figures are in {out}.")


if __name__ == "__main__":
    try:
        main(
            ROOT / "examples/which-solver.toml",
            ROOT / "build/which-solver",
            ROOT / "docs/which-solver.md",
        )
    except ValueError as error:
        sys.exit(str(error))
