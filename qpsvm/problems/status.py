"""How a solve can end."""

from enum import StrEnum


class Status(StrEnum):
    """Only the verifier grants `optimal`, `kkt` and `infeasible`."""

    optimal = "optimal"
    kkt = "kkt"  # the KKT conditions hold within tol, and no bound is proved
    infeasible = "infeasible"
    inaccurate = "inaccurate"
    iteration_limit = "iteration_limit"
    time_limit = "time_limit"
    failed = "failed"
    skipped = "skipped"

    @property
    def verified(self) -> bool:
        return self in (Status.optimal, Status.kkt, Status.infeasible)
