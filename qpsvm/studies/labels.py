"""Short names for a study's problems, solvers and groups of problems."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from qpsvm.studies.grid import USUAL
from qpsvm.studies.statistics import problem_columns, problem_numbers, varied_conditions

KIND = ("family", "kernel", "squared", "intercept")


def problem_labels(results: pd.DataFrame) -> pd.Series:
    """By problem number: the data's name, and the settings that set the problem apart.

    Its kind and its C are named if they vary in the study, and the rest if they vary on its data.
    """
    problems = results.groupby(problem_numbers(results)).head(1)
    keys = [key for key in dict.fromkeys([*KIND, "C", *problem_columns(results)]) if key != "data"]
    settings = problems[[key for key in keys if key in problems]]
    varies = settings.groupby(problems["data"]).transform("nunique") > 1
    for key in settings.columns.intersection([*KIND, "C"]):
        varies[key] = settings[key].nunique() > 1
    shown = settings.astype(object).where(varies).to_dict("records")
    said = (_joined(*map(_said, row.items())) for row in shown)
    return pd.Series(list(map(_joined, problems["data"], said)))


def solver_labels(solvers: Iterable[tuple[str, str]]) -> list[str]:
    """Each (formulation, backend) by its backend, and by its formulation where it has several."""
    uses = Counter(backend for _, backend in solvers)
    return [f"{backend}, {form}" if uses[backend] > 1 else backend for form, backend in solvers]


def by_conditions(results: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows at each tolerance, number of threads and memory limit, under a name."""
    yield from results.groupby(_conditions(results), sort=False)


def groups(results: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Named groups of rows, within which the same solvers apply to every problem."""
    names = results.apply(_kind, axis="columns").combine(_conditions(results), _joined)
    yield from results.groupby(names, sort=False)


def _conditions(results: pd.DataFrame) -> pd.Series:
    keys = varied_conditions(results)
    return results.apply(lambda row: _joined(*map(_said, row[keys].items())), axis="columns")


def _kind(row: pd.Series) -> str:
    return _joined(
        "" if pd.isna(row["kernel"]) else f"{row['kernel']} kernel",
        row.get("family", ""),
        "hard margin" if np.isinf(row["C"]) else "",
        *(_said((key, row.get(key))) for key in ("squared", "intercept")),
    )


def _said(setting: tuple[str, Any]) -> str:
    key, value = setting
    if pd.isna(value) or (key in KIND and value == USUAL.get(key)):
        return ""
    if key in KIND:
        words = {True: "squared loss", "penalised": "penalised intercept", "none": "no intercept"}
        return words.get(value, value)
    return f"{key}={value:g}"


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))
