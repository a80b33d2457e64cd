"""`read_data` against the bare library call, on a9a and on a CSV of a million rows."""

import lzma
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.datasets import load_svmlight_file

import qpsvm
from benchmarks import sets
from benchmarks.suite import Cases, Row, Suite, seconds_cells
from benchmarks.timing import timed


def measure(
    name: str, write: Callable[[Path], object], bare: Callable[[Path], object]
) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        write(path)
        readers = {"qpsvm": qpsvm.read_data, "library": bare}
        seconds = {who: timed(partial(read, path))[0] for who, read in readers.items()}
    yield {"file": name, "library call": f"`{bare.__name__}`"} | seconds_cells(seconds)


def write_table(path: Path, n: int = 1_000_000) -> None:
    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.normal(size=n).round(6) for j in range(1, 11)}
    table = pa.table({**columns, "label": rng.choice(["yes", "no"], n)})
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def write_a9a(path: Path) -> None:
    source = sets.file("a9a")
    with (lzma.open if source.suffix == ".xz" else open)(source, "rb") as file:
        path.write_bytes(file.read())


def cases() -> Cases:
    chosen = {"csv": partial(measure, "CSV, 1,000,000 x 11", write_table, pd.read_csv)}
    if sets.folder():
        chosen["a9a"] = partial(measure, "a9a", write_a9a, load_svmlight_file)
    return chosen


SUITE = Suite(cases)
