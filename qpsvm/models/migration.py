"""From the content of an earlier version of the model file to that of the present one."""

import math
from typing import Any

import numpy as np

Content = dict[str, Any]


def from_version_1(header: Content, arrays: Content) -> tuple[Content, Content]:
    """Version 1 held C-SVC alone, one against one, with a free intercept."""
    C, schema, count = header["C"], header["schema"], len(header["certificates"])
    if schema and header["kernel"][0] == "precomputed" and not schema.get("precomputed"):
        from_libsvm = {"index_base": 1} if C is None else {}  # whose index 0 is the serial number
        schema = schema | {"precomputed": True} | from_libsvm
    header = header | {
        "family": "c_svc",
        "parameters": {} if C is None else {"C": C, "squared": False, "intercept": "free"},
        "against_rest": False,
        "schema": schema,
    }
    if not count:
        return header, arrays
    y, upper = arrays["certificates.y"], arrays["certificates.upper"]
    constants = {
        "certificates.epsilon": 0.0,
        "certificates.zero_optimum": False,
        "terms.epsilon": 0.0,
        "terms.squared": False,
        "terms.total": 0.0,
        "terms.budget": math.nan,
        "terms.exact_budget": False,
        "terms.looseness": math.inf,
    }
    return header, arrays | {
        **{name: np.full(count, value) for name, value in constants.items()},
        "certificates.scale": arrays["certificates.primal"],
        "certificates.scores": y * arrays["certificates.margins"],
        "terms.target": y,
        "terms.signs": y,
        "terms.lower": np.where(y < 0, -upper, 0),
        "terms.upper": np.where(y > 0, upper, 0),
    }
