"""`qpsvm predict`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from qpsvm.cli import output
from qpsvm.cli.classes import class_report
from qpsvm.cli.files import DataFile, ModelFile, Reading, load_with_data
from qpsvm.cli.output import say, show
from qpsvm.cli.progress import progress
from qpsvm.cli.scores import score_line

if TYPE_CHECKING:
    import numpy as np

    from qpsvm.data.dataset import Dataset
    from qpsvm.models.model import Model

Columns = dict[str, "np.ndarray"]


def predict(
    *,
    model_file: ModelFile,
    file: DataFile,
    format: Annotated[
        Literal["lines", "table", "csv", "json", "markdown", "latex"],
        Option(help="One prediction a line, or a table with scores and any probabilities."),
    ] = "lines",
    reading: Reading,
) -> int:
    """Print a model's prediction for each row: a label, a number, or -1 for an outlier and else 1.

    The file is scaled, encoded and imputed as in training, and columns are matched by name. If it
    has labels, the accuracy and the confusion matrix, or RMSE and R^2, go to stderr.

    \b
    Examples:
      qpsvm predict model.qpsvm test.csv
      qpsvm predict model.qpsvm unlabelled.xlsx --format csv > predictions.csv
    """
    import numpy as np

    model, data = load_with_data(model_file, file, reading, every_row=True)
    places = np.flatnonzero(data.complete | (model.fill is not None))
    if not len(places):
        raise ValueError(f"Every row of {file} lacks a number. Train the model with --impute.")
    usable = data if len(places) == len(data.rows) else data.take(places)
    with progress("predicting"):
        predicted, scores = (
            (model.predict(usable.X), {}) if format == "lines" else _scores(model, usable)
        )
    if format == "lines":
        show(_lines(data, places, predicted))
    else:
        show(_table(data, places, {"prediction": _as_written(predicted, data)} | scores, format))
    if skipped := len(data.rows) - len(places):
        say(f"No prediction for {skipped:,} of {len(data.rows):,} rows, which lack a number.")
    for line in [*score_line(predicted, usable).splitlines(), *class_report(predicted, usable)]:
        say(line)
    return output.VERIFIED


def _scores(model: "Model", data: "Dataset") -> tuple["np.ndarray", Columns]:
    """The predictions, and the columns that follow them and say how sure they are."""
    predicted, f, probabilities = model.outputs(data.X)

    def by_class(name: str, table: "np.ndarray") -> Columns:
        labels = data.schema.spell(model.classes.tolist())
        return {f"{name}_{label}": column for label, column in zip(labels, table.T, strict=True)}

    if model.task == "regression":
        return predicted, {}
    columns = {"score": f} if f.ndim == 1 else by_class("score", f)
    if probabilities is not None:
        columns |= by_class("probability", probabilities)
    return predicted, columns


def _as_written(predicted: "np.ndarray", data: "Dataset") -> "np.ndarray":
    """Labels stay numbers unless the training file spelled one as no number is, like 01 or +1."""
    import numpy as np

    schema = data.schema
    plain = schema.spell(schema.classes) == [str(label) for label in schema.classes]
    return predicted if plain else np.array(schema.spell(predicted.tolist()))


def _lines(data: "Dataset", places: "np.ndarray", predicted: "np.ndarray") -> str:
    # Programs that read columns skip an empty line, and would shift the rows after it.
    lines = ["" if "NA" in data.schema.classes else "NA"] * len(data.rows)
    for place, text in zip(places.tolist(), data.schema.spell(predicted.tolist()), strict=True):
        lines[place] = text  # a number has all of its digits
    return "\n".join(lines)


def _table(data: "Dataset", places: "np.ndarray", results: Columns, format: str) -> str:
    """A line for each row of the data, of which those at `places` have results."""
    import pandas as pd

    from qpsvm.reports.tables import format_table

    def column(values: "np.ndarray", index: Any = None) -> "pd.Series":
        whole = values.dtype.kind != "f" and len(values) < len(data.rows)  # gaps would make floats
        return pd.Series(values, index, dtype=object if whole else values.dtype)

    ours = {"row": column(data.rows)} | {name: column(v, places) for name, v in results.items()}
    theirs = {
        f"{name} (input)" if name in ours else name: column(values)
        for name, values in data.identifiers.items()
    }
    return format_table(pd.DataFrame(theirs | ours, range(len(data.rows))), format)
