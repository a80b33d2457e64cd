"""Training the small pairs of classes together, without a `Problem` or a `solve` for each.

Neighbouring classes form bands. A band's own kernel values are made once, and a piece of work makes
those between two bands and solves their pairs.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats, Indices
from qpsvm.common.cancelling import stop_if_cancelled
from qpsvm.kernels.gram import Gram
from qpsvm.models.batch_loop import Books, Classes, solve_pairs
from qpsvm.models.certificates import constancy
from qpsvm.models.ledger import Ledger
from qpsvm.models.parts import pair_classes
from qpsvm.models.space import borrowed_space
from qpsvm.numerics import costs
from qpsvm.numerics.compiled import clock
from qpsvm.numerics.threads import limit_threads, parallel_map, serial_blas
from qpsvm.problems.answers import report_gap

BAND_ROWS, BAND_CLASSES = 256, 16  # the most in a band, unless it is one class


def small_pairs(sizes: Indices, gram: Gram, linear: bool, cache_bytes: float) -> Indices:
    """The (place, earlier, later) of each pair that is quicker in a batch, and fits the cache."""
    earlier, later = pair_classes(len(sizes))
    pairs = np.empty((len(earlier), 3), np.intp)
    pairs[:, 0], pairs[:, 1], pairs[:, 2] = np.arange(len(pairs)), earlier, later

    def quicker(a: Any, b: Any) -> Any:
        values, each = a * b + (a * a + b * b) / (len(sizes) - 1), gram.nanoseconds
        return costs.batched_pair(values, each) < costs.solved_pair(a + b, each, linear)

    largest, room = 0, cache_bytes / 2
    for size in sorted(sizes.tolist()):  # a band's block is kept throughout
        if (room := room - 8 * size * max(size, BAND_ROWS)) < 0:
            return pairs[quicker(*sizes[pairs[:, 1:].T]) & (sizes[pairs[:, 1:]].max(axis=1) < size)]
        largest = size
    return pairs if largest <= BAND_ROWS else pairs[quicker(*sizes[pairs[:, 1:].T])]


def solve_batch(
    pairs: Indices,
    gram: Gram,
    linear: bool,
    path: Sequence[Ledger],
    start: Ledger | None,
    deadline: float,
    tell: Callable[[int], None],
    chained: bool = True,
) -> None:
    """Enter the pairs in each ledger, from the one before if `chained`. `tell` hears of those done.

    A row whose bounds are both 0 takes no part, and gets its score.
    """
    owners, count = path[0].owners, len(path[0].labels)
    rows = np.argsort(owners, kind="stable")
    starts = owners[rows].searchsorted(np.arange(count + 1))
    bands, heads = _bands(starts.tolist())
    edges = starts[[*heads, count]]
    sizes = np.array(gram.magnitudes), np.array(gram.roundoffs)
    if gram.doubt:  # each value stands for its mirror image too
        sizes[1][:] += gram.doubt / (ROUNDOFF * sizes[0] * sizes[0].min())
    classes = Classes(rows, starts, starts[:-1] - edges[bands], *sizes, linear)
    largest = np.maximum.reduceat(starts[1:] - starts[:-1], heads).tolist()
    first = np.empty((0, 0)) if start is None else _carried(start, path[0])
    flat, unmade = np.zeros((len(path), len(path[0])), bool), set[int]()

    def members(band: int) -> Indices:
        return rows[edges[band] : edges[band + 1]]

    def own_block(band: int) -> Floats:
        own = members(band)
        block = spaces.shared(band, len(own), len(own))
        if clock() < deadline:
            gram.fill(own, own, block, np.arange(len(own)))
        else:  # the clock can step back as compiling ends, and the block is stale
            unmade.add(band)
        return block

    def solve_piece(piece: Indices) -> None:
        down, across = bands[piece[0, 1:]].tolist()
        if unmade or clock() >= deadline:
            return
        between, left, right = own[down], members(down), members(across)
        if down != across:
            between = spaces.matrix("between", len(left), len(right))
            gram.fill(left, right, between, np.arange(len(left)))
        alpha, space = first, spaces.for_pairs(largest[down] + largest[across])
        for ledger, constant in zip(path, flat, strict=True):
            books = Books(
                ledger.losses, ledger.alpha, ledger.scores, ledger.numbers, alpha, constant
            )
            if clock() < deadline:
                stop_if_cancelled()
                report_gap(
                    solve_pairs(piece, classes, own[down], between, own[across], books, space)
                )
            alpha = ledger.alpha if chained else first
        tell(len(piece))

    pieces = [pairs]
    if len(heads) > 1:
        keys = bands[pairs[:, 1]] * count + bands[pairs[:, 2]]
        order = np.argsort(keys, kind="stable")
        pieces = np.split(pairs[order], np.flatnonzero(np.diff(keys[order])) + 1)
        heights = np.diff(edges)[bands]
        pieces.sort(key=lambda piece: -heights[piece[0, 1]] * heights[piece[0, 2]])
    used = sorted({band for piece in pieces for band in bands[piece[0, 1:]].tolist()})
    work = costs.batched_pair(len(rows) ** 2 / 2, gram.nanoseconds) * len(path)
    blas = serial_blas if gram.uses_blas else nullcontext()  # once, and not for each block
    with limit_threads(1 if work < costs.SHARED_JOB else None), blas, borrowed_space() as spaces:
        narrow = [band for band in used if largest[band] <= 4 * BAND_ROWS]
        own = dict(zip(narrow, parallel_map(own_block, narrow), strict=True))
        own |= {band: own_block(band) for band in used if band not in own}  # each on all threads
        parallel_map(solve_piece, pieces)
    for ledger, constant in zip(path, flat, strict=True):
        if constant.any() and (flat_optima := constant & ledger.verified & ledger.has_bounds).any():
            places = np.flatnonzero(flat_optima).tolist()
            ledger.findings.update(dict.fromkeys(places, constancy(ledger.certificate(places[0]))))


def _bands(starts: list[int]) -> tuple[Indices, list[int]]:
    """The band of each class, and the first class of each band."""
    bands, heads = [0], [0]
    for own in range(1, len(starts) - 1):
        if starts[own + 1] - starts[heads[-1]] > BAND_ROWS or own - heads[-1] == BAND_CLASSES:
            heads.append(own)
        bands.append(len(heads) - 1)
    return np.array(bands), heads


def _carried(earlier: Ledger, ledger: Ledger) -> Floats:
    """An earlier fit's multipliers, row by row, if it had the same classes."""
    if earlier.labels != ledger.labels or earlier.against_rest:
        return np.empty((0, 0))
    alpha, n = np.zeros(ledger.alpha.shape), min(len(earlier.owners), len(ledger.owners))
    alpha[:, :n] = earlier.alpha[:, :n]
    return alpha
