"""Rows that lack a number or a label."""

import numpy as np

from qpsvm.data.options import Options, option
from qpsvm.data.words import count, listing

Masks = dict[str, np.ndarray]  # under a column's name, the rows that have no value in it


def rows_to_use(
    features: Masks, label: Masks, rows: np.ndarray, options: Options, notes: list[str]
) -> np.ndarray:
    """The mask of the rows to read. Incomplete ones are an error, unless an option settles them."""
    missing = label if options.keep_missing else features | label
    incomplete = np.zeros(len(rows), dtype=bool)
    for mask in missing.values():
        incomplete |= mask
    if n := int(incomplete.sum()):
        if n == len(rows) or not options.drop_missing:
            raise ValueError(_complaint(missing, missing.keys() - label, incomplete, rows, options))
        places = listing(map(str, rows[incomplete]), most=5)
        notes.append(f"left out {count(n, 'row')} with missing values ({places})")
    if options.keep_missing and (
        gaps := _emptiest({k: m[~incomplete] for k, m in features.items()})
    ):
        notes.append(f"values are missing in {gaps}")
    return ~incomplete


def _complaint(
    missing: Masks, features: set[str], incomplete: np.ndarray, rows: np.ndarray, options: Options
) -> str:
    first, n = np.argmax(incomplete), int(incomplete.sum())
    column = next(name for name, mask in missing.items() if mask[first])
    message = f"row {rows[first]} has no value for {column}"
    if n == len(rows):
        message += ", and no row is complete"
    else:
        verb = "passes over" if options.schema else "leaves out"
        message += f"; {option('drop_missing')} {verb} such rows ({n:,} of {len(rows):,})"
    if any(missing[name].any() for name in features):
        impute = "--impute (keep_missing=True)"
        who = f"a model that was trained with {impute}" if options.schema else impute
        message += f"; {who} keeps every row, to fill in its missing numbers"
    return f"{message}; most gaps: {_emptiest(missing)}"


def _emptiest(missing: Masks) -> str:
    sizes = {name: size for name, mask in missing.items() if (size := int(mask.sum()))}
    worst = sorted(sizes, key=lambda name: -sizes[name])
    return listing((f"{name} ({sizes[name]:,})" for name in worst), most=5)
