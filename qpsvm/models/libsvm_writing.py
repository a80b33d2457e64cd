"""Writing LIBSVM's model format, which `libsvm_reading` describes."""

import os
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import ROUNDOFF, TINY, Floats, Indices, dense
from qpsvm.common.atomic import atomic_write
from qpsvm.data.dataset import Schema
from qpsvm.kernels.formulas import make_kernel
from qpsvm.models.libsvm_reading import KERNEL_PARAMETERS, SVM_TYPES
from qpsvm.models.model import Model
from qpsvm.models.pairs import pair_weights, reordered_pairs, reordered_sigmoids, to_layout
from qpsvm.models.settings import Settings
from qpsvm.problems.families import FAMILIES

FAITHFUL = 1e-6  # how far a linear model's decision values may move when written as vectors


def write_libsvm_model(model: Model, path: str | os.PathLike[str]) -> None:
    _refuse_unfit(
        model.kernel.name,
        model.classes.tolist(),
        model.schema,
        scaled=bool(model.scaling or model.target_scaling),
        imputed=model.fill is not None,
        against_rest=model.against_rest,
        break_ties=model.break_ties,
    )
    kernel, order = model.kernel, model.precedence
    vectors, owners, alpha = _vectors_to_write(model)
    classes: dict[str, list[Any]] = {}
    if len(order):
        owners = np.argsort(order)[owners]
        listed = np.argsort(owners, kind="stable")
        vectors, coefficients = vectors[listed], to_layout(alpha[order], owners).T[listed]
        rho = reordered_pairs(model.intercepts, order)
        classes["label"] = model.classes[order].astype(int).tolist()
        if model.sigmoids is not None:
            slopes, offsets = reordered_sigmoids(model.sigmoids, order)
            classes |= {"probA": (-slopes).tolist(), "probB": offsets.tolist()}
        classes["nr_sv"] = np.bincount(owners, minlength=len(order)).tolist()
    else:
        coefficients, rho = alpha.T, -model.intercepts - TINY * (model.task == "detection")
    alike = [name for name in SVM_TYPES if FAMILIES[name].task == model.task]
    header = {
        "svm_type": [model.family if model.family in alike else alike[0]],
        "kernel_type": ["polynomial" if kernel.name == "poly" else kernel.name],
        **{name: [getattr(kernel, name)] for name in KERNEL_PARAMETERS[kernel.name]},
        "nr_class": [len(order) or 2],
        "total_sv": [len(owners)],
        "rho": rho.tolist(),
        **classes,
        "SV": [],
    }
    zero_based = kernel.name == "precomputed" or (model.schema and model.schema.index_base == 0)
    indices, values = vectors.indices + (0 if zero_based else 1), vectors.data
    with atomic_write(path) as file:
        file.writelines(" ".join([key, *map(str, line)]) + "\n" for key, line in header.items())
        for line, (start, end) in zip(coefficients, pairwise(vectors.indptr), strict=True):
            entries = map("{}:{}".format, indices[start:end].tolist(), values[start:end].tolist())
            file.write(" ".join([*map(str, line.tolist()), *entries]) + "\n")


def check_settings(settings: Settings, schema: Schema) -> None:
    """Refuse, before the work of training it, a model that the format could not hold."""
    _refuse_unfit(
        make_kernel(settings.kernel, 1.0, settings.degree, settings.coef0, np.empty((0, 1))).name,
        list(schema.classes),
        schema,
        scaled=settings.scale,
        imputed=settings.impute,
        against_rest=settings.against_rest,
    )


def _refuse_unfit(
    kernel: str,
    labels: list[Any],
    schema: Schema | None,
    *,
    scaled: bool,
    imputed: bool,
    against_rest: bool,
    break_ties: bool = False,
) -> None:
    classes = np.array(labels)
    text = classes.dtype.kind not in "biuf"
    unfit = not text and ((classes % 1).any() or np.abs(classes).max(initial=0) >= 2.0**31)
    obstacles = {
        f"a {kernel} kernel": kernel not in KERNEL_PARAMETERS,
        "text labels, only whole numbers": text,
        "labels other than whole numbers below 2^31": unfit,
        "classes set one against the rest": against_rest and len(labels) > 2,
        "scaling": scaled,
        "the values that fill in missing numbers": imputed,
        "the encoding of text columns": schema and schema.one_hot,
        "break_ties=True": break_ties and len(labels) > 2,
    }
    for obstacle in (name for name, present in obstacles.items() if present):
        raise ValueError(f"LIBSVM's format cannot hold {obstacle}. Use a qpsvm model file instead.")


def _vectors_to_write(model: Model) -> tuple[sparse.csr_array, Indices, Floats]:
    """The vectors, their classes and their multipliers."""
    if model.kernel.name == "precomputed":
        return sparse.csr_array(model.serials[:, None]), model.owners, model.alpha
    if model.w is None or _vectors_give_w(model):
        return sparse.csr_array(model.vectors), model.owners, model.alpha
    count = len(model.alpha)  # each w stands as its own vector
    earlier, later = np.triu_indices(count, int(count > 1))
    return sparse.csr_array(model.w), later, np.eye(count)[:, earlier]


def _vectors_give_w(model: Model) -> bool:
    """Whether LIBSVM's sum over support vectors would give this linear model's values."""
    if len(model.owners) == 0:
        return False
    sizes = dense(abs(model.vectors).max(axis=0)).ravel()
    missed = abs(pair_weights(model.alpha, model.owners, model.vectors) - model.w) @ sizes
    cancelled = ROUNDOFF * (sizes @ sizes) * np.abs(model.alpha).sum(axis=1).max()
    # Without classes, no margin of 1 sets the units.
    unit = 1.0 if len(model.classes) else np.ptp(model.expansion.values(model.vectors))
    return bool(missed.max() + cancelled < FAITHFUL * unit)
