"""Rows that lack a number or a label."""

import numpy as np

from qpsvm.common.messages import argument
from qpsvm.data.labels import Labels, unlabelled
from qpsvm.data.options import Options
from qpsvm.data.words import count, listing

Masks = dict[str, np.ndarray]  # under a column's name, the rows that have no value in it


def rows_to_use(
    features: Masks, label_name: str, labels: Labels | None, rows: np.ndarray, options: Options
) -> np.ndarray:
    """The mask of the rows to read. Incomplete ones are an error, unless an option settles them."""
    features = {name: mask for name, mask in features.items() if mask.any()}
    missing = {} if options.keep_missing else dict(features)
    if labels is not None and options.needs_labels:
        missing[label_name] = unlabelled(labels)
    incomplete = np.any([np.zeros(len(rows), bool), *missing.values()], axis=0)
    if n := int(incomplete.sum()):
        if n == len(rows) or not options.drop_missing:
            raise ValueError(_complaint(missing, features, incomplete, rows, options))
        places = listing(map(str, rows[incomplete]), most=5)
        options.notes.append(f"left out {count(n, 'row')} with missing values ({places})")
    if gaps := _emptiest({name: mask[~incomplete] for name, mask in features.items()}):
        options.notes.append(f"values are missing in {gaps}")
    return ~incomplete


def _complaint(
    missing: Masks, features: Masks, incomplete: np.ndarray, rows: np.ndarray, options: Options
) -> str:
    first, n = np.argmax(incomplete), int(incomplete.sum())
    column = next(name for name, mask in missing.items() if mask[first])
    message = f"row {rows[first]} has no value for {column}"
    if n == len(rows):
        message += ", and no row is complete"
    else:
        verb = "passes over" if options.schema else "leaves out"
        message += "; " + argument("drop_missing", True)
        message += f" {verb} such rows ({n:,} of {len(rows):,})"
    if features and not options.keep_missing:
        message += "; a model that was trained with " if options.schema else "; "
        message += argument("keep_missing", True)
        message += " keeps every row, to fill in its missing numbers"
    return message + f"; most gaps: {_emptiest(missing)}"


def _emptiest(missing: Masks) -> str:
    sizes = {name: size for name, mask in missing.items() if (size := int(mask.sum()))}
    worst = sorted(sizes, key=lambda name: -sizes[name])
    return listing((f"{name} ({sizes[name]:,})" for name in worst), most=5)
