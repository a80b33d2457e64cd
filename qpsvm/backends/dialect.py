"""What a solver calls its settings, when it is reached through cvxpy or qpsolvers."""

import math
from dataclasses import dataclass, field
from typing import Any

from qpsvm.backends.adapter import NativeSettings
from qpsvm.numerics.threads import thread_count
from qpsvm.problems.answers import Request

HIGHS_FLOORS = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
GUROBI_FLOORS = {"FeasibilityTol": 1e-9, "OptimalityTol": 1e-9}


@dataclass(frozen=True)
class Dialect:
    tolerances: tuple[str, ...] = ()
    time_limit: str | None = None
    fixed: NativeSettings = field(default_factory=dict)  # what else a tuned run sets
    floors: NativeSettings = field(default_factory=dict)  # the least that a tolerance may be
    threads: str | None = None

    def settings_for(self, accuracy: float) -> NativeSettings:
        tolerances = {name: max(accuracy, self.floors.get(name, 0)) for name in self.tolerances}
        return {**tolerances, **self.fixed}

    def with_limits(self, settings: NativeSettings, request: Request) -> dict[str, Any]:
        """The settings with the time that is left and the threads, unless they have their own."""
        options = dict(settings)
        if self.time_limit and math.isfinite(request.deadline):
            options.setdefault(self.time_limit, max(request.seconds_left, 1e-3))
        if self.threads:
            options.setdefault(self.threads, thread_count())
        return options
