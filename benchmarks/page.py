"""A suite's rows as Markdown, and their place on the page."""

import datetime
import os
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from threadpoolctl import threadpool_info

from benchmarks.suite import Row, Target
from qpsvm.common.atomic import atomic_write
from qpsvm.numerics.threads import thread_count
from qpsvm.reports import environment

PACKAGES = (*environment.ALWAYS, "scikit-learn", "scikit-learn-intelex", "piqp", "cvxopt")
VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def block(rows: Sequence[Row], targets: Sequence[Target]) -> str:
    verdicts = [_table([target.judge(rows) for target in targets])] if targets else []
    return "\n\n".join([_table([*rows, *_means(rows)]), *verdicts, _circumstances()])


def save(page: Path, suite: str, text: str) -> None:
    """Replace what stands between the suite's markers. A new suite gets a section at the end."""
    begin, end = f"<!-- begin {suite} -->", f"<!-- end {suite} -->"
    content = page.read_text(encoding="utf-8")
    if begin not in content and end not in content:
        content += f"\n## The suite {suite}\n\n{begin}\n{end}\n"
    before, _, rest = content.partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise ValueError(f"{page} has no {begin} followed by {end}.")
    with atomic_write(page) as file:
        file.write(f"{before}{begin}\n\n{text}\n\n{end}{after}")


def _means(rows: Sequence[Row]) -> list[Row]:
    """A last row, with the geometric mean of each column of speed-ups."""
    means = {}
    for column in _columns(rows):
        values = [row[column] for row in rows if row.get(column) is not None]
        if column.startswith("speed-up") and len(values) > 1 and all(values):
            means[column] = geometric_mean(values)
    return [{_columns(rows)[0]: "geometric mean"} | means] if means else []


def _columns(rows: Sequence[Row]) -> list[str]:
    fullest_first = sorted(rows, key=len, reverse=True)
    return list(dict.fromkeys(column for row in fullest_first for column in row))


def _table(rows: Sequence[Row]) -> str:
    columns = _columns(rows)
    cells = [[cell(row.get(column)) for column in columns] for row in rows]
    lines = [columns, ["---"] * len(columns), *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell(value: Any) -> str:
    if isinstance(value, int | float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return "-" if value is None else str(value)


def _circumstances() -> str:
    blas = {
        f"{pool['internal_api']} {pool.get('architecture', pool['version'])}"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    settings = ", ".join(f"`{name}` {os.environ.get(name, 'unset')}" for name in VARIABLES)
    versions = {package: environment.installed(package) for package in PACKAGES}
    listed = ", ".join(f"{package} {version}" for package, version in versions.items() if version)
    return (
        f"<sub>{datetime.date.today()}. {environment.machine()}; {thread_count()} threads. "
        f"BLAS: {', '.join(sorted(blas))}; {settings}. {listed}.</sub>"
    )
