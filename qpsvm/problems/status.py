"""How a solve can end."""

from enum import StrEnum


class Status(StrEnum):
    """Only the verifier grants `optimal` and `infeasible`."""

    optimal = "optimal"
    infeasible = "infeasible"
    inaccurate = "inaccurate"
    iteration_limit = "iteration_limit"
    time_limit = "time_limit"
    failed = "failed"
    skipped = "skipped"

    @property
    def verified(self) -> bool:
        return self in (Status.optimal, Status.infeasible)
