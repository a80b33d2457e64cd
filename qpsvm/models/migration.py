"""From the content of an earlier version of the model file to that of the present one."""

import math
from typing import Any

import numpy as np

from qpsvm.models.ledger import CONVEXITIES, NUMBERS
from qpsvm.models.parts import pair_classes

Content = dict[str, Any]


def from_version_1(header: Content, arrays: Content) -> tuple[Content, Content]:
    """Version 1 held C-SVC alone, one against one, with a free intercept."""
    C, schema, records = header["C"], header["schema"], header["certificates"]
    if schema and header["kernel"][0] == "precomputed" and not schema.get("precomputed"):
        from_libsvm = {"index_base": 1} if C is None else {}  # whose index 0 is the serial number
        schema = schema | {"precomputed": True} | from_libsvm
    header = header | {
        "family": "c_svc",
        "parameters": {} if C is None else {"C": C, "squared": False, "intercept": "free"},
        "against_rest": False,
        "schema": schema,
        "findings": [(p, each["findings"]) for p, each in enumerate(records) if each["findings"]],
    }
    if not records:
        return header, arrays
    numbers = dict.fromkeys(("epsilon", "zero_optimum", "tube", "total"), 0.0)
    numbers |= {
        "ending": 0,
        "omitted": 0,
        "squared": 0,
        "exact_budget": 0,
        "budget": math.nan,
        "looseness": math.inf,
    }
    columns = {name: np.full(len(records), value) for name, value in numbers.items()} | {
        "scale": arrays["certificates.primal"],
        "iterations": np.array([record["iterations"] for record in records]),
        "convexity": np.array([CONVEXITIES.index(record["convexity"]) for record in records]),
    }
    columns |= {n: arrays[f"certificates.{n}"] for n in NUMBERS.names or () if n not in columns}
    table = np.rec.fromarrays(list(columns.values()), [(n, c.dtype) for n, c in columns.items()])
    by_row = _by_row(arrays, [record["rows"] for record in records])
    return header, arrays | {"certificates": np.asarray(table)} | by_row


def _by_row(arrays: Content, sizes: list[int]) -> Content:
    """Version 1 listed the rows of one pair after those of another."""
    rows, y, upper, alpha, margins = (
        arrays[f"certificates.{name}"] for name in ("rows", "y", "upper", "alpha", "margins")
    )
    count, n = len(arrays["classes"]), rows.max() + 1
    earlier, later = (np.repeat(side, sizes) for side in pair_classes(count))
    owners, prices, table = np.full(n, -1), np.zeros(n), np.zeros((2, count, n))
    owners[rows], prices[rows] = np.where(y > 0, later, earlier), upper
    table[:, np.where(y > 0, earlier, later), rows] = alpha, y * margins
    ones, zeros = np.ones(n), np.zeros(n)
    return {
        "rows.steps": np.diff(np.arange(n), prepend=0),
        "rows.owners": owners,
        "rows.losses": np.array([(-ones, -prices, zeros), (ones, zeros, prices)]).transpose(
            2, 0, 1
        ),
        "rows.alpha": table[0],
        "rows.scores": table[1],
    }
