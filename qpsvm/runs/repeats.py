"""Running a row several times, for a median and a spread."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean, median

from qpsvm.problems.status import Status
from qpsvm.runs.solution import Outcome, Timings

REPEATS_UNDER = {0.1: 5, 1.0: 3}  # by default, for a first run of less than so many seconds


def repeated(run: Callable[[], Outcome], repeats: int | None) -> Outcome:
    """One solution for all the runs, with their median time. It is verified only if all are."""
    first = run()
    if first.status is Status.skipped:
        return first
    runs = [first, *(run() for _ in range((repeats or _usual_repeats(first)) - 1))]
    by_time = sorted(runs, key=lambda each: each.seconds)
    middle = by_time[(len(runs) - 1) // 2 : len(runs) // 2 + 1]
    unverified = [each for each in runs if not each.status.verified]
    shown = middle[0]
    if 0 < len(unverified) < len(runs):
        count = f"{len(unverified)} of {len(runs)} runs fell short."
        shown = replace(unverified[0], message=f"{count} " + unverified[0].message)
    return replace(
        shown,
        timings=Timings(*map(fmean, zip(*(each.timings for each in middle), strict=True))),
        cpu_seconds=median(each.cpu_seconds for each in runs),
        runs=tuple(each.seconds for each in runs),
    )


def _usual_repeats(first: Outcome) -> int:
    if first.status in (Status.failed, Status.time_limit):  # such a time says nothing
        return 1
    return next((count for under, count in REPEATS_UNDER.items() if first.seconds < under), 1)
