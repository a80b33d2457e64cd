"""Kernel values among the active rows, kept in a bounded cache where that pays."""

import numpy as np

from qpsvm.common.arrays import Floats, Indices, read_only
from qpsvm.kernels.gram import Gram, gather, map_pages, tiles
from qpsvm.numerics.costs import COSTLY, READING, STORING, scattering
from qpsvm.numerics.summation import add_rows
from qpsvm.numerics.threads import parallel_map, spans


def cache_memory(gram: Gram, size: int, cache_bytes: float) -> Floats:
    """The space that all caches of one search share. Its pages are mapped on first use."""
    return np.empty(
        min(_width(size) ** 2, int(cache_bytes) // np.dtype(gram.real).itemsize), gram.real
    )


def _width(size: int) -> int:
    return 64 * (size // 58 + 1) + 16  # with room for newcomers, and never a power of two


class KernelRows:
    """K[rows][:, rows], addressed by position.

    A row is cached once it has been asked for often enough to repay storing it. A full cache keeps
    what it has: SMO cycles through the free rows, so any row evicted would soon be needed.
    """

    def __init__(self, gram: Gram, rows: Indices, memory: Floats) -> None:
        self.gram, self.rows, self.memory = gram, rows, memory
        width = _width(len(rows))
        capacity = min(width, len(memory) // width)
        self.cache = memory[: capacity * width].reshape(capacity, width)
        self.slot_of, self.uses = np.full(len(rows), -1), np.zeros(len(rows), np.intp)
        self.filled = 0
        self.patience = STORING / max(gram.nanoseconds - READING, 0.01)

    @property
    def nanoseconds(self) -> float:
        """The rough cost of using one value."""
        return READING if self.filled else self.gram.nanoseconds / 2

    def whole(self) -> Floats:
        """Every row, in order, with spare columns on the right. They must all fit in the cache."""
        every = np.arange(len(self.rows))
        misplaced = every[self.slot_of != every]
        self.gram.fill(self.rows[misplaced], self.rows, self.cache, misplaced)
        self.slot_of, self.filled = every, len(every)
        return self.cache

    def block(self, chosen: Indices, columns: Indices) -> Floats:
        if self.gram.nanoseconds < COSTLY and not self.gram.scattered:  # cheaper than the cache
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
        if not self.filled:
            return self.gram.sums(weights, self.rows[chosen], self.rows)
        out = self.gram.sums(weights[slots < 0], self.rows[chosen[slots < 0]], self.rows)
        cache, weights, slots = read_only(self.cache), weights[slots >= 0], slots[slots >= 0]
        if len(slots):
            parallel_map(
                lambda span: add_rows(cache, slots, weights, span.start, out[span]),
                spans(len(out), READING * len(slots) * len(out), 64),
                uses_blas=False,
            )
        return out

    def _slots(self, chosen: Indices, due: Floats | bool) -> Indices:
        """Cache the rows that are due, as far as there is room. Rows not cached have slot -1."""
        new = chosen[(self.slot_of[chosen] < 0) & due][: len(self.cache) - self.filled]
        if len(new):
            self.slot_of[new] = slots = np.arange(self.filled, self.filled + len(new))
            map_pages(self.cache[self.filled : self.filled + len(new)])
            self.gram.fill(self.rows[new], self.rows, self.cache, slots)
            self.filled += len(new)
        return self.slot_of[chosen]

    def changed(self, kept: Indices, newcomers: Indices, useful: Floats) -> "KernelRows":
        """The same for the kept rows and then the newcomers. `useful` marks kept rows to keep."""
        rows = np.concatenate([self.rows[kept], newcomers])
        new = KernelRows(self.gram, rows, self.memory)
        new.uses[: len(kept)] = self.uses[kept]
        old_slots = self.slot_of[kept]
        cached = np.flatnonzero(old_slots >= 0)
        if len(kept) == len(self.rows) and len(rows) <= self.cache.shape[1]:
            new.cache, new.filled, slots = self.cache, self.filled, old_slots[cached]
        else:
            # Shorter rows are moved down in place. Cheap or longer ones are simply made again.
            worth_moving = (
                self.gram.nanoseconds > COSTLY and new.cache.shape[1] <= self.cache.shape[1]
            )
            cached = cached[useful[cached]][: len(new.cache) if worth_moving else 0]
            cached = cached[np.argsort(old_slots[cached])]
            new.filled, slots = len(cached), np.arange(len(cached))
            for part in tiles(len(cached), 64):
                moved = self.cache[old_slots[cached[part]]].take(kept, axis=1)
                new.cache[slots[part], : len(kept)] = moved
        new.slot_of[cached] = slots
        self.gram.fill(rows[cached], newcomers, new.cache, slots, len(kept))
        return new


def _copy(cache: Floats, slots: Indices, columns: Indices, out: Floats, places: Indices) -> None:
    if len(slots):
        parallel_map(
            lambda span: gather(read_only(cache), slots[span], columns, out, places[span], 0),
            spans(len(slots), scattering(len(slots) * len(columns))),
            uses_blas=False,
        )
