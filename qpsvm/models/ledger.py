"""The certificates of all a model's parts, as arrays. Each becomes an object on demand."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qpsvm.common.arrays import Floats, Indices
from qpsvm.common.caching import cached_property
from qpsvm.common.messages import argument, python_only
from qpsvm.kernels.convexity import WITHOUT_BOUNDS
from qpsvm.models.certificates import PairCertificate
from qpsvm.models.parts import Part, part_at, part_count
from qpsvm.problems.status import Status
from qpsvm.problems.terms import Terms

CONVEXITIES = ("known", "checked", "assumed", "refuted", *WITHOUT_BOUNDS)
FIRST_WITHOUT_BOUNDS = CONVEXITIES.index(WITHOUT_BOUNDS[0])
ENDINGS = (Status.inaccurate, Status.time_limit, Status.iteration_limit)
_OR_RESUME = python_only(", or resume with warm_start") + "."
ADVICE = {
    Status.time_limit: "Out of time. Raise " + argument("time_limit") + _OR_RESUME,
    Status.iteration_limit: "Out of iterations. Raise " + argument("max_iter") + _OR_RESUME,
}
OF_BOUNDS = (
    *("primal", "dual", "scale", "tol", "rounding", "delta", "b", "epsilon", "w_norm"),
    *("stationarity", "primal_feasibility", "dual_feasibility", "complementarity"),
    *("zero_optimum", "iterations"),
)
OF_TERMS = ("tube", "total", "budget", "looseness", "squared", "exact_budget")  # no budget is NaN
_TYPES = dict.fromkeys(("zero_optimum", "squared", "exact_budget"), "?")
_TYPES |= {"iterations": "i8", "convexity": "i1", "ending": "i1"}
NUMBERS = np.dtype(
    [(name, _TYPES.get(name, "f8")) for name in (*OF_BOUNDS, "ending", "convexity", *OF_TERMS)],
    align=True,
)


@dataclass(frozen=True, eq=False, repr=False)
class Ledger(Sequence[PairCertificate]):
    """A certificate for each part, over n training rows. Nothing changes it once a model has it.

    Attributes
    ----------
    owners : each row's class, as in `Model`. It is -1 for a row without weight, and past the last
        class for one that is only ever among the rest.
    losses : of shape (2, 3, n). Each row's target, lower and upper on the negative side of a part,
        and on the positive side. Without classes, all rows are on the latter.
    alpha, scores : an entry for each row in each of its parts, laid out as `Model.alpha` is
    numbers : a record of NUMBERS for each part
    findings : by part, for those that have any
    weights_of : gives a linear model's w for a part, as it predicts
    omitted : if it is abridged or from a file, how many rows each part lacks. Their scores are NaN.
    """

    family: str
    labels: list[Any]
    against_rest: bool
    owners: Indices
    losses: Floats
    alpha: Floats
    scores: Floats
    numbers: NDArray[np.void]
    findings: dict[int, tuple[str, ...]] = field(default_factory=dict)
    weights_of: Callable[[int], Floats] | None = None
    omitted: Indices | None = None

    def __post_init__(self) -> None:
        count, n = len(self.labels), len(self.owners)
        shapes = (self.owners, self.losses, self.alpha, self.scores, self.numbers)
        lines, parts = (count or 1, n), (part_count(count, self.against_rest),)
        if [each.shape for each in shapes] != [(n,), (2, 3, n), lines, lines, parts]:
            raise ValueError("the arrays of the certificates do not fit each other")

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)} | {"weights_of": None}

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        place = range(len(self))[index]
        if isinstance(place, range):
            return tuple(self[each] for each in place)
        if place not in self._made:
            self._made[place] = self.certificate(place)
        return self._made[place]

    @cached_property
    def _made(self) -> dict[int, PairCertificate]:
        return {}

    @property
    def shortfalls(self) -> Floats:
        """For each part, the least tol at which it is verified."""
        own = self.numbers
        if not self.labels and own["zero_optimum"][0]:
            return np.array([self.certificate(0).shortfall])
        with np.errstate(all="ignore"):
            gaps = (own["primal"] - own["dual"]) / own["scale"]
        gaps[~((own["scale"] > 0) & (own["scale"] < math.inf))] = math.inf
        gaps = np.where(self.has_bounds, gaps, own["complementarity"])
        return np.maximum(gaps, np.maximum(own["primal_feasibility"], own["dual_feasibility"]))

    @property
    def verified(self) -> NDArray[np.bool_]:
        return self.shortfalls <= self.numbers["tol"]

    @property
    def has_bounds(self) -> NDArray[np.bool_]:
        return self.numbers["convexity"] < FIRST_WITHOUT_BOUNDS

    @property
    def assumes_psd(self) -> bool:
        assumed = self.numbers["convexity"] >= CONVEXITIES.index("assumed")
        return bool((assumed & self.has_bounds).any())

    @property
    def divisors(self) -> Floats:
        """For each part, what its f is divided by to predict: rho, or else 1."""
        divisors = np.where(self.numbers["epsilon"] < 0, -self.numbers["epsilon"], 1.0)
        for place in np.flatnonzero(~self.has_bounds).tolist():
            divisors[place] = self.certificate(place).divisor
        return divisors

    def certificate(self, place: int) -> PairCertificate:
        """A part's certificate, made afresh."""
        part, owners = self.part(place), self.owners
        if part.negative is None:
            rows = np.flatnonzero(owners >= 0)
        else:
            rows = np.flatnonzero((owners == part.negative) | (owners == part.positive))
        if omitted := 0 if self.omitted is None else int(self.omitted[place]):
            rows = rows[~np.isnan(self.scores[part.lines(owners[rows]), rows])]
        lines, side = part.lines(owners[rows]), (owners[rows] == (part.positive or 0)).astype(int)
        values = self.numbers[place].item()
        *_, ending, convexity, tube, total, budget, looseness, squared, exact_budget = values
        target, lower, upper = (self.losses[side, kind, rows] for kind in range(3))
        budget = None if math.isnan(budget) else budget
        numbers = tube, squared, total, budget, exact_budget, looseness
        rho = -min(self.numbers["epsilon"][place], 0) or 1.0
        return PairCertificate(
            **dict(zip(OF_BOUNDS, values, strict=False)),
            convexity=CONVEXITIES[convexity],
            ending=ENDINGS[ending],
            alpha=self.alpha[lines, rows],
            scores=self.scores[lines, rows],
            terms=Terms(target, lower, upper, 2.0 * side - 1, *numbers),
            family=self.family,
            w=self.weights_of(place) * rho if self.weights_of else None,
            classes=part.classes(self.labels),
            rows=rows,
            omitted=omitted,
            findings=self.findings.get(place, ()),
        )

    def enter(self, place: int, found: PairCertificate) -> None:
        terms, rows = found.terms, found.rows
        given = self.owners[rows] >= 0
        at = self.part(place).lines(self.owners[rows[given]]), rows[given]
        self.alpha[at], self.scores[at] = found.alpha[given], found.scores[given]
        self.numbers[place] = (
            *(getattr(found, name) for name in OF_BOUNDS),
            ENDINGS.index(found.ending),
            CONVEXITIES.index(found.convexity),
            *(terms.epsilon, terms.total, math.nan if terms.budget is None else terms.budget),
            *(terms.looseness, terms.squared, terms.exact_budget),
        )
        self.findings.pop(place, None)
        if found.findings:
            self.findings[place] = found.findings

    def stop(self, places: list[int], limit: Status) -> None:
        """Record that a limit has left these parts as they are."""
        self.findings.update(dict.fromkeys(places, (ADVICE[limit],)))
        self.numbers["ending"][places] = ENDINGS.index(limit)

    def part(self, place: int) -> Part:
        return part_at(place, len(self.labels), self.against_rest)
