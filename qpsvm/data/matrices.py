"""Files that hold a matrix and its labels: LIBSVM text and .npz."""

import io
import re

import numpy as np
from scipy import sparse

from qpsvm.data.categories import Coded
from qpsvm.data.dataset import Dataset, Schema
from qpsvm.data.labels import complete_rows, known_labels, learn_labels
from qpsvm.data.options import Options, option
from qpsvm.data.words import count, listing, quote

MAX_FEATURES = 60_000_000
_TOO_WIDE = f"a feature index is past the limit of {MAX_FEATURES:,}"
_PAIR = r"(qid:\S+|\d+:[^\s,;:]*(,\d+)?)"
_ROW_START = re.compile(rf"([+-]?[^\s:;/-]+\s+)?{_PAIR}($|\s+[^\s:]+:)")
_ARRAY_NAMES = [("x", "y"), ("data", "target"), ("features", "labels"), ("arr_0", "arr_1")]


def is_libsvm(start: bytes, schema: Schema | None) -> bool:
    """Whether most of the first lines that hold more than a label hold index:value pairs."""
    lines = start.decode(errors="ignore").splitlines()
    lines = [line.partition("#")[0].strip() for line in lines]
    lines = [line for line in lines if re.search(r"[\s,;|:]", line)][:50]
    if not lines:  # bare labels, or a table of one column
        return schema is not None and schema.index_base is not None and schema.n_features > 1
    return 2 * sum(bool(_ROW_START.match(line)) for line in lines) >= len(lines)


def read_libsvm(text: bytes, options: Options, notes: list[str]) -> Dataset:
    # Labels are kept from the parser, which would forget their spelling and refuse text.
    places, labels, pairs = [], [], []
    for place, line in enumerate(map(bytes.decode, text.splitlines()), 1):
        if fields := line.partition("#")[0].split(None, 1):
            unlabelled = ":" in fields[0]
            places.append(place)
            labels.append("" if unlabelled else fields[0])
            pairs.append(" ".join(fields) if unlabelled else "".join(fields[1:]))
    if not places:
        raise ValueError("there are no rows of data")
    rows, coded = np.array(places), Coded.of(labels)
    for value in coded.values:
        if "," in value:
            row = rows[coded.first_row(value)]
            raise ValueError(f"row {row} has several labels, {quote(value)}, and may have only one")

    X = _parse_pairs(pairs, rows)
    base = _index_base(X, options, notes)
    shape = (len(rows), max(int(X.indices.max(initial=-1)) + 1 - base, 0))
    X = sparse.csr_matrix((X.data, X.indices - base, X.indptr), shape=shape)
    X.eliminate_zeros()
    return _dataset(X, coded, rows, base, options, notes)


def _parse_pairs(lines: list[str], rows: np.ndarray) -> sparse.csr_matrix:
    from sklearn.datasets import load_svmlight_file

    try:
        content = io.BytesIO(("0 " + "\n0 ".join(lines)).encode())
        X = load_svmlight_file(content, zero_based=True)[0]
        if X.shape[1] <= MAX_FEATURES + 1:
            return X
        cause = _TOO_WIDE
    except OverflowError:
        cause = _TOO_WIDE
    except ValueError as error:
        cause = f"expected index:value pairs with rising indices ({str(error)[:100]})"
    if len(lines) > 1:  # the parser names no line, so find it by halving
        half = len(lines) // 2
        _parse_pairs(lines[:half], rows[:half])
        _parse_pairs(lines[half:], rows[half:])
    raise ValueError(f"row {rows[0]}, {quote(lines[0].strip())}: {cause}")


def _index_base(X: sparse.csr_matrix, options: Options, notes: list[str]) -> int:
    has_zero = X.indices.min(initial=1) == 0
    base = options.index_base
    if base is None and options.schema is not None:
        base = options.schema.index_base
    if base == 1 and has_zero:
        raise ValueError(
            "the file has feature index 0, but indices were expected to start at 1; if its "
            f"index 0 is the first feature, say so with {option('index_base', '0')}"
        )
    if base == 0 or has_zero:
        notes.append("indices start at 0")
        return 0
    return 1


def read_npz(content: bytes, options: Options, notes: list[str]) -> Dataset:
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            arrays = {name.lower(): archive[name] for name in archive.files}
        if "format" in arrays:
            matrix = sparse.load_npz(io.BytesIO(content))
            if max(matrix.shape) > MAX_FEATURES:
                raise ValueError(_TOO_WIDE)
            if hasattr(matrix, "check_format"):
                matrix.check_format()
            arrays["x"] = sparse.csr_matrix(matrix)
    except Exception as error:  # damage surfaces as almost any exception
        raise ValueError(f"cannot read the arrays: {error}") from error
    for features, labels in _ARRAY_NAMES:
        if features in arrays:
            X, y = arrays[features], arrays.get(labels)
            break
    else:
        if {"header", "intercepts"} <= arrays.keys():
            raise ValueError("this is a model file, where data were expected")
        raise ValueError(f"expected arrays named X and y, found {listing(map(quote, arrays))}")
    if X.ndim != 2 or X.dtype.kind not in "biuf" or not X.shape[0]:
        raise ValueError(f"X must be a matrix of numbers, not {X.dtype} of shape {X.shape}")
    n = X.shape[0]
    if y is not None and y.shape not in ((n,), (n, 1)):
        raise ValueError(f"X has {count(n, 'row')}, but y has shape {y.shape}")
    coded = Coded.of([""] * n if y is None else y.ravel().astype(str).tolist())
    return _dataset(X.astype(np.float64), coded, np.arange(1, n + 1), None, options, notes)


def _dataset(
    X: np.ndarray | sparse.csr_matrix,
    labels: Coded,
    rows: np.ndarray,
    base: int | None,
    options: Options,
    notes: list[str],
) -> Dataset:
    if options.label is not None or options.drop or options.keep or options.categorical:
        raise ValueError("LIBSVM and .npz files have no named columns to choose, drop or keep")
    schema, labelled = options.schema, labels.values != [""]
    if schema is None and not labelled:
        raise ValueError("the file has no labels")
    missing = {"the label": labels.missing} if labelled else {}
    missing |= _missing_features(X, rows, 1 if base is None else base)
    used = complete_rows(missing, rows, options, notes)
    if not used.all():
        X, labels, rows = X[used], labels.take(used), rows[used]

    if schema is None:
        if not X.shape[1]:
            raise ValueError("the file has no features")
        y, schema = learn_labels(labels, rows, Schema(X.shape[1], index_base=base), options)
        return Dataset(X, y, schema, rows)
    if any(column.categories for column in schema.columns):
        raise ValueError("the model was trained on a table with text columns, so it needs a table")
    width = f"the training data had {count(schema.n_features, 'feature')}"
    if base is None and X.shape[1] != schema.n_features:
        raise ValueError(f"X has {count(X.shape[1], 'column')}, but {width}")
    if X.shape[1] > schema.n_features:
        notes.append(width)
    elif isinstance(X, sparse.csr_matrix):
        X.resize(len(rows), schema.n_features)
    return Dataset(X, known_labels(labels, schema, notes) if labelled else None, schema, rows)


def _missing_features(
    X: np.ndarray | sparse.csr_matrix, rows: np.ndarray, base: int
) -> dict[str, np.ndarray]:
    """The rows with a NaN, under the name of the first such feature. Infinity is refused."""
    if np.isfinite(X if isinstance(X, np.ndarray) else X.data).all():
        return {}
    entries = sparse.coo_matrix(X)
    if (infinite := np.isinf(entries.data)).any():
        i, j = entries.row[infinite][0], entries.col[infinite][0]
        raise ValueError(f"row {rows[i]}, feature {j + base}: the value is infinite")
    nan = np.isnan(entries.data)
    return {f"feature {entries.col[nan][0] + base}": np.isin(range(len(rows)), entries.row[nan])}
