"""What was read from a file, and what is needed to read another file the same way."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from qpsvm.common.caching import cached_property
from qpsvm.common.messages import joined
from qpsvm.data.words import count, listing, quote

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Label = int | float | str
TASKS = ("classification", "regression", "detection")


def check_task(task: str) -> None:
    if task not in TASKS:
        raise ValueError(f"the task must be one of {', '.join(TASKS)}, not {task!r}")


@dataclass(frozen=True)
class Column:
    """A column of a table that gives features. Its position counts from 1.

    It is numeric if it has no categories. The category "" stands for a missing value.
    """

    name: str
    position: int
    categories: tuple[str, ...] = ()

    def feature_name(self, category: str) -> str:
        return f"{self.name}={category or '(missing)'}"

    @property
    def feature_names(self) -> list[str]:
        return list(map(self.feature_name, self.categories)) or [self.name]


@dataclass(frozen=True)
class Schema:
    """How a training file became X and y.

    `Schema(n_features, classes)` describes a model that was trained on arrays: it reads LIBSVM
    text, or a table of that many numeric columns with or without a last column of labels.
    """

    n_features: int
    classes: tuple[Label, ...] = ()
    spellings: tuple[str, ...] = ()  # of the classes, in their order
    index_base: int | None = None  # of a LIBSVM file
    columns: tuple[Column, ...] = ()  # this and the next three: of a table
    label: Column | None = None  # a table for detection may have none
    n_columns: int = 0  # with the label and those left out
    named: bool = False  # whether the names came from the file
    precomputed: bool = False  # whether a column holds kernel values against a training row
    serials: tuple[int, ...] = ()  # of those rows, ascending, in LIBSVM's layout
    task: str = "classification"  # only then are there classes
    identifiers: tuple[str, ...] = ()  # the names of the table's columns that name its rows

    def __post_init__(self) -> None:
        check_task(self.task)

    @property
    def any_width(self) -> bool:
        """Whether it is of LIBSVM text, which leaves out zeros and so has no set width."""
        return self.index_base is not None

    @property
    def column_serials(self) -> np.ndarray:
        """For each column of a kernel matrix, the index that LIBSVM's layout gives it."""
        return np.array(self.serials) if self.serials else np.arange(1, self.n_features + 1)

    @property
    def one_hot(self) -> tuple[int, ...]:
        """The features that stand for a category."""
        flags = (bool(column.categories) for column in self.columns for _ in column.feature_names)
        return tuple(j for j, flag in enumerate(flags) if flag)

    def spell(self, labels: Iterable[Any]) -> list[str]:
        """Labels as the training file wrote them."""
        spelling = dict(zip(self.classes, self.spellings, strict=False))
        return [spelling.get(label, str(label)) for label in labels]

    def to_dict(self) -> dict[str, Any]:
        """The schema as JSON-safe content, without the fields that do not apply."""
        defaults = {f.name: f.default for record in (Column, Schema) for f in fields(record)}

        def stored(items: list[tuple[str, Any]]) -> dict[str, Any]:
            return {k: list(v) if isinstance(v, tuple) else v for k, v in items if v != defaults[k]}

        labels = {"classes": np.asarray(self.classes).tolist(), "spellings": list(self.spellings)}
        return asdict(replace(self, classes=()), dict_factory=stored) | labels

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Schema:
        def column(record: Mapping[str, Any]) -> Column:
            categories = tuple(map(str, record.get("categories", ())))
            return Column(str(record["name"]), int(record["position"]), categories)

        try:
            return cls(
                n_features=int(content["n_features"]),
                classes=tuple(content["classes"]),
                spellings=tuple(map(str, content["spellings"])),
                index_base=int(content["index_base"]) if "index_base" in content else None,
                columns=tuple(map(column, content.get("columns", ()))),
                label=column(content["label"]) if "label" in content else None,
                n_columns=int(content.get("n_columns", 0)),
                named=bool(content.get("named", False)),
                precomputed=bool(content.get("precomputed", False)),
                serials=tuple(map(int, content.get("serials", ()))),
                task=content.get("task", "classification"),
                identifiers=tuple(map(str, content.get("identifiers", ()))),
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"the stored description of the data is damaged: {error!r}") from error


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features and labels, with where they came from.

    Attributes
    ----------
    X : ndarray or CSR matrix of float64, shape (n, d)
    y : ndarray of numbers or str, shape (n,)
        Labels, or a regression's targets. Read with a schema or for detection, it is None for a
        file without labels, and holds None for a row without one.
    rows : ndarray of int, shape (n,)
        Each row's place in the file, from 1, as an editor or a spreadsheet shows it.
    notes : tuple of str
        What was guessed or left out.
    weights : ndarray of float64, shape (n,), or None
        The rows' weights, if the file gives any.
    serials : ndarray, shape (n,), or None
        The rows' serial numbers, in LIBSVM's layout of a kernel matrix.
    identifiers : dict of ndarray, shape (n,)
        The columns that name the rows of a table that was read with a schema, as written there.
    """

    X: np.ndarray | csr_matrix
    y: np.ndarray | None
    schema: Schema
    rows: np.ndarray
    name: str = "data"
    notes: tuple[str, ...] = ()
    weights: np.ndarray | None = None
    serials: np.ndarray | None = None
    identifiers: dict[str, np.ndarray] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> Dataset:
        """The same for some of the rows, given by their numbers from 0."""
        parts = {name: getattr(self, name) for name in ("X", "y", "rows", "weights", "serials")}
        parts = {name: a[rows] for name, a in parts.items() if a is not None}
        return replace(self, **parts, identifiers={k: a[rows] for k, a in self.identifiers.items()})

    @property
    def complete(self) -> np.ndarray:
        """The mask of the rows that lack no number."""
        return np.ravel((self.X != self.X).sum(axis=1)) == 0  # only NaN differs from itself

    @property
    def labelled(self) -> np.ndarray:
        """The mask of the rows that have a label."""
        if self.y is None or self.y.dtype != object:
            return np.full(len(self.rows), self.y is not None)
        return np.array([label is not None for label in self.y])

    @cached_property
    def feature_names(self) -> list[str]:
        # Made on demand: a LIBSVM file can have tens of millions of features.
        names = [name for column in self.schema.columns for name in column.feature_names]
        first = 1 if self.schema.index_base is None else self.schema.index_base
        return names + [f"x{first + j}" for j in range(len(names), self.X.shape[1])]

    @cached_property
    def summary(self) -> str:
        """One line that says what was read."""
        parts = [f"{count(self.X.shape[0], 'row')}, {count(self.X.shape[1], 'feature')}"]
        if self.y is None:
            parts.append("no labels")
        else:
            parts.append(self._described(self.y[self.labelled]))
            if unlabelled := int((~self.labelled).sum()):
                parts.append(f"{count(unlabelled, 'row')} without a label")
        if self.weights is not None:
            parts.append(f"row weights from {self.weights.min():g} to {self.weights.max():g}")
        return f"{self.name}: " + joined("; ", [*parts, *self.notes])

    def _described(self, y: np.ndarray) -> str:
        label = self.schema.label
        name = f" {quote(label.name)}" if label and label.name else ""
        if self.schema.task == "regression":
            return f"target{name} from {y.min():g} to {y.max():g}"
        if self.schema.task == "detection":
            return f"the label{name} is no feature, and takes no part"
        classes, sizes = np.unique(y, return_counts=True)
        spelled = zip(self.schema.spell(classes), sizes, strict=True)
        sized = listing((f"{quote(label)} ({size:,})" for label, size in spelled), most=10)
        return f"{name and f'label{name} with '}{count(len(classes), 'class')}: {sized}"
