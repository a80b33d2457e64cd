"""LIBSVM's model format, in which b is -rho and a positive value favours the earlier label."""

import os
from itertools import pairwise

import numpy as np
from scipy import sparse

from qpsvm.core import inputs
from qpsvm.core.arrays import ROUNDOFF, Floats, Indices, dense
from qpsvm.core.files import atomic_write
from qpsvm.core.kernels import make_kernel
from qpsvm.data.dataset import Schema
from qpsvm.data.matrices import MAX_FEATURES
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
        assert model.support is not None
        return sparse.csr_array(model.support[:, None] + 1), model.owners, model.alpha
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


def read_libsvm(text: str) -> Model:
    lines = [line.split() for line in text.splitlines() if line.strip()]
    if ["SV"] not in lines:
        raise ValueError("it is cut short: the line SV never comes")
    header = {key: words for key, *words in lines[: lines.index(["SV"])]}
    body = lines[lines.index(["SV"]) + 1 :]

    def numbers(key: str, length: int = 1) -> Floats:
        if key not in header:
            raise ValueError(f"its header lacks {key}")
        return inputs.vector(header[key], length, key, "place")

    if header.get("svm_type") != ["c_svc"]:
        raise ValueError(f"its svm_type is {' '.join(header.get('svm_type', []))!r}, not c_svc")
    name = " ".join(header.get("kernel_type", [])).replace("polynomial", "poly")
    needed = PARAMETERS[inputs.choice(name, PARAMETERS, "kernel_type")]
    given = {"gamma": 1.0, "degree": 3, "coef0": 0.0} | {key: numbers(key)[0] for key in needed}
    kernel = make_kernel(name, given["gamma"], given["degree"], given["coef0"], np.empty((0, 0)))
    count = int(numbers("nr_class")[0])
    if count < 2:
        raise ValueError("it has only one class")
    labels, sizes = numbers("label", count).astype(int), numbers("nr_sv", count)
    if not len(body) == sizes.sum() == numbers("total_sv")[0] or not text.endswith(("\n", " ")):
        raise ValueError(
            f"it is cut short or damaged: it promises {sizes.sum():g} support vectors, each on a "
            f"line of its own, and has {len(body) - (not text[-1].isspace())} whole lines"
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
        vectors, width = np.empty((len(support), 0)), int(support.max()) + 1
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
        schema=Schema(width, tuple(labels[order].tolist()), index_base=base),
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
    if not ((indices >= 0) & (indices <= MAX_FEATURES)).all():
        raise ValueError(f"a feature index is outside 0 to {MAX_FEATURES:,}")
    shape = (len(body), int(indices.max(initial=1)) + 1)
    vectors = sparse.csr_array((values.copy(), indices.astype(np.int32), starts), shape=shape)
    vectors.sum_duplicates()
    return coefficients.T, vectors
