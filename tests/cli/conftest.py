import shlex
from pathlib import Path
from typing import NamedTuple

import pytest
from sklearn.datasets import load_iris

from qpsvm.cli.app import run


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working folder with iris.csv, and Li Hang's three points under a title."""
    monkeypatch.chdir(tmp_path)
    iris = load_iris(as_frame=True)
    table = iris.data.assign(species=iris.target_names[iris.target])
    table.to_csv("iris.csv", index=False)
    Path("three.csv").write_text("Three points\n\nx1,x2,side\n3,3,yes\n4,3,yes\n1,1,no\n")
    return tmp_path


@pytest.fixture
def qpsvm(capsys):
    """Run a command line in this process."""

    def command(line):
        status = run(shlex.split(line))
        return Result(status, *capsys.readouterr())

    return command
