"""A suite's rows as Markdown, and their places in the manual."""

import datetime
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from threadpoolctl import threadpool_info

from benchmarks.sets import HELD_OUT
from benchmarks.suite import Row, Target
from qpsvm.common.atomic import atomic_write
from qpsvm.numerics.threads import thread_count
from qpsvm.reports import environment

PACKAGES = (*environment.ALWAYS, "scikit-learn", "scikit-learn-intelex", "piqp", "cvxopt")
VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def verdicts(rows: Sequence[Row], targets: Sequence[Target]) -> str:
    """Each target on all the rows, and on the held-out sets alone."""
    groups = {"all": rows, "held out": _held_out(rows)}
    lines = [{"sets": name} | t.judge(own) for t in targets for name, own in groups.items() if own]
    return table(lines) if lines else ""


def save(docs: Path, suite: str, rows: Sequence[Row]) -> None:
    """Write the table, the summaries that have a place, and the circumstances of the run."""
    stamp = (
        f"<sub>{datetime.date.today()}. {environment.machine()}; {thread_count()} threads.</sub>"
    )
    blocks = {suite: f"{table(rows)}\n\n{stamp}", "versions": _versions()}
    save_blocks(docs / "benchmarks.md", blocks)
    groups = {suite: list(rows)}
    for row in rows:
        groups.setdefault(f"{suite}, {row.get('task', row.get('kernel'))}", []).append(row)
    text = (docs / "performance.md").read_text(encoding="utf-8")
    wanted = {name: own for name, own in groups.items() if f"<!-- begin {name} -->" in text}
    _fill(docs / "performance.md", {name: summary(own) for name, own in wanted.items()})


def save_blocks(page: Path, blocks: Mapping[str, str]) -> None:
    """Replace what stands between each name's markers."""
    _fill(page, {name: f"\n\n{text}\n\n" for name, text in blocks.items()})


def _fill(page: Path, texts: Mapping[str, str]) -> None:
    content = page.read_text(encoding="utf-8")
    for name, text in texts.items():
        begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
        before, _, rest = content.partition(begin)
        _, found, after = rest.partition(end)
        if not found:
            raise ValueError(f"{page} has no {begin} followed by {end}.")
        content = before + begin + text + end + after
    with atomic_write(page) as file:
        file.write(content)


def summary(rows: Sequence[Row]) -> str:
    """Three cells: the speed-ups' geometric mean, that of the held-out sets, and the least."""
    rows = [row for row in rows if row.get("speed-up") is not None]
    worst = min(rows, key=lambda row: row.get("worst cell", row["speed-up"]))
    least = f"{_ratio(worst.get('worst cell', worst['speed-up']))} ({worst['set']})"
    return f"{_mean(rows)} | {_mean(_held_out(rows))} | {least}"


def _mean(rows: Sequence[Row]) -> str:
    values = [row["speed-up"] for row in rows]
    return _ratio(geometric_mean(values) if all(values) else 0) if values else "-"


def _ratio(value: float) -> str:
    return f"{value:.0f}" if value >= 9.95 else f"{value:.2g}" if value < 0.995 else f"{value:.1f}"


def _held_out(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row.get("set") in HELD_OUT]


def _columns(rows: Sequence[Row]) -> list[str]:
    fullest_first = sorted(rows, key=len, reverse=True)
    return list(dict.fromkeys(column for row in fullest_first for column in row))


def table(rows: Sequence[Row]) -> str:
    """A dagger marks the held-out sets."""
    rows = [row | {"set": f"{row['set']} †"} if _held_out([row]) else row for row in rows]
    columns = _columns(rows)
    cells = [[cell(row.get(column)) for column in columns] for row in rows]
    lines = [columns, ["---"] * len(columns), *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell(value: Any) -> str:
    if isinstance(value, int | float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return "-" if value is None else str(value)


def _versions() -> str:
    blas = {
        f"{pool['internal_api']} {pool.get('architecture', pool['version'])}"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    settings = ", ".join(f"`{name}` {os.environ.get(name, 'unset')}" for name in VARIABLES)
    versions = {package: environment.installed(package) for package in PACKAGES}
    listed = ", ".join(f"{package} {version}" for package, version in versions.items() if version)
    return f"{listed}. BLAS: {', '.join(sorted(blas))}; {settings}."
