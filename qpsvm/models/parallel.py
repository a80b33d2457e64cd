"""Many solves at once, which all stop when the caller is interrupted."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from qpsvm.common.cancelling import cancelled_by
from qpsvm.numerics.threads import parallel_map, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[int, int], None]  # told how many items are done, and how many there are


def threads_for(items: Sequence[Item]) -> int:
    """How many of these solves run at once, and so share the memory."""
    return min(thread_count(), len(items))


def map_solves(
    function: Callable[[Item], Result], items: Sequence[Item], progress: Progress | None = None
) -> list[Result]:
    caller, over = threading.get_ident(), threading.Event()
    finished: list[None] = []

    def run(item: Item) -> Result:
        if threading.get_ident() == caller:
            result = function(item)
        else:
            with cancelled_by(over):
                result = function(item)
        finished.append(None)
        if progress:
            progress(len(finished), len(items))
        return result

    try:
        return parallel_map(run, items)
    finally:
        over.set()
