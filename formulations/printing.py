"""A QP's matrices as tables, with names on their rows and columns."""

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qpsvm.common.arrays import Indices, dense
from qpsvm.common.messages import printable

if TYPE_CHECKING:
    import pandas as pd

    from qpsvm.formulations.forms import Posed

STATEMENT = "minimise x'Px / 2 + q'x subject to Gx <= h and Ax = b"
MOST_VARIABLES, MOST_ROWS, LONGEST_LABEL = 10, 24, 20
GAP = "..."


class Names(NamedTuple):
    """The names of a run of variables or constraints: the pattern, with each label for {}."""

    pattern: str
    labels: Any = ("",)

    def at(self, place: int) -> str:
        label = printable(str(self.labels[place]))
        return self.pattern.format(label[:LONGEST_LABEL] + "~" * (len(label) > LONGEST_LABEL))


class Legend(NamedTuple):
    """The names of a QP's variables, and of the rows of G and of A."""

    x: Sequence[Names]
    G: Sequence[Names] = ()
    A: Sequence[Names] = ()


class Shown(NamedTuple):
    """The places that are printed along one side of a matrix, and their names."""

    places: Indices
    names: list[str]

    @classmethod
    def of(cls, runs: Sequence[Names], most: int) -> "Shown":
        """All of them if they are few, and else both ends of each run."""
        places, names, start = [], [], 0
        few = sum(len(run.labels) for run in runs) <= most
        for run in runs:
            count = len(run.labels)
            for place in range(count) if few or count <= 4 else (0, 1, None, count - 1):
                places.append(0 if place is None else start + place)
                names.append(GAP if place is None else run.at(place))
            start += count
        return cls(np.array(places, np.intp), names)


def as_text(qp: "Posed") -> str:
    tables = (table.to_string() for table in _tables(qp))
    return "\n\n".join([f"{STATEMENT}\n{qp.summary}", *tables])


def as_html(qp: "Posed") -> str:
    # Without these classes, a notebook would read dollar signs in a name as mathematics.
    tables = (t.to_html(classes="tex2jax_ignore mathjax_ignore", border=0) for t in _tables(qp))
    return "\n".join([f"<p>{html.escape(STATEMENT)}<br>{qp.summary}</p>", *tables])


def _tables(qp: "Posed") -> "list[pd.DataFrame]":
    """P beside q, G beside h and A beside b. Only the entries that are shown are worked out."""
    x = Shown.of(qp.legend.x, MOST_VARIABLES)
    tables = [_table("P", qp.part_of_P(x.places), x, x, "q", qp.q)]
    for name, M, side, limits, runs in (
        ("G", qp.G, "h", qp.h, qp.legend.G),
        ("A", qp.A, "b", qp.b, qp.legend.A),
    ):
        if len(limits):
            rows = Shown.of(runs, MOST_ROWS)
            tables.append(_table(name, M[:, x.places][rows.places], rows, x, side, limits))
    return tables


def _table(
    name: str, entries: Any, rows: Shown, columns: Shown, side: str, limits: Any
) -> "pd.DataFrame":
    import pandas as pd

    numbers = np.column_stack([dense(entries), limits[rows.places]]) + 0.0  # adding clears -0.0
    table = pd.DataFrame(numbers, rows.names, [*columns.names, side]).map("{:.4g}".format)
    table.loc[table.index == GAP] = table.loc[:, table.columns == GAP] = GAP
    table.insert(len(columns.names), "|", "|")
    return table.rename_axis(columns=name)
