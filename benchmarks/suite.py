"""A suite is cases that give rows, and targets that the rows should meet."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Any

Row = dict[str, Any]
Cases = Mapping[str, Callable[[], Iterable[Row]]]


@dataclass(frozen=True)
class Target:
    """A bound on a column: on each of its values, or with `mean` on their geometric mean."""

    text: str
    column: str
    least: float | None = None
    most: float | None = None
    mean: bool = False
    where: Row = field(default_factory=dict)  # only the rows that have these cells

    def judge(self, rows: Sequence[Row]) -> Row:
        values = [
            row[self.column]
            for row in rows
            if self.where.items() <= row.items() and row.get(self.column) is not None
        ]
        bound = f"at least {self.least:g}" if self.most is None else f"at most {self.most:g}"
        line = {"target": self.text, "bound": bound}
        if not values:
            return line | {"measured": None, "met": "not measured"}
        if self.mean:
            value = geometric_mean(values) if all(values) else 0.0
        else:
            value = min(values) if self.most is None else max(values)
        met = (self.least or 0) <= value <= (math.inf if self.most is None else self.most)
        return line | {"measured": value, "met": "yes" if met else "NO"}


@dataclass(frozen=True)
class Suite:
    cases: Callable[[], Cases]
    targets: Sequence[Target] = ()


def speed_up(ours: float, theirs: Iterable[float]) -> float | None:
    """Against the fastest peer, if there is one."""
    return min((seconds / ours for seconds in theirs), default=None)


def seconds_cells(seconds: Mapping[str, float]) -> Row:
    """A cell for each contender, and qpsvm's speed-up."""
    theirs = [value for who, value in seconds.items() if who != "qpsvm"]
    cells = {f"{who} (s)": value for who, value in seconds.items()}
    return cells | {"speed-up": speed_up(seconds["qpsvm"], theirs)}


def shape(X: Any) -> str:
    return "{:,} x {:,}".format(*X.shape)
