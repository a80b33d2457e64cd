"""Many solves at once, which all stop when the caller is interrupted."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from qpsvm.numerics.threads import parallel_map, thread_count
from qpsvm.problems.answers import watch_gap

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[int, int], None]  # told how many items are done, and how many there are


class _Abandoned(BaseException):
    """Unwinds a solve that nobody waits for. `solve` would turn an Exception into a status."""


def threads_for(items: Sequence[Item]) -> int:
    """How many of these solves run at once, and so share the memory."""
    return min(thread_count(), len(items))


def map_solves(
    function: Callable[[Item], Result], items: Sequence[Item], progress: Progress | None = None
) -> list[Result]:
    caller, over = threading.get_ident(), threading.Event()
    finished: list[None] = []

    def stop_if_over(_: float) -> None:
        if over.is_set():
            raise _Abandoned

    def run(item: Item) -> Result:
        if threading.get_ident() == caller:
            result = function(item)
        else:
            with watch_gap(stop_if_over):
                result = function(item)
        finished.append(None)
        if progress:
            progress(len(finished), len(items))
        return result

    try:
        return parallel_map(run, items)
    finally:
        over.set()
