"""`qpsvm predict`."""

from qpsvm.cli import output
from qpsvm.cli.files import DataFile, ModelFile, Reading, load_with_data
from qpsvm.cli.output import say, show
from qpsvm.cli.progress import progress


def predict(model_file: ModelFile, file: DataFile, reading: Reading) -> int:
    """Print a model's label for each row.

    The file is scaled and encoded as in training, and columns are matched by name. If it has
    labels, the accuracy goes to stderr.

    \b
    Examples:
      qpsvm predict model.qpsvm test.csv
      qpsvm predict model.qpsvm unlabelled.xlsx > labels.txt
    """
    model, data = load_with_data(model_file, file, reading)
    with progress("predicting"):
        labels = data.schema.spell(model.predict(data.X).tolist())
    show("\n".join(labels))
    if data.y is not None:
        right = sum(map(str.__eq__, labels, data.schema.spell(data.y.tolist())))
        say(f"Accuracy: {100 * right / len(labels):.6g}% ({right}/{len(labels)})")
    return output.VERIFIED
