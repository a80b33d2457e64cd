"""What a user installs: the wheel, its types and its extras."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

import qpsvm
from qpsvm.backends import registry
from qpsvm.studies.workers import run_on_cluster

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PROGRAM = """\
import qpsvm
problem = qpsvm.Problem([[0], [1]], [0, 1])
reveal_type(qpsvm.solve(problem))
reveal_type(qpsvm.verify(problem, [2, 2]))
reveal_type(qpsvm.solve(qpsvm.QP([[1]], [1])))
qpsvm.slove(problem)
qpsvm.solve(problem, tol="small")
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel, unpacked. It is built without the link qpsvm/formulations, which Windows lacks."""
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installed")
    left_out = shutil.ignore_patterns("__pycache__", "formulations")
    for name in ("qpsvm", "formulations"):
        shutil.copytree(ROOT / name, source / name, ignore=left_out)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    command = [sys.executable, "-m", "pip", "install", *offline, "--target", target, source]
    subprocess.run(command, check=True, capture_output=True)
    return target


def test_the_wheel_holds_every_file(installed):
    def files(folder):
        found = (path.relative_to(folder) for path in folder.rglob("*.*"))
        return {path for path in found if not {"__pycache__", "formulations"} & set(path.parts)}

    assert files(installed / "qpsvm") == files(ROOT / "qpsvm")
    assert files(installed / "qpsvm" / "formulations") == files(ROOT / "formulations")


def test_mypy_sees_the_installed_names_and_their_types(installed, tmp_path):
    def python(*arguments):
        command, variables = [sys.executable, *arguments], {"PYTHONPATH": str(installed)}
        options = {"cwd": tmp_path, "env": os.environ | variables}
        return subprocess.run(command, capture_output=True, text=True, **options).stdout

    assert str(installed) in python("-c", "import qpsvm; qpsvm.Status; print(qpsvm.__file__)")
    said = python("-m", "mypy", "-c", PROGRAM)
    revealed = re.findall(r'Revealed type is "[\w.]+\.(\w+)"', said)
    assert revealed[:3] == ["Solution", "Certificate", "QPSolution"]
    assert re.findall(r":(\d+): error", said) == ["6", "7"]
    assert 'no attribute "slove"' in said


def test_conda_gets_the_same_libraries():
    listed = re.findall(r"^  - (\S+>=\S+)", (ROOT / "environment.yml").read_text(), re.M)
    listed = {each.replace("-base", "") for each in listed} - {
        f"python{PROJECT['requires-python']}"
    }
    by_pip = {each.partition(">")[0] for each in listed ^ set(PROJECT["dependencies"])}
    assert by_pip == {"chardet", "python-calamine"}


def test_each_optional_backend_names_an_extra_that_brings_it():
    optional = [backend for backend in registry._BUILT_IN if backend.extra]
    assert {backend.extra for backend in optional} >= {"piqp", "onedal"}
    for backend in optional:
        assert backend.package in " ".join(PROJECT["optional-dependencies"][backend.extra])


@pytest.mark.parametrize(
    "highspy", [None, SimpleNamespace(HIGHS_VERSION_MAJOR=1, HIGHS_VERSION_MINOR=14)]
)
def test_mps_without_a_recent_highs_names_the_extra(highspy, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "highspy", highspy)
    monkeypatch.delitem(sys.modules, "qpsvm.data.mps", raising=False)
    path, command = tmp_path / "problem.mps", re.escape('pip install ".[mps]"')
    path.write_text("old")
    with pytest.raises(ValueError, match=command):
        qpsvm.read_qp(path)
    with pytest.raises(ValueError, match=command):
        qpsvm.write_qp(path, qpsvm.QP([[1]], [1]))
    assert path.read_text() == "old"


def test_a_cluster_without_dask_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ValueError, match=re.escape('pip install ".[cluster]"')):
        next(run_on_cluster([], "unused"))
