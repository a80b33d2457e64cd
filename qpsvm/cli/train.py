"""`qpsvm train`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from qpsvm.cli.certificates import as_in_file, say_units, show_certificates
from qpsvm.cli.classes import say_unpredicted
from qpsvm.cli.files import DataFile, Reading, check_model_output
from qpsvm.cli.output import Unverified, say
from qpsvm.cli.problem import Point, Setup
from qpsvm.cli.progress import Update, progress
from qpsvm.cli.scores import score_line
from qpsvm.cli.solving import Training

if TYPE_CHECKING:
    from qpsvm.data.dataset import Dataset
    from qpsvm.models.model import Model
    from qpsvm.models.settings import Settings


def train(
    *,
    file: DataFile,
    model_file: Annotated[Path, Argument(metavar="MODEL", help="The model file to write.")],
    point: Point,
    setup: Setup,
    training: Training,
    format: Annotated[
        Literal["qpsvm", "libsvm"], Option(help="Of the model file. libsvm is for svm-predict.")
    ] = "qpsvm",
    reading: Reading,
) -> int:
    """Train a model, save it and print its certificate.

    Any number of classes are set one against one, unless you give --one-vs-rest.

    \b
    Examples:
      qpsvm train data.csv model.qpsvm --scale
      qpsvm train data.xlsx model.qpsvm --label outcome --kernel linear --class-weight balanced
      qpsvm train prices.csv model.qpsvm --family epsilon_svr --scale --impute -C 10
      qpsvm train heart_scale heart.model -c 8 -g 0.03 --format libsvm
    """
    chosen = point.arguments(setup)
    setup.refuse_classes(one_vs_rest=training.one_vs_rest, probability=training.probability)
    if training.seed is not None and not training.probability:
        say("Warning: --seed is ignored, as only --probability shuffles.")
    check_model_output(model_file, file)
    data = reading.for_training(file, setup)
    say(data.summary)
    settings = training.settings(setup, data, **chosen)
    setup.hint_at_scaling(data)
    model = train_and_save(data, settings, training.threads, model_file, format)
    return show_certificates(model.certificates, data)


def train_and_save(
    data: "Dataset", settings: "Settings", threads: int | None, path: Path, format: str = "qpsvm"
) -> "Model":
    from qpsvm.models import training
    from qpsvm.models.libsvm_writing import check_settings, write_libsvm_model
    from qpsvm.models.model_file import write_model

    if format == "libsvm":
        check_settings(settings, data.schema)
    with fitting("training", data, threads) as update:
        model = training.train(
            data.X, data.y, settings, data.weights, schema=data.schema, progress=update
        )
    (write_libsvm_model if format == "libsvm" else write_model)(model, path)
    verified = all(certificate.verified for certificate in model.certificates)
    say(f"Wrote {path}: {_described(model)}.{'' if verified else ' It is not verified.'}")
    say_units(model)
    if model.task == "classification":
        say_unpredicted(model, data, settings)
    else:
        say(f"On the training rows: {score_line(model.predict(data.X), data, data.weights)}")
    return model


def _described(model: "Model") -> str:
    kernel, given = model.kernel, model.parameters
    parts = [model.family, f"{kernel.name} kernel"]
    parts += [f"gamma {kernel.gamma:g}"] if "gamma" in kernel.parameters else []
    parts += [f"{name} {value:g}" for name, value in given.items() if isinstance(value, float)]
    parts += ["one against the rest"] if model.against_rest else []
    parts += [] if model.sigmoids is None else ["probabilities"]
    parts += ["squared loss"] if given.get("squared") else []
    parts += [f"intercept {given['intercept']}"] if given.get("intercept", "free") != "free" else []
    return ", ".join([*parts, f"{len(model.owners):,} support vectors"])


@contextmanager
def fitting(title: str, data: "Dataset", threads: int | None) -> Iterator[Update]:
    """Show progress, and explain why there is no model if there is none."""
    from qpsvm.models.draft import NotSeparableError
    from qpsvm.numerics.threads import limit_threads

    try:
        with limit_threads(threads), progress(title) as update:
            yield update
    except NotSeparableError as error:
        pair = as_in_file(error.certificate, data)
        cause = pair.hull or pair.findings[0]
        raise Unverified(f"There is no model of {pair.title}. {cause}") from error
    except RuntimeError as error:
        raise Unverified(*error.args) from error
