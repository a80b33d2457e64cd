"""A trained model of any family, and its predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Frozen, Indices, Matrix, dense, own_copy
from qpsvm.common.caching import cached_property
from qpsvm.data.dataset import Schema
from qpsvm.kernels.centring import centred
from qpsvm.kernels.expansion import (
    VALUES_AT_ONCE,
    Blocks,
    Expansion,
    Finish,
    joined,
    new_rows,
    predictions,
)
from qpsvm.kernels.formulas import Kernel
from qpsvm.models import pairs
from qpsvm.models.imputing import filled, with_gaps
from qpsvm.models.ledger import Ledger
from qpsvm.models.parts import Part, part_count, parts_of
from qpsvm.models.probabilities import class_probabilities
from qpsvm.models.scaling import Scaling
from qpsvm.problems.families import FAMILIES


class Outputs(NamedTuple):
    predictions: NDArray[Any]
    scores: Floats
    probabilities: Floats | None


@dataclass(frozen=True, eq=False, repr=False)
class Model(Frozen):
    """A classifier, a regressor or a detector: an SVM for each of `parts`, over shared vectors.

    It cannot be changed: its arrays are read-only, and pieces that do not fit are refused.

    Attributes
    ----------
    classes : the labels, ascending. Empty unless it classifies.
    vectors : the support vectors after scaling, grouped by class. No columns if precomputed.
    owners : the class of each support vector, as a position in `classes`, or else 0
    support : the training row of each support vector, where that is known
    alpha : alpha[c, s] is the multiplier of vector s in the pair of its own class and class c, or
        in the part of class c if `against_rest`. Without classes, there is one line.
    intercepts : b for each part. It, alpha and w are divided by the certificate's `divisor`.
    w : a linear model's weights, a row for each part. Many pairs go without, if their vectors
        give them well enough: see `weights`.
    precedence : the classes in the order in which they win a tied vote
    parameters : those of the family's, such as C, that the model is known to be trained with
    sigmoids : a line of slopes and one of offsets, which turn each part's f into a probability
    fill : for each feature, what takes the place of a missing number, before scaling
    target_scaling : what a regression's targets were standardised by. Predictions undo it.
    break_ties : whether a tied vote goes to the most confident class instead
    """

    classes: NDArray[Any]
    kernel: Kernel
    n_features: int
    vectors: Matrix
    owners: Indices
    support: Indices | None
    alpha: Floats
    intercepts: Floats
    w: Matrix | None
    precedence: Indices
    family: str = "c_svc"
    parameters: Mapping[str, Any] = field(default_factory=dict)
    against_rest: bool = False
    class_weights: Floats | None = None
    certificates: Ledger | tuple[()] = ()
    sigmoids: Floats | None = None
    fill: Floats | None = None
    scaling: Scaling | None = None
    target_scaling: Scaling | None = None
    schema: Schema | None = None
    feature_names: tuple[str, ...] | None = None
    break_ties: bool = False

    def __post_init__(self) -> None:
        try:
            self._check_family()
            self._freeze_arrays()
            self._check_positions()
            self._lend_weights()
        except (TypeError, ValueError) as error:
            raise ValueError(f"The parts of the model do not fit together: {error}.") from error

    def __getstate__(self) -> dict[str, Any]:
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        return state | {"parameters": dict(self.parameters)}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def _freeze(self, name: str, *shape: int, dtype: Any = np.float64) -> None:
        vars(self)[name] = own_copy(getattr(self, name), name, shape, dtype)

    def _check_family(self) -> None:
        inputs.choice(self.family, FAMILIES, "family")
        vars(self)["parameters"] = MappingProxyType(dict(self.parameters))
        k = len(self.classes)
        if k < 2 if self.task == "classification" else k > 0:
            raise ValueError("a classifier needs at least two classes, and other models have none")
        if self.sigmoids is not None and not k:
            raise ValueError("only a classifier has sigmoids")
        if self.against_rest and k < 3:
            raise ValueError("one against the rest needs at least three classes")
        if self.target_scaling and (self.task != "regression" or self.target_scaling.mean.size > 1):
            raise ValueError("target_scaling is for the one target of a regression")

    def _freeze_arrays(self) -> None:
        k, m, d = len(self.classes), len(self.owners), self.n_features
        p = part_count(k, self.against_rest)
        precomputed = self.kernel.name == "precomputed"
        self._freeze("classes", k, dtype=None)
        self._freeze("vectors", m, 0 if precomputed else d)
        self._freeze("owners", m, dtype=np.intp)
        self._freeze("alpha", k or 1, m)
        self._freeze("intercepts", p)
        self._freeze("precedence", k, dtype=np.intp)
        if precomputed or self.support is not None:
            self._freeze("support", m, dtype=np.intp)
        if self.kernel.name != "linear" and self.w is not None:
            raise ValueError("only a linear model has w")
        if self.w is not None or (self.kernel.name == "linear" and (k < 3 or self.against_rest)):
            self._freeze("w", p, d)
        if self.class_weights is not None:
            self._freeze("class_weights", k)
        if self.sigmoids is not None:
            self._freeze("sigmoids", 2, p)
        if self.fill is not None:
            self._freeze("fill", d)
        if self.scaling and len(self.scaling.mean) != d:
            raise ValueError(f"scaling must cover {d} features")
        if self.feature_names and len(self.feature_names) != d:
            raise ValueError(f"feature_names must name {d} features")
        if len(self.certificates) not in (0, p):
            raise ValueError("certificates must have one entry for each part")

    def _check_positions(self) -> None:
        owners, support = self.owners, self.support
        if sorted(self.precedence.tolist()) != list(range(len(self.classes))):
            raise ValueError("precedence must list each class once")
        if not len(owners):
            return
        if owners[0] < 0 or owners[-1] >= len(self.alpha) or (owners[1:] < owners[:-1]).any():
            raise ValueError("owners is out of range, or out of order")
        limit = self.n_features if self.kernel.name == "precomputed" else np.inf
        if support is not None and not 0 <= support.min() <= support.max() < limit:
            raise ValueError("support is out of range")

    def _lend_weights(self) -> None:
        if self.certificates and self.kernel.name == "linear":
            own = partial(pairs.weights_of_pair, self.alpha, self.owners, self.vectors)
            source = own if self.w is None else partial(_row, self.w)
            vars(self)["certificates"] = replace(self.certificates, weights_of=source)

    @property
    def weights(self) -> Matrix | None:
        """A linear model's w for each part, which is worked out if it is not held."""
        if self.w is None and self.kernel.name == "linear":
            return pairs.pair_weights(self.alpha, self.owners, self.vectors)
        return self.w

    @property
    def task(self) -> str:
        """One of "classification", "regression" and "detection"."""
        return FAMILIES[self.family].task

    @property
    def C(self) -> float | None:
        return self.parameters.get("C")

    @property
    def parts(self) -> list[Part]:
        return parts_of(len(self.classes), self.against_rest)

    @property
    def serials(self) -> Indices:
        """The number that LIBSVM's layout of a kernel matrix gives each vector's training row."""
        assert self.support is not None
        numbers = self.schema.serials if self.schema else ()
        return np.array(numbers)[self.support] if numbers else self.support + 1

    @property
    def n_support(self) -> Indices:
        return np.bincount(self.owners, minlength=len(self.alpha))

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's label, or its value in the target's units, or -1 for an outlier, else +1."""
        if not len(self.classes):
            return predictions(self.decision_function(X), self.task, None)
        return self.classes[self._evaluate(X, self._winners)]

    def predict_proba(self, X: Any) -> Floats:
        """For each row, the probability of each of `classes`."""
        if self.sigmoids is None:
            raise ValueError(
                "This model has no probabilities. Train a classifier with probability=True."
            )
        return self._evaluate(X, self._probabilities)

    def outputs(self, X: Any) -> Outputs:
        """`predict`, `decision_function` and any `predict_proba`, from one evaluation."""
        return self._outputs_in(self._evaluate(X, self._output_lines))

    def _output_lines(self, f: Floats) -> Floats:
        if not len(self.classes):
            return self.target_scaling.undo(f) if self.target_scaling else f
        steps = [self._winners, self._scores] + [self._probabilities] * (self.sigmoids is not None)
        return np.vstack([step(f) for step in steps])

    def _outputs_in(self, table: Floats) -> Outputs:
        if not (count := len(self.classes)):
            return Outputs(predictions(table[:, 0], self.task, None), table[:, 0], None)
        scores = table[:, 1] if count == 2 else table[:, 1 : 1 + count]
        probabilities = None if self.sigmoids is None else table[:, -count:]
        return Outputs(self.classes[table[:, 0].astype(np.intp)], scores, probabilities)

    def decision_function(self, X: Any) -> Floats:
        """f(x), which is positive for `classes[1]`. For more classes, a score for each."""
        if len(self.intercepts) == 1:
            return self.pair_values(X)[:, 0]
        return self._evaluate(X, self._scores)

    def pair_values(self, X: Any) -> Floats:
        """f(x) for each row and each part."""
        return self._evaluate(X, self.target_scaling.undo if self.target_scaling else lambda f: f)

    def _winners(self, f: Floats) -> Indices:
        if self.against_rest or (self.break_ties and len(self.classes) > 2):
            return self._scores(f).argmax(axis=0)
        return pairs.winners(f, self.precedence)

    def _scores(self, f: Floats) -> Floats:
        return f if self.against_rest or len(f) == 1 else pairs.class_scores(f, self.precedence)

    def _probabilities(self, f: Floats) -> Floats:
        assert self.sigmoids is not None
        return class_probabilities(f, self.sigmoids, self.precedence, self.against_rest)

    def widened(self, width: int) -> "Model":
        """The same model for `width` features, of which the new ones were zero in training."""
        if width <= self.n_features:
            return self
        stored = self.kernel.name != "precomputed"
        return replace(
            self,
            n_features=width,
            vectors=_padded(self.vectors, width) if stored else self.vectors,
            w=None if self.w is None else _padded(self.w, width),
            fill=None if self.fill is None else np.pad(self.fill, (0, width - self.n_features)),
            scaling=self.scaling and self.scaling.widened(width),
            feature_names=None,
        )

    def matched_with(self, X: Any) -> tuple["Model", Matrix]:
        """The model and X, checked, with the same columns and no gaps. X is not yet scaled."""
        X = self._features_in(X) if hasattr(X, "columns") else X
        model = self
        if self.schema and self.schema.any_width:
            X = with_gaps(X)
            model = self.widened(X.shape[1])
            X = X if self.kernel.name == "precomputed" else _padded(X, self.n_features)
        if model.fill is not None and (X := with_gaps(X)).shape[1] == model.n_features:
            X = filled(X, model.fill)
        return model, new_rows(X, model.n_features, self.kernel)

    def _features_in(self, frame: Any) -> Any:
        if self.feature_names:
            if missing := [name for name in self.feature_names if name not in frame.columns]:
                raise ValueError(f"X lacks columns that the model was trained on: {missing[:8]}.")
            return frame[list(self.feature_names)]
        if self.schema and self.schema.columns and not self.schema.precomputed:
            from qpsvm.data.frames import encoded

            return encoded(frame, self.schema, gaps=self.fill is not None)
        return frame

    def _evaluate(self, X: Any, finish: Finish) -> NDArray[Any]:
        model, X = self.matched_with(X)
        return model.expansion.values(X, finish, model.scaling.apply if model.scaling else None)

    @cached_property
    def expansion(self) -> Expansion:
        """The parts' functions, of scaled rows."""
        if self.w is not None or (self.kernel.name == "linear" and self._weights_are_few()):
            centre = centred(self.vectors) if len(self.owners) else None
            return Expansion(self.kernel, self.intercepts, w=self.weights, centre=centre)
        vectors = self.support if self.kernel.name == "precomputed" else self.vectors
        return Expansion(self.kernel, self.intercepts, vectors, self._blocks())

    def _weights_are_few(self) -> bool:
        """Whether w would take little memory, or no more than some copies of the vectors."""
        stored, lines = self.vectors.size, len(self.classes) - 1
        entries = min(len(self.intercepts) * self.n_features, lines * stored)
        if isinstance(self.vectors, np.ndarray):  # and whether it would be the quicker
            return entries <= 4 * (stored + self.alpha.size)
        return entries <= max(20 * stored, 2 * VALUES_AT_ONCE)

    def _blocks(self) -> Blocks:
        alpha, count = self.alpha, len(self.classes)
        if self.against_rest:
            return Blocks.whole(np.where(self.owners == np.arange(count)[:, None], alpha, -alpha))
        if count > 2:
            return pairs.blocks(alpha, self.owners)
        return Blocks.whole(alpha[:1] - alpha[1:] if count else alpha)

    def __repr__(self) -> str:
        kind = f"{len(self.classes)} classes" if len(self.classes) else self.family
        return (
            f"Model({kind}, {self.n_features} features, "
            f"kernel={self.kernel.name!r}, {len(self.owners)} support vectors)"
        )


def outputs_along(path: Sequence[Model], X: Any) -> list[Outputs]:
    """The `outputs` of models that differ in C alone, which share most of their kernel values."""
    first, count = path[0], len(path)
    if count == 1 or first.kernel.name in ("linear", "precomputed"):
        return [model.outputs(X) for model in path]

    def finish(f: Floats) -> Floats:
        return np.vstack([*map(Model._output_lines, path, np.split(f, count))])

    joint = joined([model.expansion for model in path], [model.support for model in path])
    prepare = first.scaling.apply if first.scaling else None
    table = joint.values(first.matched_with(X)[1], finish, prepare)
    return [*map(Model._outputs_in, path, np.hsplit(table, count))]


def read_by(family: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the parameters that shape this family's problem."""
    scaling = ("intercept_scaling",) if given["intercept"] == "penalised" else ()
    return {name: given[name] for name in FAMILIES[family].parameters + scaling}


def _row(w: Matrix, place: int) -> Floats:
    return dense(w[place : place + 1])[0]


def _padded(X: Matrix, width: int) -> Matrix:
    if width <= X.shape[1]:
        return X
    rows = sparse.csr_array(X)
    return sparse.csr_array((rows.data, rows.indices, rows.indptr), shape=(X.shape[0], width))
