"""`qpsvm study`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qpsvm.cli import output
from qpsvm.cli.output import Format, conclude, say, show
from qpsvm.cli.progress import progress


def study(
    file: Annotated[Path, Argument(metavar="STUDY.toml", help="The grid of problems and solvers.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the results. By default STUDY-results.")
    ] = None,
    jobs: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Runs at once. By default, all that fit."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
    ] = None,
    format: Format = "table",
) -> int:
    """Run many problems with many solvers.

    It writes results.csv, report.html, a table of times as Markdown and LaTeX, and figures as PDF.
    Each run is saved as it finishes, so the same command later does only what is left.

    \b
    Example:
      qpsvm study study.toml --out results --jobs 4

    \b
    where study.toml holds:
      data = ["heart_scale", "clinic.csv"]
      kernels = ["linear", "rbf"]
      C = [0.1, 1, 10]
      backends = ["cvxopt", "osqp", "smo"]
    """
    from qpsvm.problems.status import VERIFIED
    from qpsvm.reports.tables import format_table
    from qpsvm.studies import statistics
    from qpsvm.studies.study import run_study

    out = out or Path(f"{file.stem}-results")

    def advance(done: int, total: int, row: object) -> None:
        if row is None:
            say(f"{total:,} runs" + (f", of which {done:,} were done before." if done else "."))
        update(done, total)

    try:
        with progress("running") as update:
            results = run_study(file, out, jobs, scheduler, progress=advance)
    except KeyboardInterrupt:
        say("Interrupted. The finished runs are saved, and the same command does the rest.")
        return output.INTERRUPTED
    show(format_table(statistics.reliability(results).drop(columns="share").reset_index(), format))
    verified = results["status"].isin(VERIFIED)
    solved = verified.groupby(statistics.problem_numbers(results)).any()
    conclude(f"{solved.sum():,} of {len(solved):,} problems have a verified run.", format)
    say(f"Wrote {out / 'results.csv'} and {out / 'report.html'}, with tables and figures beside.")
    return output.VERIFIED if solved.all() else output.UNVERIFIED
