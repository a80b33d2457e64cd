"""`read_data` against the bare library call, on a9a and on a CSV of a million rows."""

import lzma
import os
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.datasets import load_svmlight_file

from qpsvm.data.reading import read_data

REPEATS = 3


def run() -> list[dict]:
    """The best of a few warm runs. a9a is measured when QPSVM_DATA names its folder."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        if "QPSVM_DATA" in os.environ:
            a9a = Path(folder, "a9a")
            a9a.write_bytes(lzma.decompress(Path(os.environ["QPSVM_DATA"], "a9a.xz").read_bytes()))
            rows.append(_measure("a9a", a9a, load_svmlight_file))
        table = Path(folder, "million.csv")
        _write_table(table)
        rows.append(_measure("CSV, 1,000,000 x 11", table, pd.read_csv))
    return rows


def _write_table(path: Path, n: int = 1_000_000) -> None:
    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.normal(size=n).round(6) for j in range(1, 11)}
    table = pa.table({**columns, "label": rng.choice(["yes", "no"], n)})
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def _measure(name: str, path: Path, bare: Callable[[Path], object]) -> dict:
    ours = min(timeit.repeat(lambda: read_data(path), number=1, repeat=REPEATS))
    theirs = min(timeit.repeat(lambda: bare(path), number=1, repeat=REPEATS))
    return {
        "file": name,
        "library call": bare.__name__,
        "library (s)": theirs,
        "read_data (s)": ours,
        "ratio": ours / theirs,
    }
