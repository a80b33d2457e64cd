"""The matrices that a batch works in. They are reused: fresh pages cost as much as their use."""

import threading
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.solvers.blocks.two_classes import WORK

MOST_HELD = 1500  # rows in a working set. A pair that needs more is left to `solve`.
MOST_KEPT = 2**26  # bytes that are kept for the next fit. Most of them are never touched.


class Space:
    def __init__(self) -> None:
        self.arrays: dict[Hashable, Floats] = {}

    def shared(self, name: Hashable, height: int, width: int) -> Floats:
        if len(self.arrays.get(name, ())) < height * width:
            self.arrays[name] = np.empty(height * width * 5 // 4)
        return self.arrays[name][: height * width].reshape(height, width)

    def matrix(self, name: str, height: int, width: int) -> Floats:
        """One of this thread's own."""
        return self.shared((name, threading.get_ident()), height, width)

    def for_pairs(self, most: int) -> tuple[Floats, Floats, Floats, Indices]:
        """What `solve_pairs` works in, for pairs of up to this many rows."""
        room = min(most, MOST_HELD)
        lines = self.matrix("lines", room, most)
        block = self.matrix("block", room, room | 1)  # rows of odd length share no cache set
        return lines, block, np.empty((WORK + 9, most)), np.empty((4, most + 1), np.int64)


_idle: deque[Space] = deque(maxlen=1)


@contextmanager
def borrowed_space() -> Iterator[Space]:
    """The last fit's, if it is idle. An error drops it, as a thread may still be writing there."""
    try:
        space = _idle.pop()
    except IndexError:
        space = Space()
    yield space
    if sum(array.nbytes for array in space.arrays.values()) <= MOST_KEPT:
        _idle.append(space)
