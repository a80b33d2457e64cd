"""A line that shows how long work is going, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Update = Callable[..., None]  # of how many are done, how many there are, and perhaps a new title


@contextmanager
def progress(title: str) -> Iterator[Update]:
    """Show the count, the time and the current gap, and clear them at the end."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from qpsvm.problems.answers import watch_gap

    line = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TextColumn("{task.fields[count]}"),
        TimeElapsedColumn(),
        TextColumn("{task.fields[gap]}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,  # drawing takes time from the solver that is being timed
    )
    task = line.add_task(title, total=None, count="", gap="")

    def update(done: int, total: int, title: str | None = None) -> None:
        count = f"{done:,}/{total:,}"
        line.update(task, completed=done, total=total, description=title, count=count, gap="")

    with line, watch_gap(lambda gap: line.update(task, gap=f"gap {gap:.1e}")):
        yield update
