"""What a column of a table could be: a feature, a label of classes, or a numeric target.

Each function gives the reason against, or None.
"""

import re

from qpsvm.data.labels import most_classes
from qpsvm.data.table import Field
from qpsvm.data.words import as_number, fold

NAMING_ROWS = ("identifier", "saved index")  # among the reasons of `why_no_feature`
_INDEX_NAME = re.compile(r"(?i)unnamed: ?\d+(\.\d+)?|index|idx|level_0|row ?(names?|number)?|#")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|no\.?|nr\.?|uuid|identifier|code number)|id[\W_].*|(row|user|sample)id)"
    r"|.*[a-z]I[dD]|.*(编号|序号|学号|編號|番号)"
)


def why_no_target(field: Field) -> str | None:
    if field.holds_dates:
        return "holds dates"
    if field.holds_text:
        return "holds categories or text"
    return "numbers the rows" if why_no_feature(field) else None


def why_no_label(field: Field) -> str | None:
    n, declared = len(field.rows), field.kind == "nominal"
    most = n if declared else most_classes(n)
    if len(field.cells[: int(8 * most)].unique()) > 4 * most:  # spare the full count
        return f"has more than {int(most):,} different values"
    size = sum(map(bool, field.coded().values))
    if size < 2:
        return "has only one value"
    if size > most:
        return f"has {size:,} different values"
    if field.holds_dates:
        return "holds dates"
    as_classes = declared or (field.word in ("class", "label", "labels") and 2 * size <= n)
    if size > 2 and field.holds_fractions and not as_classes:
        return f"has {size:,} different values, with fractions"
    return None


def why_no_feature(field: Field) -> str | None:
    if field.kind == "nominal":
        return None
    if field.holds_dates:
        return "dates"
    if field.holds_text and _is_prose(field):
        return "free text"
    if field.heading is None and field.position == 1 and _counts_rows(field):
        return "saved index"
    unnamed_first = field.heading == "" and field.position == 1
    suspect = named_as_identifier(field) or (field.holds_text and len(field.rows) >= 10)
    if (suspect or unnamed_first) and tells_rows_apart(field):
        is_index = unnamed_first or _INDEX_NAME.fullmatch(field.heading or "")
        return "saved index" if is_index else "identifier"
    return None


def named_as_identifier(field: Field) -> bool:
    return any(name.fullmatch(field.heading or "") for name in (_INDEX_NAME, _ID_NAME))


def tells_rows_apart(field: Field) -> bool:
    """Whether it holds words or whole numbers that are nearly all distinct, or is called "id"."""
    if not (field.holds_text or field.holds_whole_numbers):
        return False
    return fold(field.heading or "") == "id" or field.n_distinct > 0.9 * len(field.rows)


def _is_prose(field: Field) -> bool:
    wordy = 2 * sum(len(cell.split()) > 3 for cell in field.sample) > len(field.sample)
    return wordy and field.n_distinct > max(len(field.rows) / 2, 3)


def _counts_rows(field: Field) -> bool:
    first = as_number(str(field.cells[0].as_py()))
    if first not in (0, 1) or len(field.rows) < 10:
        return False
    return all(as_number(str(cell.as_py())) == i for i, cell in enumerate(field.cells, int(first)))
