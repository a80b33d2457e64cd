"""The points that `tune` scores: its grid, class weights, and steps past the grid's edge."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from qpsvm.cli.folds import ERRORS, Trial
from qpsvm.cli.progress import Update
from qpsvm.cli.wording import flag_of

if TYPE_CHECKING:
    import pandas as pd

    from qpsvm.models.labelled import Labelled
    from qpsvm.models.settings import Settings

STEPS = {"C": 10.0, "epsilon": 3.0, "gamma": 4.0}  # the ratio of neighbours in a default grid
MOST_STEPS = 2  # past an edge, since each larger C takes longer
RISING = 1e-3  # the share of its score by which an edge must lead, to be worth a step
ENDS = {("C", math.inf), ("epsilon", 0), ("nu", 1)}  # beyond which there is nothing

Grid = dict[str, list[Any]]


@dataclass(frozen=True)
class GridScorer:
    """Cross-validation of one problem. Its tables have a line for each point."""

    rows: "Labelled"
    settings: "Settings"
    trial: Trial
    update: Update

    def table(self, grid: Grid, weigh: bool) -> "pd.DataFrame":
        """Score the grid, if `weigh` both without class weights and with balanced ones.

        A parameter that `grid` leaves to its defaults is followed past their edge.
        """
        import pandas as pd

        table = self._ranked(self._both_ways(grid) if weigh else self._scored(grid, None))
        for _ in range(MOST_STEPS):
            best = best_of(table)
            steps = {
                name: [best[name], best[name] * STEPS[name] ** side]
                for name, side in edges(table)
                if name in STEPS and name not in grid and self._rises(table, name)
            }
            if not steps:
                break
            around = {name: [best[name]] for name in numbers_in(table)} | steps
            more = self._scored(around, best.get("class_weight"))
            table = self._ranked(pd.concat([table, more]).drop_duplicates(parameters_in(table)))
        return table

    def _both_ways(self, grid: Grid) -> "pd.DataFrame":
        """Skewed classes may allow a nu with weights only."""
        import pandas as pd

        from qpsvm.models.tuning import NoModelError

        tables, refusals = [], []
        for weight in ("none", "balanced"):
            try:
                tables.append(self._scored(grid, weight))
            except NoModelError as error:
                refusals.append(error)
        if not tables:
            raise refusals[0]
        return pd.concat(tables)

    def _scored(self, grid: Grid, weight: str | None) -> "pd.DataFrame":
        import pandas as pd

        from qpsvm.models.tuning import cross_validate

        trial, settings = self.trial, self.settings
        settings = replace(settings, class_weight=weight) if weight == "balanced" else settings
        search = cross_validate(self.rows, settings, grid, trial.folds, trial.score, self.update)
        table, by_fold = pd.DataFrame(search.points), trial.measures(search.scores)
        table = table.assign(class_weight=weight) if weight else table
        scores = by_fold.pop(trial.name)
        table[trial.name], table["std"] = scores.mean(axis=1), scores.std(axis=1)
        table = table.assign(**{name: other.mean(axis=1) for name, other in by_fold.items()})
        return table.assign(
            verified=search.verified(settings.tol), gap=search.shortfalls.max(axis=1)
        )

    def _ranked(self, table: "pd.DataFrame") -> "pd.DataFrame":
        name, table = self.trial.name, table.reset_index(drop=True)
        means = significant(table[name], 12)  # equal means can differ in their last bit
        ranks = means.rank(method="min", ascending=name in ERRORS, na_option="bottom")
        return table.assign(rank=ranks.astype(int))

    def _rises(self, table: "pd.DataFrame", name: str) -> bool:
        """Whether the best point is clearly ahead of all that have another value of `name`."""
        best, scoring = best_of(table), self.trial.name
        rival = best_of(table[table[name] != best[name]])
        return bool(abs(best[scoring] - rival[scoring]) > RISING * abs(best[scoring]))


def numbers_in(table: "pd.DataFrame") -> list[str]:
    return [name for name in ("C", "epsilon", "gamma", "nu") if name in table]


def parameters_in(table: "pd.DataFrame") -> list[str]:
    return numbers_in(table) + ["class_weight"] * ("class_weight" in table)


def best_of(table: "pd.DataFrame") -> "pd.Series":
    """The smoothest of the points of least rank. Without weights comes before with them."""
    return table.sort_values(["rank", *numbers_in(table)], kind="stable").iloc[0]


def edges(table: "pd.DataFrame") -> Iterator[tuple[str, int]]:
    """The parameters whose best value is the least one tried (-1) or the greatest (1)."""
    best = best_of(table)
    for name in numbers_in(table):
        low, high = table[name].min(), table[name].max()
        if low < high and best[name] in (low, high) and (name, best[name]) not in ENDS:
            yield name, 1 if best[name] == high else -1


def edge_remarks(table: "pd.DataFrame") -> Iterator[str]:
    best = best_of(table)
    for name, side in edges(table):
        tied = table.loc[table["rank"] == 1, name].nunique() > 1
        yield (
            f"The best {name}, {best[name]:.8g}, is on the edge of the grid"
            f"{', in a tie with others' * tied}. Give {flag_of(name)} "
            f"{'larger' if side > 0 else 'smaller'} values to look beyond it."
        )


def significant(values: "pd.Series", digits: int) -> "pd.Series":
    return values.map(lambda value: float(f"{value:.{digits}g}"))
