"""`qpsvm predict`."""

from qpsvm.cli import output
from qpsvm.cli.files import DataFile, ModelFile, Reading, load_with_data
from qpsvm.cli.output import say, show
from qpsvm.cli.progress import progress
from qpsvm.cli.scores import score_line


def predict(model_file: ModelFile, file: DataFile, reading: Reading) -> int:
    """Print a model's prediction for each row: a label, a number, or -1 for an outlier and else 1.

    The file is scaled and encoded as in training, and columns are matched by name. If it has
    labels, the accuracy, or RMSE and R^2, go to stderr.

    \b
    Examples:
      qpsvm predict model.qpsvm test.csv
      qpsvm predict model.qpsvm unlabelled.xlsx > labels.txt
    """
    drop_missing = reading.drop_missing and "features"  # a row needs no label to get one
    model, data = load_with_data(model_file, file, reading, drop_missing=drop_missing)
    with progress("predicting"):
        predicted = model.predict(data.X)
    show("\n".join(data.schema.spell(predicted.tolist())))  # a number gets all of its digits
    if line := score_line(predicted, data):
        say(line)
    return output.VERIFIED
