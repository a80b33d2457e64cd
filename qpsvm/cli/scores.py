"""How well predictions fit, in one line for each task."""

import math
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
    if data.y is None:
        return ""
    predicted, y = predicted[data.labelled], data.y[data.labelled]
    if data.schema.task == "regression":
        rmse, r2 = errors(predicted, y.astype(float), weights)
        return f"RMSE: {rmse:.6g}, R^2: {'undefined' if math.isnan(r2) else f'{r2:.6g}'}"
    spell = data.schema.spell
    right = sum(map(str.__eq__, spell(predicted.tolist()), spell(y.tolist())))
    return f"Accuracy: {100 * right / len(y):.6g}% ({right}/{len(y)})"


def errors(
    predicted: "np.ndarray", y: "np.ndarray", weights: "np.ndarray | None"
) -> tuple[float, float]:
    """RMSE and R^2, which is NaN where the targets do not vary."""
    import numpy as np
    from scipy.linalg import norm

    shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    deviations = y - y[shares.argmax()]  # from here, equal targets have no spread at all
    # SciPy's norm neither overflows nor underflows, whatever the targets' size.
    rmse = float(norm(np.sqrt(shares) * (predicted - y), check_finite=False))
    spread = float(norm(np.sqrt(shares) * (deviations - shares @ deviations)))
    return rmse, 1 - (rmse / spread) * (rmse / spread) if spread else math.nan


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
