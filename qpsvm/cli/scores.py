"""How well predictions fit, in one line for each task."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

    from qpsvm.data.dataset import Dataset


def score_line(
    predicted: "np.ndarray", data: "Dataset", weights: "np.ndarray | None" = None
) -> str:
    """Nothing, if that would take labels and the file has none."""
    if data.schema.task == "detection":
        return _outliers(predicted < 0, data)
    if data.y is None or not data.labelled.any():
        return ""
    predicted, y = predicted[data.labelled], data.y[data.labelled]
    if data.schema.task == "regression":
        y = y.astype(float)
        error, deviation = rmse(predicted - y, weights), spread(y, weights)
        r2 = f"{1 - error / deviation * (error / deviation):.6g}" if deviation else "undefined"
        return f"RMSE: {error:.6g}, R^2: {r2}"
    spell = data.schema.spell
    right = sum(map(str.__eq__, spell(predicted.tolist()), spell(y.tolist())))
    return f"Accuracy: {100 * right / len(y):.6g}% ({right}/{len(y)})"


def rmse(errors: "np.ndarray", weights: "np.ndarray | None") -> float:
    import numpy as np
    from scipy.linalg import norm  # which neither overflows nor underflows

    shares = 1 / len(errors) if weights is None else weights / weights.sum()
    return float(norm(np.sqrt(shares) * errors, check_finite=False))


def spread(y: "np.ndarray", weights: "np.ndarray | None") -> float:
    """The standard deviation, which is exactly 0 for equal targets."""
    import numpy as np

    deviations = y - y[0 if weights is None else weights.argmax()]
    return rmse(deviations - np.average(deviations, weights=weights), weights)


def _outliers(outside: "np.ndarray", data: "Dataset") -> str:
    """With their number for each label, since no label is known to be the normal one."""
    import numpy as np

    from qpsvm.data.words import listing, quote

    line = f"Outliers: {100 * outside.mean():.6g}% ({outside.sum()}/{len(outside)})"
    if data.y is None:
        return line
    labels, codes = np.unique(data.y[data.labelled], return_inverse=True)
    if not 1 < len(labels) <= 10:
        return line
    counts = zip(
        labels, np.bincount(codes, outside[data.labelled]), np.bincount(codes), strict=True
    )
    each = (f"{quote(label)} ({found:.0f}/{size})" for label, found, size in counts)
    return f"{line}; by label: {listing(each, most=10)}"
