"""Kernel values among the active rows, kept in a bounded cache where that pays."""

import numpy as np

from qpsvm.core.arrays import Floats, Indices, read_only
from qpsvm.core.gram import Gram, gather
from qpsvm.core.summation import add_rows
from qpsvm.core.threads import parallel_map, spans

# Rough nanoseconds a value.
READING, STORING, COSTLY = 0.2, 2.5, 3.0


class KernelRows:
    """K[rows][:, rows], addressed by position.

    A row is cached once it has been asked for often enough to repay storing it. A full cache keeps
    what it has: SMO cycles through the free rows, so any row evicted would soon be needed.
    """

    def __init__(self, gram: Gram, rows: Indices, cache_bytes: float) -> None:
        self.gram, self.rows, self.cache_bytes = gram, rows, cache_bytes
        width = 64 * (len(rows) // 60 + 1) + 16  # with room for newcomers
        capacity = min(width, int(cache_bytes) // (width * np.dtype(gram.real).itemsize))
        self.cache = np.empty((capacity, width), gram.real)  # pages are mapped on first use
        self.slot_of, self.uses = np.full(len(rows), -1), np.zeros(len(rows), np.intp)
        self.filled = 0
        self.patience = STORING / max(gram.nanoseconds - READING, 0.01)

    @property
    def nanoseconds(self) -> float:
        """The rough cost of using one value."""
        return READING if self.filled else self.gram.nanoseconds / 2

    def block(self, chosen: Indices, columns: Indices) -> Floats:
        if self.gram.nanoseconds < COSTLY:  # scattered reads of the cache would cost more
            return self.gram.block(self.rows[chosen], self.rows[columns])
        out = np.empty((len(chosen), len(columns)), self.gram.real)
        slots = self._slots(chosen, due=True)
        known, new = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
        _copy(self.cache, slots[known], columns, out, known)
        self.gram.fill(self.rows[chosen[new]], self.rows[columns], out, new)
        return out

    def sums(self, weights: Floats, chosen: Indices) -> Floats:
        """weights @ K[chosen]."""
        self.uses[chosen] += 1
        slots = self._slots(chosen, due=self.uses[chosen] > self.patience)
        out = self.gram.sums(weights[slots < 0], self.rows[chosen[slots < 0]], self.rows)
        cache, weights, slots = read_only(self.cache), weights[slots >= 0], slots[slots >= 0]
        if len(slots):
            parallel_map(
                lambda span: add_rows(cache, slots, weights, span.start, out[span]),
                spans(len(out), READING * len(slots) * len(out), 64),
            )
        return out

    def _slots(self, chosen: Indices, due: Floats | bool) -> Indices:
        """Cache the rows that are due, as far as there is room. Rows not cached have slot -1."""
        new = chosen[(self.slot_of[chosen] < 0) & due][: len(self.cache) - self.filled]
        if len(new):
            self.slot_of[new] = slots = np.arange(self.filled, self.filled + len(new))
            self.gram.fill(self.rows[new], self.rows, self.cache, slots)
            self.filled += len(new)
        return self.slot_of[chosen]

    def changed(self, kept: Indices, newcomers: Indices, useful: Floats) -> "KernelRows":
        """The same for the kept rows and then the newcomers. `useful` marks kept rows to keep."""
        rows = np.concatenate([self.rows[kept], newcomers])
        new = KernelRows(self.gram, rows, self.cache_bytes)
        new.uses[: len(kept)] = self.uses[kept]
        cached = np.flatnonzero(self.slot_of[kept] >= 0)
        if len(kept) == len(self.rows) and len(rows) <= self.cache.shape[1]:
            new.cache, new.filled, slots = self.cache, self.filled, self.slot_of[cached]
        else:
            spare = self.cache_bytes - self.cache[: self.filled].nbytes  # both exist for a moment
            room = min(len(new.cache), int(spare) // new.cache.strides[0]) if len(new.cache) else 0
            cached = cached[useful[cached]][: room if self.gram.nanoseconds > COSTLY else 0]
            new.filled, slots = len(cached), np.arange(len(cached))
            _copy(self.cache, self.slot_of[kept[cached]], kept, new.cache, slots)
        new.slot_of[cached] = slots
        self.gram.fill(rows[cached], newcomers, new.cache, slots, len(kept))
        return new


def _copy(cache: Floats, slots: Indices, columns: Indices, out: Floats, places: Indices) -> None:
    if len(slots):
        parallel_map(
            lambda span: gather(read_only(cache), slots[span], columns, out, places[span], 0),
            spans(len(slots), 2.0 * len(slots) * len(columns)),
        )
