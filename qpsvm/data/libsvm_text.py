"""LIBSVM text: a label and index:value pairs on each line."""

import io
import re
from dataclasses import replace

import numpy as np
from scipy import sparse

from qpsvm.data import serials
from qpsvm.data.categories import Coded
from qpsvm.data.dataset import Dataset, Schema
from qpsvm.data.matrices import MAX_FEATURES, TOO_WIDE, matrix_dataset
from qpsvm.data.options import FROM_0, FROM_1, Options
from qpsvm.data.words import count, quote

_PAIR = r"(qid:\S+|\d+:[^\s,;:]*(,\d+)?)"
_ROW_START = re.compile(rf"([+-]?[^\s:;/-]+((?<=[\d.][eE])-\d+)?\s+)?{_PAIR}($|\s+[^\s:]+:)")


def is_libsvm(start: bytes, schema: Schema | None) -> bool:
    """Whether most of the first lines that hold more than a label hold index:value pairs."""
    lines = start.decode(errors="ignore").splitlines()
    lines = [line.partition("#")[0].strip() for line in lines]
    lines = [line for line in lines if re.search(r"[\s,;|:]", line)][:50]
    if not lines:  # bare labels, or a table of one column
        return schema is not None and schema.any_width and schema.n_features > 1
    return 2 * sum(bool(_ROW_START.match(line)) for line in lines) >= len(lines)


def read_libsvm(text: bytes, options: Options) -> Dataset:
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
    coded = Coded.of(labels, rows := np.array(places), options.known_labels)
    for value in coded.values:
        if "," in value:
            row = coded.first_row(value)
            raise ValueError(f"row {row} has several labels, {quote(value)}, and may have only one")
    if options.precomputed:  # LIBSVM's manual writes a test row's serial number as 0:?
        pairs = [re.sub(r"^0:\?", "0:0", line) for line in pairs]

    X = parse_pairs(pairs, rows)
    if serials.in_index_0(X, options):
        options.notes.append("a kernel matrix, with serial numbers at index 0")
        data = matrix_dataset(serials.kernel_values(X, options), coded, rows, 1, options)
        data = replace(data, serials=X[np.isin(rows, data.rows), :1].toarray().ravel())
        return data if options.schema else serials.squared(data)
    base = _index_base(X, options)
    return matrix_dataset(_counted_from(base, X, options), coded, rows, base, options)


def parse_pairs(lines: list[str], rows: np.ndarray) -> sparse.csr_matrix:
    """A matrix whose column j holds index j, with the zeros that the file spells out."""
    from sklearn.datasets import load_svmlight_file

    try:
        content = io.BytesIO(("0 " + "\n0 ".join(lines)).encode())
        X = load_svmlight_file(content, zero_based=True)[0]
        if X.shape[1] <= MAX_FEATURES + 1:
            return X
        cause = TOO_WIDE
    except OverflowError:
        cause = TOO_WIDE
    except ValueError as error:
        cause = f"expected index:value pairs with rising indices ({str(error)[:100]})"
    if len(lines) > 1:  # the parser names no line, so find it by halving
        half = len(lines) // 2
        parse_pairs(lines[:half], rows[:half])
        parse_pairs(lines[half:], rows[half:])
    raise ValueError(f"row {rows[0]}, {quote(lines[0].strip())}: {cause}")


def _index_base(X: sparse.csr_matrix, options: Options) -> int:
    """The index that stands for the first feature."""
    base, schema, has_zero = options.index_base, options.schema, X.indices.min(initial=1) == 0
    if schema is None and base == 1 and has_zero:
        raise ValueError("the file has feature index 0, so leave out " + FROM_1)
    if base is None:
        base = _base_by_schema(X, has_zero, schema, options) if schema else int(not has_zero)
    if base == 0:
        options.notes.append("indices start at 0")
    elif has_zero:
        options.notes.append("index 0 is a feature that training did not have")
    return base


def _base_by_schema(X: sparse.csr_matrix, has_zero: bool, schema: Schema, options: Options) -> int:
    # Indices that stay below the number of features fit the model counted either way.
    fits_both = X.nnz > 0 and X.shape[1] <= schema.n_features
    if schema.index_base == 1 and has_zero and fits_both:
        raise ValueError(
            "the file has feature index 0, and the training file's began at 1. "
            + ("If each index means the same feature in both, give " + FROM_1)
            + ("; if every index here is one lower, give " + FROM_0)
        )
    if schema.precomputed and not has_zero and X.shape[1] == schema.n_features + 1:
        return 1  # a kernel matrix has no features that training lacked
    if schema.index_base is not None:
        return schema.index_base
    if has_zero:
        return 0
    if fits_both:
        advice = FROM_0 + ", as scikit-learn writes them, or " + FROM_1 + ", as LIBSVM does"
        raise ValueError(
            f"the indices run from {X.indices.min()} to {X.shape[1] - 1} and the model has "
            f"{count(schema.n_features, 'feature')}, so whether they start at 0 or 1 cannot be "
            "known: give " + advice
        )
    options.notes.append("indices taken to start at 1")
    return 1


def _counted_from(base: int, X: sparse.csr_matrix, options: Options) -> sparse.csr_matrix:
    """X with index `base` as its first column. A lower index goes after the model's features."""
    indices = X.indices - base
    width = int(indices.max(initial=-1)) + 1
    if options.schema and (below := indices < 0).any():
        width = max(width, options.schema.n_features) + 1
        indices[below] = width - 1
    X = sparse.csr_matrix((X.data, indices, X.indptr), shape=(X.shape[0], width))
    X.eliminate_zeros()
    X.sort_indices()
    return X
