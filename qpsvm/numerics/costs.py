"""The cost model, in rough nanoseconds on one core.

Methods are chosen by these counts and never by a clock, so that a run can be repeated.
"""

# One kernel value: to read it from a cache, to put it there, to gather it from a stored matrix, and
# to get it from a user's function.
READING, STORING, GATHERING, CALLING = 0.2, 1.0, 0.45, 20.0
COSTLY = 3.0  # past this, scattered reads of a cache beat making a value again
WORTH_KEEPING = 3 * COSTLY  # past this, one Gram matrix for solver and verifier repays its memory
LONGEST_KEEPING = 5e9  # for making that matrix, which a time limit cannot stop halfway
EXTENDING = 4.0  # how many times as much a value costs in pairs of doubles
BETWEEN_LOOKS = 5e7  # on each thread, for a sum that has a deadline to look at
OVERRUN = 2e8  # how far past a deadline a step that cannot be stopped may be expected to end

# Threads: the least job to share, the least piece, and the pieces' usual and greatest lengths.
SHARED_JOB, LEAST_PIECE, USUAL_PIECE, LONGEST_PIECE = 3e5, 7e4, 2e6, 5e7

RATIONAL_CELL = 1.5e3  # turning a double into an exact number

NEWTON_OVERHEAD = 3e6  # of one Newton phase in SMO, however small


def panel_value(entries: float, width: int, itemsize: int) -> float:
    per_entry = 0.006 if width < 150 else 0.012  # a taller panel leaves the first cache
    return (0.1 + per_entry * entries) * itemsize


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


def smo_round(size: int, steps: int) -> float:
    """Choosing a working set, fetching its block, and taking these steps on it."""
    return 1e5 + size * (steps + size) / 2


def newton_phase(size: float, itemsize: int) -> float:
    """Fetching and factorising a block, and pivoting on it."""
    return NEWTON_OVERHEAD + itemsize * (3 * size**2 + size**3 / 700)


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
