"""Reading LIBSVM's model format, in which b is -rho and a positive value favours the earlier label.

A one-class value of exactly 0 is an outlier there and inside here, so such a b moves by TINY.
LIBLINEAR's format has the same kind of header, and then w.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import TINY, Floats, Indices
from qpsvm.data.dataset import Schema
from qpsvm.data.libsvm_text import parse_pairs
from qpsvm.data.matrices import MAX_FEATURES
from qpsvm.kernels.formulas import Kernel, make_kernel
from qpsvm.models.model import Model
from qpsvm.models.pairs import from_layout, pair_weights, reordered_pairs, reordered_sigmoids
from qpsvm.models.parts import part_count
from qpsvm.problems.families import FAMILIES

SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")  # our families' names too
KERNEL_PARAMETERS = {
    "linear": (),
    "poly": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}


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


def read_liblinear_model(content: str) -> Model:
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
    parameters: dict[str, Any] = {"squared": "L2LOSS" in text.word("solver_type")}
    parameters["intercept"] = "penalised" if bias > 0 else "none"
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
        parameters=parameters | ({"intercept_scaling": float(bias)} if bias > 0 else {}),
        schema=Schema(width, tuple(labels[order].tolist()), index_base=1),
    )


def read_libsvm_model(content: str) -> Model:
    text = _Text.of(content, "SV")
    body, numbers = text.body, text.numbers
    family = inputs.choice(text.word("svm_type"), SVM_TYPES, "svm_type")
    task, kernel = FAMILIES[family].task, _kernel(text)
    labels = text.labels() if task == "classification" else np.empty(0, np.intp)
    count, order = len(labels), np.argsort(labels)
    sizes, precedence = numbers("nr_sv", count) if count else numbers("total_sv"), np.argsort(order)
    if not len(body) == sizes.sum() == numbers("total_sv")[0]:
        raise ValueError(
            f"it is cut short or damaged: it promises {sizes.sum():g} support vectors, each on a "
            f"line of its own, and has {len(body)} lines"
        )
    alpha, vectors = _read_vectors(body, max(count - 1, 1))
    owners = np.repeat(np.arange(len(sizes)), sizes.astype(int))
    if count:
        listed = np.argsort(precedence[owners], kind="stable")
        alpha, vectors = from_layout(alpha, owners)[order][:, listed], vectors[listed]
        owners = precedence[owners][listed]
        intercepts = reordered_pairs(numbers("rho", count * (count - 1) // 2), order)
    else:
        intercepts = -numbers("rho") - TINY * (task == "detection")

    base = 0 if (vectors.indices == 0).any() else 1
    vectors, support = vectors[:, base:], None
    width = vectors.shape[1]
    linear, only_w = (
        kernel.name == "linear",
        np.array_equal(alpha[alpha != 0], [1] * len(intercepts)),
    )
    w = pair_weights(alpha, owners, vectors) if linear and (count <= 2 or only_w) else None
    if linear and only_w:
        alpha, owners, vectors = alpha[:, :0], owners[:0], vectors[:0]  # each w is its own vector
    if kernel.name == "precomputed":
        support = vectors[:, :1].toarray().ravel().astype(np.intp) - 1
        if not ((support >= 0) & (support < MAX_FEATURES)).all():
            raise ValueError("a support vector does not name its training row")
        vectors, width, base = np.empty((len(support), 0)), int(support.max(initial=0)) + 1, 1
    return Model(
        classes=labels[order],
        kernel=kernel,
        n_features=width,
        vectors=vectors,
        owners=owners,
        support=support,
        alpha=alpha,
        intercepts=intercepts,
        w=w,
        precedence=precedence,
        family=family,
        sigmoids=_sigmoids(text, order),
        schema=Schema(
            width,
            tuple(labels[order].tolist()),
            index_base=base,
            precomputed=support is not None,
            task=task,
        ),
    )


def _sigmoids(text: _Text, order: Indices) -> Floats | None:
    """A pair's earlier label has the probability 1 / (1 + exp(probA value + probB))."""
    if not (len(order) and text.header.keys() & {"probA", "probB"}):
        return None
    A, B = (text.numbers(key, part_count(len(order))) for key in ("probA", "probB"))
    return reordered_sigmoids(np.array([-A, B]), order)


def _kernel(text: _Text) -> Kernel:
    name = text.word("kernel_type").replace("polynomial", "poly")
    needed = KERNEL_PARAMETERS[inputs.choice(name, KERNEL_PARAMETERS, "kernel_type")]
    given = {"gamma": 1.0, "degree": 3, "coef0": 0.0} | {k: text.numbers(k)[0] for k in needed}
    return make_kernel(name, given["gamma"], given["degree"], given["coef0"], np.empty((0, 0)))


def _read_vectors(body: list[list[str]], leading: int) -> tuple[Floats, sparse.csr_array]:
    """The coefficients that lead each line, and the index:value pairs that follow."""
    try:
        coefficients = np.array([line[:leading] for line in body], float)
        coefficients = coefficients.reshape(len(body), leading)
        found = parse_pairs([" ".join(line[leading:]) for line in body], np.arange(len(body)) + 1)
    except ValueError as error:
        raise ValueError(f"its support vectors are damaged: {str(error)[:300]}") from error
    vectors = sparse.csr_array(found)
    vectors.resize(len(body), max(found.shape[1], 2))  # at least one feature, after index 0
    if not (np.isfinite(coefficients).all() and np.isfinite(vectors.data).all()):
        raise ValueError("its support vectors are not finite")
    return coefficients.T, vectors
