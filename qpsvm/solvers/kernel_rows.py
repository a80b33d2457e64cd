"""Kernel values among the active rows, kept in a bounded cache where that pays."""

import numpy as np

from qpsvm.core import panels
from qpsvm.core.arrays import Floats, Indices, read_only
from qpsvm.core.gram import Gram
from qpsvm.core.threads import parallel_map, spans


class KernelRows:
    """K[rows][:, rows], addressed by position. The least recently used rows give way."""

    def __init__(self, gram: Gram, rows: Indices, cache_bytes: float) -> None:
        self.gram, self.rows, self.cache_bytes = gram, rows, cache_bytes
        capacity = int(min(len(rows), cache_bytes // (len(rows) * np.dtype(gram.real).itemsize)))
        self.cache = np.empty((capacity, len(rows)), gram.real)  # pages are mapped on first use
        self.slot_of = np.full(len(rows), -1)
        self.owner, self.last_use = np.full(capacity, -1), np.full(capacity, -1)
        self.filled = self.clock = 0

    def block(self, chosen: Indices) -> Floats:
        if len(chosen) > len(self.cache):
            return self.gram.block(self.rows[chosen])
        return _gathered(
            self.cache, self._slots(chosen), chosen, np.empty((len(chosen),) * 2, self.gram.real)
        )

    def sums(self, weights: Floats, chosen: Indices) -> Floats:
        """weights @ K[chosen]."""
        if len(chosen) > len(self.cache) or (self.slot_of[chosen] < 0).any():
            return self.gram.sums(weights, self.rows[chosen], self.rows)
        slots, out, cache = self.slot_of[chosen], np.zeros(len(self.rows)), read_only(self.cache)
        parallel_map(
            lambda span: panels.add_rows(cache, slots, weights, span.start, out[span]),
            spans(len(out), 0.25 * len(slots) * len(out), 64),
        )
        return out

    def _slots(self, chosen: Indices) -> Indices:
        self.clock += 1
        slots = self.slot_of[chosen]
        self.last_use[slots[slots >= 0]] = self.clock
        missing = chosen[slots < 0]
        if len(missing):
            taken = np.arange(self.filled, self.filled + len(missing))
            if taken[-1] >= len(self.cache):
                taken = np.argpartition(self.last_use, len(missing) - 1)[: len(missing)]
                evicted = self.owner[taken]
                self.slot_of[evicted[evicted >= 0]] = -1
            self.filled += len(missing)
            self.gram.fill(self.rows[missing], self.rows, self.cache, taken)
            self.owner[taken], self.slot_of[missing], self.last_use[taken] = (
                missing,
                taken,
                self.clock,
            )
        return self.slot_of[chosen]

    def narrowed(self, kept: Indices, cache_bytes: float) -> "KernelRows":
        """The same for some of the rows, with what is cached about them."""
        narrow = KernelRows(self.gram, self.rows[kept], cache_bytes)
        spare = self.cache_bytes - self.cache[: self.filled].nbytes  # both exist for a moment
        room = min(len(narrow.cache), int(spare // (len(kept) * self.cache.itemsize)))
        cached = np.flatnonzero(self.slot_of[kept] >= 0)[:room]
        _gathered(self.cache, self.slot_of[kept[cached]], kept, narrow.cache)
        narrow.filled = len(cached)
        narrow.slot_of[cached] = np.arange(len(cached))
        narrow.owner[: len(cached)], narrow.last_use[: len(cached)] = cached, 0
        return narrow


def _gathered(matrix: Floats, rows: Indices, columns: Indices, out: Floats) -> Floats:
    slots, matrix = np.arange(len(rows)), read_only(matrix)
    parallel_map(
        lambda span: panels.gather(matrix, rows[span], columns, out, slots[span], 0),
        spans(len(rows), 1.5 * len(rows) * len(columns)),
    )
    return out
