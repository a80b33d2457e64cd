"""The two recipes in CONTRIBUTING.md work as they are written."""

import math
import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import qpsvm
from qpsvm.backends import registry
from qpsvm.cli.app import run
from qpsvm.problems.families import FAMILIES

GUIDE = (Path(__file__).parents[1] / "CONTRIBUTING.md").read_text(encoding="utf-8")
FAMILY, ADAPTER, ROW = re.findall(r"^```python\n(.*?)^```", GUIDE, re.S | re.M)


def module_of(source):
    module = ModuleType("recipe")
    exec(source, vars(module))
    return module


def test_add_a_family(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(FAMILIES, "least_squares", module_of(FAMILY).FAMILY)
    rng = np.random.default_rng(0)
    X, y, C = rng.normal(size=(20, 3)), rng.normal(size=20), 2
    centred = X - X.mean(axis=0)  # ridge regression, by its normal equations
    w = np.linalg.solve(centred.T @ centred + np.eye(3) / (2 * C), centred.T @ y)
    residuals = y - y.mean() - centred @ w
    problem = qpsvm.Problem(X, y, C, family="least_squares")
    table = qpsvm.compare(problem, repeats=1)
    assert set(table["formulation"]) == {"kernel_dual", "soft_margin", "hinge_loss"}
    assert set(table["status"]) == {"optimal"}
    assert table["primal"].to_numpy() == pytest.approx(w @ w / 2 + C * residuals @ residuals)

    monkeypatch.chdir(tmp_path)
    np.savetxt("data.csv", np.c_[X, y], delimiter=",", header="a,b,c,target", comments="")
    flags = "--family least_squares --kernel linear -C 2 --tol 1e-10"
    assert run(f"train data.csv model {flags}".split()) == 0
    assert qpsvm.load_model("model").predict(X) == pytest.approx(y - residuals, abs=1e-4)


@pytest.mark.parametrize("formulation", ["kernel_dual", "hard_margin"])
def test_add_a_backend(formulation, monkeypatch):
    monkeypatch.setitem(sys.modules, "qpsvm.backends.scs_", module_of(ADAPTER))
    monkeypatch.setitem(registry._backends, "scs", eval(ROW, vars(registry)))
    three = qpsvm.Problem([[3, 3], [4, 3], [1, 1]], [1, 1, -1], math.inf)
    solution = qpsvm.solve(three, formulation, "scs")
    assert solution.status == "optimal"
    assert [*solution.w, solution.b] == pytest.approx([0.5, 0.5, -2], abs=1e-4)
    crossed = qpsvm.Problem([[0], [1], [2]], [1, -1, 1], math.inf)
    assert qpsvm.solve(crossed, formulation, "scs").status == "infeasible"
    with pytest.raises(ValueError, match="max_iters"):
        qpsvm.solve(three, formulation, "scs", options={"max_iter": 5})
