"""How a solve can end."""

from enum import StrEnum


class Status(StrEnum):
    """How a solve ended. Each is also a string, so `solution.status == "optimal"` works.

    Only the verifier grants the first three.

    Attributes
    ----------
    optimal
        The bounds on the optimum are within `tol` of each other.
    kkt
        The KKT conditions hold within `tol`, in a problem for which no bound is proved.
    infeasible
        There is shown to be no solution, as when no hard margin exists.
    inaccurate
        The solver ended short of `tol`.
    iteration_limit, time_limit
        The solver was stopped.
    failed, skipped
        The solver gave no numbers, or did not try.
    """

    optimal = "optimal"
    kkt = "kkt"
    infeasible = "infeasible"
    inaccurate = "inaccurate"
    iteration_limit = "iteration_limit"
    time_limit = "time_limit"
    failed = "failed"
    skipped = "skipped"

    @property
    def verified(self) -> bool:
        """Whether it is `optimal`, `kkt` or `infeasible`."""
        return self in VERIFIED


VERIFIED = (Status.optimal, Status.kkt, Status.infeasible)
