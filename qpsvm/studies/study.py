"""`run_study`: a grid of problems and solvers, from its description to its report."""

import os
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import loky
import pandas as pd

from qpsvm.common import inputs
from qpsvm.common.atomic import atomic_write
from qpsvm.reports.tables import format_table
from qpsvm.runs.compare import COLUMNS
from qpsvm.runs.trace import COLUMNS as TRACE_COLUMNS
from qpsvm.studies import store
from qpsvm.studies.grid import LOSS, USUAL
from qpsvm.studies.measuring import LOST
from qpsvm.studies.plan import plan
from qpsvm.studies.run import Run
from qpsvm.studies.sources import Loaded, load_all
from qpsvm.studies.spec import Source, read_study
from qpsvm.studies.statistics import problem_columns, problem_numbers
from qpsvm.studies.store import Row
from qpsvm.studies.workers import run_locally, run_on_cluster

Progress = Callable[[int, int, Row | None], Any]


def run_study(
    study: Source,
    out: str | os.PathLike[str],
    jobs: int | None = None,
    scheduler: str | None = None,
    *,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Run what is left of a study, and write its results, report, table and figures in `out`.

    Parameters
    ----------
    study : the path of a TOML file, or a dict with the same keys
    out : the folder in which each run is saved as it finishes, and found again later
    jobs : int, optional
        The runs to have under way at once. By default, and at most, as many as the cores hold.
    scheduler : str, optional
        The address of a Dask scheduler, to run on its workers in place of this machine.
    progress : function, optional
        Called as `progress(done, total, row)` after each run, and once at first with no row.

    Returns
    -------
    One row per run: the problem, then the columns of `compare`, then the machine.
    """
    if jobs is not None and scheduler is not None:
        raise ValueError("Give jobs or a scheduler, not both: a cluster's workers set its size.")
    if jobs is not None:
        inputs.whole_number(jobs, "jobs")
    try:
        settings, folder = read_study(study)
        if scheduler is None:
            jobs = _runs_at_once(jobs, max(settings.threads))
        data = load_all(settings, folder)
        runs = plan(settings, data)
    except ValueError as error:
        if isinstance(study, Mapping):
            raise
        raise ValueError(f"{os.fspath(study)}: {error}") from error
    out = Path(out)
    _make_folder(out, data)

    rows = _complete(runs, out, jobs or 1, scheduler, progress or (lambda *_: None))
    results = pd.DataFrame(rows, columns=[*runs[0].heading, *COLUMNS, "machine"])
    results = results.drop(columns=_idle_columns(results))
    _write_csv(out / "results.csv", results)
    traces = _traces(results, rows) if settings.traces else None
    if traces is not None:
        _write_csv(out / "traces.csv", traces)

    from qpsvm.studies.report import write_study_report  # the runs need not wait for Matplotlib

    write_study_report(out, results, traces, settings, data)
    return results


def _runs_at_once(jobs: int | None, threads: int) -> int:
    """No more than leaves each thread a core of its own."""
    cores = loky.cpu_count()
    if threads > cores:
        raise ValueError(f"threads is {threads}, but this machine offers {cores} cores.")
    return min(jobs or cores, cores // threads)


def _idle_columns(results: pd.DataFrame) -> list[str]:
    """The leading columns that would say nothing: all on the loss, in a study of plain C-SVC."""
    usual = [name for name, value in USUAL.items() if (results[name] == value).all()]
    if len(usual) == len(USUAL):
        idle = ["family", *LOSS]
    else:
        idle = [name for name in LOSS if results[name].isna().all()]
        idle += [name for name in usual if name == "intercept_scaling"]
    idle += [name for name in ("tol", "memory_limit") if results[name].nunique() == 1]
    return idle + ["variant"] * bool((results["variant"] == results["backend"]).all())


def _traces(results: pd.DataFrame, rows: list[Row]) -> pd.DataFrame:
    """A row for each point, under its problem's number from 1 and the columns that name its run."""
    names = results[problem_columns(results)].join(results.filter(["variant"]))
    names.insert(0, "problem", problem_numbers(results) + 1)
    points = [
        name | {"tol": row["tol"]} | point
        for name, row in zip(names.to_dict("records"), rows, strict=True)
        for point in row.get("trace", ())
    ]
    return pd.DataFrame(points, columns=list(dict.fromkeys([*names, "tol", *TRACE_COLUMNS])))


def _write_csv(path: Path, table: pd.DataFrame) -> None:
    with atomic_write(path) as file:
        print(format_table(table, "csv"), file=file)


def _make_folder(out: Path, data: Mapping[str, Loaded]) -> None:
    written = [(out / name).resolve() for name in ("results.csv", "traces.csv")]
    for name, loaded in data.items():
        if loaded.path and loaded.path.resolve() in written:
            raise ValueError(f"The results would replace the data {name}. Choose another folder.")
    try:
        (out / "runs").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ValueError(f"The folder {out} cannot be made: {error.strerror}.") from error


def _complete(
    runs: list[Run], out: Path, jobs: int, scheduler: str | None, progress: Progress
) -> list[Row]:
    """Each run's row, from the folder if it is there, and else from a worker."""
    saved = {run: store.recall(out, run.task.identity) for run in runs}
    rows = {run: row | run.heading for run, row in saved.items() if row}
    progress(len(rows), len(runs), None)
    # A worker starts anew whenever the number of threads changes.
    if left := sorted((run for run in runs if run not in rows), key=lambda run: run.task.threads):
        finished = run_locally(left, jobs) if scheduler is None else run_on_cluster(left, scheduler)
        with closing(finished):
            for run, measured in finished:
                rows[run] = store.as_saved(run.heading | measured)
                if measured["solver_status"] != LOST:
                    store.save(out, run.task.identity, rows[run])
                progress(len(rows), len(runs), rows[run])
    return [rows[run] for run in runs]
