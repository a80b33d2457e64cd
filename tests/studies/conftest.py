import pytest

import qpsvm
from qpsvm.backends import registry
from qpsvm.problems.status import Status
from qpsvm.studies.measuring import ended_early


@pytest.fixture
def three_points(tmp_path):
    """A study's file. By hand, its optimum is 1/4 for any C from 1/4 up."""
    (tmp_path / "three.csv").write_text("a,b,class\n3,3,yes\n4,3,yes\n1,1,no\n")
    path = tmp_path / "study.toml"
    path.write_text('data = ["three.csv"]\nC = [1, 10]\nbackends = ["smo"]\n')
    return path


@pytest.fixture
def points():
    return {"name": "three", "X": [[3, 3], [4, 3], [1, 1]], "y": [1, 1, -1]}


@pytest.fixture
def register(monkeypatch):
    """Registers functions as backends under their own names, for one test."""
    monkeypatch.setattr(registry, "_backends", dict(registry._backends))

    def register(*solvers):
        for solver in solvers:
            qpsvm.register_backend(solver.__name__, solver)
        return [solver.__name__ for solver in solvers]

    return register


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("qpsvm.studies.report.write_study_report", lambda *_: None)


@pytest.fixture
def performed(monkeypatch, no_report):
    """Stands in for the workers, and lists the tasks that reach them."""
    tasks = []

    def perform(task, *_):
        tasks.append(task)
        return ended_early(task, Status.failed, "stand-in", "")

    monkeypatch.setattr("qpsvm.studies.workers.perform", perform)
    return tasks
