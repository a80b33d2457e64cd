"""`run_study`: a grid of problems and solvers, from its description to its report."""

import os
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import loky
import pandas as pd

from qpsvm.common.atomic import atomic_write
from qpsvm.reports.tables import format_table
from qpsvm.runs.compare import COLUMNS
from qpsvm.studies import store
from qpsvm.studies.plan import plan
from qpsvm.studies.run import LOST, Run
from qpsvm.studies.sources import Loaded, load_all
from qpsvm.studies.spec import LOSS, USUAL, Source, Study, read_study, whole_number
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
    """Run what is left of a study, and write `results.csv` and `report.html` in `out`.

    Parameters
    ----------
    study : the path of a TOML file, or a dict with the same keys
    out : the folder in which each run is saved as it finishes, and found again later
    jobs : int, optional
        The runs to have under way at once, each on one core. By default, and at most, one a core.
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
    cores = loky.cpu_count()
    jobs = cores if jobs is None else min(cores, whole_number(jobs, "jobs"))
    try:
        settings, folder = read_study(study)
        data = load_all(settings, folder)
        runs = plan(settings, {name: loaded.points for name, loaded in data.items()})
    except ValueError as error:
        if isinstance(study, Mapping):
            raise
        raise ValueError(f"{os.fspath(study)}: {error}") from error
    out = Path(out)
    _make_folder(out, data)

    rows = _complete(runs, out, jobs, scheduler, progress or (lambda *_: None))
    results = pd.DataFrame(rows, columns=[*runs[0].problem, *COLUMNS, "machine"])
    results = results.drop(columns=_idle_columns(settings))
    with atomic_write(out / "results.csv") as file:
        print(format_table(results, "csv"), file=file)

    from qpsvm.studies.report import write_study_report  # the runs need not wait for Matplotlib

    summaries = {name: loaded.summary for name, loaded in data.items()}
    write_study_report(out / "report.html", results, settings, summaries)
    return results


def _idle_columns(study: Study) -> list[str]:
    """The columns on the loss that would say nothing: all of them, in a study of plain C-SVC."""
    plain = all(loss == USUAL for loss in study.losses())
    return ["family", *LOSS] if plain else [name for name in LOSS if name in study.unread]


def _make_folder(out: Path, data: Mapping[str, Loaded]) -> None:
    for name, loaded in data.items():
        if loaded.path and loaded.path.resolve() == (out / "results.csv").resolve():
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
    rows = {run: row | run.problem for run, row in saved.items() if row}
    progress(len(rows), len(runs), None)
    if left := [run for run in runs if run not in rows]:
        finished = run_locally(left, jobs) if scheduler is None else run_on_cluster(left, scheduler)
        with closing(finished):
            for run, measured in finished:
                rows[run] = store.as_saved(run.problem | measured)
                if measured["solver_status"] != LOST:
                    store.save(out, run.task.identity, rows[run])
                progress(len(rows), len(runs), rows[run])
    return [rows[run] for run in runs]
