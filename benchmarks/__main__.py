"""Run the suites, print their tables, and save them in docs/performance.md."""

import argparse
import sys
import time
from pathlib import Path

from benchmarks import (
    choice,
    classes,
    cores,
    cvxopt_structure,
    estimator,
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

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
SUITES = {
    "rbf": fits.RBF,
    "kernels": fits.KERNELS,
    "linear": fits.LINEAR,
    "unseen": fits.UNSEEN,
    "svr": families.SVR,
    "nu": families.NU,
    "one-class": families.ONE_CLASS,
    "liblinear": families.LIBLINEAR,
    "linear-fit": families.LINEAR_FIT,
    "choice": choice.SUITE,
    "predict": predict.SUITE,
    "estimator": estimator.SUITE,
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
        block = _run(name, picked)
        print(f"\n## {name}\n\n{block}\n", flush=True)
        if not (lacking or picked):
            page.save(PAGE, name, block)


def _choose(text: str) -> tuple[str, list[str]]:
    name, _, listed = text.partition(":")
    if name not in SUITES:
        raise ValueError(f"There is no suite {name!r}. Choose from {', '.join(SUITES)}.")
    cases, picked = SUITES[name].cases(), listed.split(",") if listed else []
    if unknown := [case for case in picked if case not in cases]:
        raise ValueError(f"{name} has no case {unknown[0]!r}. Choose from {', '.join(cases)}.")
    return name, picked


def _run(name: str, picked: list[str]) -> str:
    cases, rows = SUITES[name].cases(), []
    for case in picked or cases:
        began = time.perf_counter()
        rows.extend(cases[case]())
        print(f"{name}:{case} took {time.perf_counter() - began:.0f} s", file=sys.stderr)
    return page.block(rows, SUITES[name].targets)


if __name__ == "__main__":
    main()
