"""Run the suites, print their tables, and save them in the manual."""

import argparse
import sys
import time
from pathlib import Path

from benchmarks import (
    choice,
    classes,
    cores,
    cvxopt_structure,
    families,
    features,
    fits,
    grid,
    page,
    predict,
    reading,
    scale,
    sets,
    solvers,
    startup,
)
from benchmarks.suite import Row

DOCS = Path(__file__).parents[1] / "docs"
SUITES = {
    "rbf": fits.RBF,
    "kernels": fits.KERNELS,
    "linear": fits.LINEAR,
    "shapes": fits.SHAPES,
    "svr": families.SVR,
    "nu": families.NU,
    "one-class": families.ONE_CLASS,
    "liblinear": families.LIBLINEAR,
    "linear-fit": families.LINEAR_FIT,
    "choice": choice.SUITE,
    "predict": predict.SUITE,
    "classes": classes.SUITE,
    "grid": grid.GRID,
    "search": grid.SEARCH,
    "cores": cores.SUITE,
    "cvxopt": cvxopt_structure.SUITE,
    "scale": scale.SUITE,
    "features": features.SUITE,
    "reading": reading.SUITE,
    "startup": startup.SUITE,
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        metavar="SUITE[:CASE,...]",
        help=f"by default all of {', '.join(SUITES)}. Cases that you pick are only printed.",
    )
    try:
        plan = [_choose(text) for text in parser.parse_args(arguments).suites or SUITES]
    except ValueError as error:
        parser.error(str(error))
    lacking = solvers.missing() + ([] if sets.folder() else ["QPSVM_DATA"])
    if lacking:
        print(f"Without {', '.join(lacking)}, the tables are only printed.", file=sys.stderr)
    for name, picked in plan:
        rows = _run(name, picked)
        shown = f"## {name}", page.table(rows), page.verdicts(rows, SUITES[name].targets)
        print(*shown, sep="\n\n", end="\n\n", flush=True)
        if not (lacking or picked):
            page.save(DOCS, name, rows)


def _choose(text: str) -> tuple[str, list[str]]:
    name, _, listed = text.partition(":")
    if name not in SUITES:
        raise ValueError(f"There is no suite {name!r}. Choose from {', '.join(SUITES)}.")
    cases, picked = SUITES[name].cases(), listed.split(",") if listed else []
    if unknown := [case for case in picked if case not in cases]:
        raise ValueError(f"{name} has no case {unknown[0]!r}. Choose from {', '.join(cases)}.")
    return name, picked


def _run(name: str, picked: list[str]) -> list[Row]:
    cases, rows = SUITES[name].cases(), []
    for case in picked or cases:
        began = time.perf_counter()
        rows.extend(cases[case]())
        print(f"{name}:{case} took {time.perf_counter() - began:.0f} s", file=sys.stderr)
    return rows


if __name__ == "__main__":
    main()
