"""The best intercept for a given w."""

import numpy as np

from qpsvm.common.arrays import Floats


def best_intercepts(kinks: Floats, y: Floats, upper: Floats) -> tuple[float, float]:
    """The interval of b that minimises sum_i upper_i max(0, y_i (kinks_i - b)).

    Its slope starts at minus the positive class's weight, and rises by upper_i at each kink.
    For the hard margin, the best b is the one that makes the least margin largest.
    """
    kinks, y, upper = kinks[upper > 0], y[upper > 0], upper[upper > 0]
    if np.isinf(upper[0]):
        middle = float(kinks[y > 0].max() + kinks[y < 0].min()) / 2
        return middle, middle
    order = np.argsort(kinks)
    # Adding each class from its own end keeps small weights from being lost among large ones.
    negative_below = np.cumsum((upper * (y < 0))[order])[:-1]
    positive_above = np.cumsum((upper * (y > 0))[order][::-1])[::-1][1:]
    falling = np.count_nonzero(negative_below < positive_above * (1 - 1e-12))
    not_rising = np.count_nonzero(negative_below <= positive_above * (1 + 1e-12))
    return float(kinks[order[falling]]), float(kinks[order[not_rising]])
