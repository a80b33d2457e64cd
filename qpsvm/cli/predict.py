"""`qpsvm predict`."""

from itertools import compress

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
    drop_missing = reading.drop_missing and "features"  # a row needs no label to get one
    model, data = load_with_data(model_file, file, reading, drop_missing=drop_missing)
    with progress("predicting"):
        labels = data.schema.spell(model.predict(data.X).tolist())
    show("\n".join(labels))
    if data.y is not None:
        scored = list(compress(labels, data.labelled))
        right = sum(map(str.__eq__, scored, data.schema.spell(data.y[data.labelled].tolist())))
        say(f"Accuracy: {100 * right / len(scored):.6g}% ({right}/{len(scored)})")
    return output.VERIFIED
