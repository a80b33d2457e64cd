"""The cost model, in rough nanoseconds on one core.

Methods are chosen by these counts and never by a clock, so that a run can be repeated.
"""

from typing import Any

from qpsvm.numerics.lanes import BYTES

# One kernel value: to read it from a cache, to put it there, to gather it from a stored matrix, and
# to get it from a user's function.
READING, STORING, GATHERING, CALLING = 0.2, 1.0, 0.45, 20.0
PACKING = 20  # laying out a column for its kernel values costs as much as this many of them
COSTLY = 3.0  # past this, scattered reads of a cache beat making a value again
WORTH_MIRRORING = 1.0  # past this, using a value in both of its places beats making it twice
WORTH_SCREENING = 1e7  # of a pass in doubles, past which a pass in float32 should go first
WORTH_KEEPING = 2.0  # past this, one Gram matrix for solver and verifier repays its memory
LONGEST_KEEPING = 5e9  # for making that matrix, which a time limit cannot stop halfway
EXTENDING = 5.0  # how many times as much a value costs in pairs of doubles
BETWEEN_LOOKS = 5e7  # on each thread, for a sum that has a deadline to look at
OVERRUN = 2e8  # how far past a deadline a step that cannot be stopped may be expected to end

# Threads: the least job to share, the least piece, and the pieces' usual and greatest lengths.
SHARED_JOB, LEAST_PIECE, USUAL_PIECE, LONGEST_PIECE = 1e5, 4e4, 2e6, 5e7

RATIONAL_CELL = 1.5e3  # turning a double into an exact number

NEWTON_OVERHEAD = 1.5e6  # of one Newton phase in SMO, however small


def panel_value(entries: float, width: int, itemsize: int) -> float:
    if width >= 150:  # so tall a panel leaves the first cache
        return (0.1 + 0.012 * entries) * itemsize
    return (0.1 + 0.006 * entries) * itemsize * 256 / BYTES


def product_value(width: int, itemsize: int) -> float:
    return (0.1 + 0.005 * width) * itemsize


def streaming(values: float) -> float:
    """Adding up whole rows of a stored matrix."""
    return 0.5 * values


def scattering(values: float) -> float:
    """Copying a block out of a cache."""
    return 2.0 * values


def mapping(size: int) -> float:
    """Touching this many bytes of fresh memory."""
    return size / 10


def projecting(rows: int, entries: float) -> float:
    """X w."""
    return rows * (1 + 0.4 * entries)


def smo_round(size: int) -> float:
    """Choosing a working set, and fetching its block."""
    return 2e5 + size * size


def smo_steps(size: int, steps: int, itemsize: int) -> float:
    return steps * (30 + size * itemsize / 6)


def active_set(size: int, free: int) -> float:
    """The active-set method on a block: a factor, and then a change for every fourth variable."""
    return (size * size + pivoting(free) / 2 + size / 4 * free * (size / 5 + free)) / 3


def ranking(size: int, nanoseconds: float) -> float:
    """Finding the rank of a block."""
    return size * size * (nanoseconds + size / 150)


def low_rank_solve(rows: int, rank: float) -> float:
    """Making a factor of a kernel, and solving the linear problem on it."""
    return 3e6 + rows * (200 + 15 * rank + rank * rank / 3) + rank**3


def newton_phase(size: float, itemsize: int) -> float:
    """Fetching and factorising a block, and pivoting on it."""
    return NEWTON_OVERHEAD + itemsize * (1.5 * size**2 + size**3 / 1400)


def few_rows(rows: int, entries: float, coefficients: int, blocks: int) -> bool:
    """Whether to predict row by row from a model of this size, and not by tiles."""
    return 0.3 * rows * (entries + coefficients) < 2e5 + 4e4 * blocks + 3 * entries + coefficients


def pivoting(free: int) -> float:
    """The factor that the active-set method starts from, made row by row."""
    return free**3 / 12


def guessing_weights(work: float) -> float:
    """For a hull point, given rows x equations x the smaller. A large one takes a quicker way."""
    return max(min(work, 1e9), work / 6)


def eliminating(work: float) -> float:
    """Solving for those weights in exact arithmetic."""
    return 50 * work


# The linear solvers: the Python around one Newton step, and around one look at all the rows.
LINEAR_STEP, LINEAR_LOOK = 2e5, 3e5
SWEEPS_OVERHEAD = 2e6  # of a solve by coordinate descent, however small
LONGEST_SWEEPS = 4e8  # between looks at the clock
LINE_SEARCH, JUDGING = 2.0, 20.0  # one variable: at one trial length, and in a look
SHARED_SUM = 30.0  # the work in a piece of a sum that repays each entry of its own result


def row_product(dense: float, sparse: float) -> float:
    """Multiplying a vector by a row with this many entries of each kind, or adding it to one."""
    return 4 + 0.4 * dense + 1.2 * sparse


def coordinate_step(row: float) -> float:
    """A step on a row taken at random, given the cost of one product with it."""
    return 30 + 2 * row


def dense_cross_product(width: int) -> float:
    """Adding one row's outer product to a triangle, as part of a matrix product."""
    return 10 + width + width**2 / 35


def sparse_cross_product(entries: float) -> float:
    return 10 + 3 * entries + 0.7 * entries**2


def cholesky(size: float) -> float:
    """Copying a matrix and factorising it."""
    return 6 * size**2 + size**3 / 90


def iteration(rows: int, row: float, width: int) -> float:
    """One of conjugate gradients, given the cost of one product with a row."""
    return 2e4 + 1.6 * rows * row + 6 * width


def product_of_rows(entries: float) -> float:
    return 2 + 0.08 * entries


def linear_step(rows: int, row: float) -> float:
    """A Newton step's line search, and following it, on this many rows."""
    return LINEAR_STEP + rows * (1.5 * row + 4 * LINE_SEARCH)


def look(rows: int, row: float) -> float:
    """Making every residual of a linear solver, and judging them."""
    return LINEAR_LOOK + rows * (row + JUDGING)


def exact_block(size: int) -> float:
    """Steps in pairs on a Gram block, and then factorising its free part."""
    return 2e5 + 15 * size**2 + size**3 / 20


def pivots(count: int, size: int) -> float:
    return 0.5 * count * size**2


def batched_pair(values: Any, nanoseconds: float) -> Any:
    """Solving a pair of classes in a batch, which makes these kernel values for it."""
    return values * (nanoseconds + 2)


def solved_pair(rows: Any, nanoseconds: float, linear: bool) -> Any:
    """Solving it alone, which makes only the values that it needs."""
    return 3e6 + rows * nanoseconds * (200 if linear else rows / 4)


SIGMOID_VALUE = 150.0  # one value's share in fitting a sigmoid, over all of Newton's steps
LONGEST_BATCHED = 2e7  # of a linear part in compiled code, which looks at no clock


def compiled_step(rows: int, row: float, width: int) -> float:
    """A Newton step with no Python around it, given the cost of one product with a row."""
    return rows * (row + 4 * LINE_SEARCH) + cholesky(width)
