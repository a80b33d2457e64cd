"""Adding up many terms with an error that does not grow with their number."""

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.numerics.compiled import compiled, internal

RUN = 16  # terms added plainly before their sum is carried over without error
SAFETY = 1.01  # on error bounds: covers terms of second order, and their own rounding


@internal
def two_sum(a: float, b: float) -> tuple[float, float]:
    """a + b rounded, and exactly what the rounding lost (Knuth)."""
    total = a + b
    b_kept = total - a
    return total, (a - (total - b_kept)) + (b - b_kept)


@compiled
def accurate_sum(terms: Floats) -> float:
    """The sum as if added in twice the precision and then rounded."""
    total = lost = 0.0
    for term in terms:
        total, error = two_sum(total, term)
        lost += error
    return total + lost


@internal
def carry(part: Floats, total: Floats, lost: Floats) -> None:
    """Move `part` into `total`, and what that rounds away into `lost`."""
    for j in range(len(total)):
        total[j], error = two_sum(total[j], np.float64(part[j]))
        lost[j] += error
        part[j] = 0


@compiled
def add_rows(matrix: Floats, rows: Indices, weights: Floats, offset: int, sums: Floats) -> None:
    """sums += weights @ matrix[rows, offset : offset + len(sums)]."""
    real = matrix.dtype.type
    part, lost = np.empty(len(sums), real), np.empty(len(sums))  # np.zeros is slow to compile
    for j in range(len(sums)):
        part[j] = lost[j] = 0
    first, last = np.uint64(offset), len(rows) - 1
    for s in range(0, len(rows), 4):  # four streams at once keep the memory busy
        p, q, r, t = rows[s], rows[min(s + 1, last)], rows[min(s + 2, last)], rows[min(s + 3, last)]
        a, b = real(weights[s]), real(weights[s + 1] if s + 1 <= last else 0)
        c, d = (
            real(weights[s + 2] if s + 2 <= last else 0),
            real(weights[s + 3] if s + 3 <= last else 0),
        )
        for j in range(np.uint64(len(part))):
            k = first + j
            part[j] += a * matrix[p, k] + b * matrix[q, k] + c * matrix[r, k] + d * matrix[t, k]
        if (s + 4) % RUN == 0 or s + 4 > last:
            carry(part, sums, lost)
    for j in range(len(sums)):
        sums[j] += lost[j]
