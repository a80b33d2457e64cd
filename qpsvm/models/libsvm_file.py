"""LIBSVM's model format, in which b is -rho and a positive value favours the earlier label.

LIBLINEAR's has the same kind of header, and then w.
"""

import os
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import ROUNDOFF, Floats, Indices, dense
from qpsvm.common.atomic import atomic_write
from qpsvm.data.dataset import Schema
from qpsvm.data.matrices import MAX_FEATURES
from qpsvm.kernels.formulas import Kernel, make_kernel
from qpsvm.models.model import Model
from qpsvm.models.pairs import from_layout, pair_weights, reordered_pairs, to_layout

PARAMETERS = {
    "linear": (),
    "poly": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}
FAITHFUL = 1e-6  # how far a linear model's decision values may move when written as vectors


def write_libsvm_model(model: Model, path: str | os.PathLike[str]) -> None:
    if obstacle := _obstacle(model):
        raise ValueError(f"LIBSVM's format cannot hold {obstacle}. Use a qpsvm model file instead.")
    kernel, order = model.kernel, model.precedence
    vectors, owners, alpha = _vectors_to_write(model)
    owners = np.argsort(order)[owners]
    listed = np.argsort(owners, kind="stable")
    vectors, coefficients = vectors[listed], to_layout(alpha[order], owners).T[listed]
    header = {
        "svm_type": ["c_svc"],
        "kernel_type": ["polynomial" if kernel.name == "poly" else kernel.name],
        **{name: [getattr(kernel, name)] for name in PARAMETERS[kernel.name]},
        "nr_class": [len(order)],
        "total_sv": [len(owners)],
        "rho": reordered_pairs(model.intercepts, order).tolist(),
        "label": model.classes[order].astype(int).tolist(),
        "nr_sv": np.bincount(owners, minlength=len(order)).tolist(),
        "SV": [],
    }
    zero_based = kernel.name == "precomputed" or (model.schema and model.schema.index_base == 0)
    indices, values = vectors.indices + (0 if zero_based else 1), vectors.data
    with atomic_write(path) as file:
        file.writelines(" ".join([key, *map(str, line)]) + "\n" for key, line in header.items())
        for line, (start, end) in zip(coefficients, pairwise(vectors.indptr), strict=True):
            entries = map("{}:{}".format, indices[start:end].tolist(), values[start:end].tolist())
            file.write(" ".join([*map(str, line.tolist()), *entries]) + "\n")


def _obstacle(model: Model) -> str | None:
    classes = np.array(model.classes.tolist())
    if model.kernel.name not in PARAMETERS:
        return f"a {model.kernel.name} kernel"
    if classes.dtype.kind not in "biuf":
        return "text labels, only whole numbers"
    if (classes % 1).any() or np.abs(classes).max() >= 2.0**31:
        return "labels other than whole numbers below 2^31"
    if model.scaling:
        return "scaling"
    if model.schema and any(column.categories for column in model.schema.columns):
        return "the encoding of text columns"
    return "break_ties=True" if model.break_ties and len(classes) > 2 else None


def _vectors_to_write(model: Model) -> tuple[sparse.csr_array, Indices, Floats]:
    """The vectors, their classes and their multipliers."""
    if model.kernel.name == "precomputed":
        return sparse.csr_array(model.serials[:, None]), model.owners, model.alpha
    if model.w is None or _vectors_give_w(model):
        return sparse.csr_array(model.vectors), model.owners, model.alpha
    earlier, later = np.triu_indices(len(model.classes), 1)  # each w stands as its own vector
    return sparse.csr_array(model.w), later, np.eye(len(model.classes))[:, earlier]


def _vectors_give_w(model: Model) -> bool:
    """Whether LIBSVM's sum over support vectors would give this linear model's values."""
    if len(model.owners) == 0:
        return False
    sizes = dense(abs(model.vectors).max(axis=0)).ravel()
    missed = abs(pair_weights(model.alpha, model.owners, model.vectors) - model.w) @ sizes
    cancelled = ROUNDOFF * (sizes @ sizes) * model.alpha.sum(axis=1).max()
    return bool(missed.max() + cancelled < FAITHFUL)


@dataclass(frozen=True)
class _Text:
    """The words of each header line under its key, and those of each line after the header."""

    header: dict[str, list[str]]
    body: list[list[str]]

    @classmethod
    def of(cls, text: str, last_key: str) -> "_Text":
        lines = [line.split() for line in text.splitlines() if line.strip()]
        if [last_key] not in lines:
            raise ValueError(f"it is cut short: the line {last_key} never comes")
        if not text.rstrip(" \t").endswith(("\n", "\r")):  # the only sign that no pair is lost
            raise ValueError("it is cut short: its last line has no line end")
        end = lines.index([last_key])
        return cls({key: words for key, *words in lines[:end]}, lines[end + 1 :])

    def word(self, key: str) -> str:
        return " ".join(self.header.get(key, []))

    def numbers(self, key: str, length: int = 1) -> Floats:
        if key not in self.header:
            raise ValueError(f"its header lacks {key}")
        return inputs.vector(self.header[key], length, key, "place")

    def labels(self) -> Indices:
        count = int(self.numbers("nr_class")[0])
        if count < 2:
            raise ValueError("it has only one class")
        labels = self.numbers("label", count)
        if (labels % 1).any() or len(set(labels)) < count:
            raise ValueError("its labels must be different whole numbers")
        return labels.astype(int)


def read_liblinear(content: str) -> Model:
    text = _Text.of(content, "w")
    if "label" not in text.header or text.word("nr_class") != "2":
        raise ValueError("it is a LIBLINEAR model, of which only two-class classifiers are read")
    labels, width, bias = text.labels(), int(text.numbers("nr_feature")[0]), text.numbers("bias")[0]
    # A bias from 0 up is the value of one more feature. The first column alone decides.
    if len(text.body) != width + (bias >= 0):
        raise ValueError(f"it is cut short or damaged: {len(text.body)} weights, {width} features")
    weights = inputs.vector([line[0] for line in text.body], len(text.body), "w", "line")
    order = np.argsort(labels)
    weights = weights if labels[0] > labels[1] else -weights
    return Model(
        classes=labels[order],
        kernel=Kernel("linear"),
        n_features=width,
        vectors=np.empty((0, width)),
        owners=np.empty(0, np.intp),
        support=None,
        alpha=np.empty((2, 0)),
        intercepts=weights[-1:] * max(bias, 0),
        w=weights[None, :width],
        precedence=order,
        schema=Schema(width, tuple(labels[order].tolist()), index_base=1),
    )


def read_libsvm(content: str) -> Model:
    text = _Text.of(content, "SV")
    body, numbers = text.body, text.numbers
    if text.word("svm_type") != "c_svc":
        raise ValueError(f"its svm_type is {text.word('svm_type')!r}, not c_svc")
    name = text.word("kernel_type").replace("polynomial", "poly")
    needed = PARAMETERS[inputs.choice(name, PARAMETERS, "kernel_type")]
    given = {"gamma": 1.0, "degree": 3, "coef0": 0.0} | {key: numbers(key)[0] for key in needed}
    kernel = make_kernel(name, given["gamma"], given["degree"], given["coef0"], np.empty((0, 0)))
    labels = text.labels()
    count, sizes = len(labels), numbers("nr_sv", len(labels))
    if not len(body) == sizes.sum() == numbers("total_sv")[0]:
        raise ValueError(
            f"it is cut short or damaged: it promises {sizes.sum():g} support vectors, each on a "
            f"line of its own, and has {len(body)} lines"
        )
    coefficients, vectors = _read_vectors(body, count - 1)

    order, owners = np.argsort(labels), np.repeat(np.arange(count), sizes.astype(int))
    alpha, precedence = from_layout(coefficients, owners)[order], np.argsort(order)
    listed = np.argsort(precedence[owners], kind="stable")
    alpha, owners, vectors = alpha[:, listed], precedence[owners][listed], vectors[listed]
    base = 0 if (vectors.indices == 0).any() else 1
    vectors, support = vectors[:, base:], None
    width, intercepts = vectors.shape[1], numbers("rho", count * (count - 1) // 2)
    w = pair_weights(alpha, owners, vectors) if name == "linear" else None
    if w is not None and np.count_nonzero(alpha) == len(intercepts):  # each w is its own vector
        alpha, owners, vectors = alpha[:, :0], owners[:0], vectors[:0]
    if name == "precomputed":
        support = vectors[:, :1].toarray().ravel().astype(np.intp) - 1
        if not 0 <= support.min() <= support.max() < MAX_FEATURES:
            raise ValueError("a support vector does not name its training row")
        vectors, width, base = np.empty((len(support), 0)), int(support.max()) + 1, 1
    return Model(
        classes=labels[order],
        kernel=kernel,
        n_features=width,
        vectors=vectors,
        owners=owners,
        support=support,
        alpha=alpha,
        intercepts=reordered_pairs(intercepts, order),
        w=w,
        precedence=precedence,
        schema=Schema(
            width, tuple(labels[order].tolist()), index_base=base, precomputed=support is not None
        ),
    )


def _read_vectors(body: list[list[str]], leading: int) -> tuple[Floats, sparse.csr_array]:
    """The coefficients that lead each line, and the index:value pairs that follow."""
    try:
        coefficients = np.array([line[:leading] for line in body], float).reshape(-1, leading)
        words = " ".join(" ".join(line[leading:]) for line in body).replace(":", " ").split()
        starts = np.cumsum([0, *(len(line) - leading for line in body)])
        indices, values = np.array(words, float).reshape(starts[-1], 2).T
    except ValueError as error:
        raise ValueError(f"a support vector is damaged ({str(error)[:100]})") from error
    if not (len(body) and np.isfinite(coefficients).all() and np.isfinite(values).all()):
        raise ValueError("its support vectors are missing or not finite")
    if not ((indices >= 0) & (indices <= MAX_FEATURES) & (indices % 1 == 0)).all():
        raise ValueError(f"a feature index is not a whole number from 0 to {MAX_FEATURES:,}")
    shape = (len(body), int(indices.max(initial=1)) + 1)
    vectors = sparse.csr_array((values.copy(), indices.astype(np.int32), starts), shape=shape)
    vectors.sum_duplicates()
    if vectors.nnz < len(values):
        raise ValueError("a support vector has the same index twice")
    return coefficients.T, vectors
