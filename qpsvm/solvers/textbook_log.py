"""The steps of a textbook SMO, in the letters that a student would use by hand."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.formulations.features import Features

if TYPE_CHECKING:
    from qpsvm.solvers.textbook import State


class Step(NamedTuple):
    """Row i violates KKT, and j is its partner.

    Their errors are E = f(x) - y, and eta is K_ii + K_jj - 2 K_ij. alpha_j moves by `step`, which
    is y_j (E_i - E_j) / eta unless that would leave [L, H]. The last three are the new values.
    """

    i: int
    j: int
    E_i: float
    E_j: float
    eta: float
    L: float
    H: float
    step: float
    alpha_i: float
    alpha_j: float
    b: float


class StepLog:
    """Gives each step to a function, or prints it to stderr as the other solvers' logs are."""

    def __init__(self, space: Features, state: "State", to: Callable[[Step], object] | bool):
        self.space, self.s, self.to = space, state, to if callable(to) else _print
        if not callable(to):
            print(*(f"{name:>9}" for name in Step._fields), file=sys.stderr)

    @contextmanager
    def step(self, i: int, j: int, K_i: Floats, K_j: Floats) -> Iterator[None]:
        s, y, C = self.s, self.space.y, self.space.C
        a_i, a_j = np.abs(s.c[[i, j]])
        errors, eta = s.b[0] - s.residual[[i, j]], K_i[i] + K_j[j] - 2 * K_i[j]
        if y[i] == y[j]:
            L, H = max(0, a_i + a_j - C[i]), min(C[j], a_i + a_j)
        else:
            L, H = max(0, a_j - a_i), min(C[j], C[i] + a_j - a_i)
        yield
        new_i, new_j = np.abs(s.c[[i, j]])
        numbers = *errors, eta, L, H, new_j - a_j, new_i, new_j, self._intercept()
        self.to(Step._make([*self.space.rows[[i, j]].tolist(), *map(float, numbers)]))

    def _intercept(self) -> Any:
        """b in the user's coordinates, from which a linear kernel's columns may have been moved."""
        problem, b = self.space.problem, self.s.b[0]
        moved = problem.linear and len(problem.centred.columns)
        return self.space.answer(np.abs(self.s.c), b).b if moved else b


def _print(step: Step) -> None:
    print(f"{step.i:9} {step.j:9}", *(f"{number:9.4g}" for number in step[2:]), file=sys.stderr)
