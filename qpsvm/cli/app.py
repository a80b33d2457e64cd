"""The `qpsvm` program: its commands, and how each kind of error ends it."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from qpsvm import __version__
from qpsvm.cli import backends, compare, export, predict, study, train, tune, verify
from qpsvm.cli.groups import with_groups
from qpsvm.cli.libsvm_flags import sets_shrinking, translations
from qpsvm.cli.output import BAD_INPUT, INTERRUPTED, UNVERIFIED, Unverified, say, show
from qpsvm.common.messages import message_of

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    *(compare.compare, train.train, predict.predict, verify.verify),
    *(tune.tune, export.export, study.study, backends.backends),
):
    app.command()(with_groups(command))


@app.callback(invoke_without_command=True)
def program(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Compare convex solvers on support vector machines, with a certificate for every answer.

    \b
    Examples:
      qpsvm compare
      qpsvm train data.csv model.qpsvm --scale
      qpsvm predict model.qpsvm new.csv

    The exit status is 0 if done and verified, 1 if not verified, and 2 for bad input.
    """
    if version or context.invoked_subcommand is None:
        show(f"qpsvm {__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> int:
    # Searching the libraries' objects for garbage would take a quarter of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run()
    if status == INTERRUPTED and compare.still_solving():
        os._exit(status)  # Python would wait for the solver. All output is flushed.
    return status


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command, by default the process's own, and return its exit status."""
    words = sys.argv[1:] if arguments is None else arguments
    if sets_shrinking(words):
        return _fail(translations(words), BAD_INPUT)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say("Warning: " + message_of(message))
            return app(arguments, prog_name="qpsvm", standalone_mode=False) or 0
    except typer.TyperException as error:
        if (unknown := getattr(error, "option_name", None)) and translations([unknown]):
            return _fail(f"No such option: {unknown}. {translations(words)}", BAD_INPUT)
        if unknown in ("--impute", "--scale", "--scale-range") and "predict" in words:
            return _fail(f"Give {unknown} to train: the model stores it, for predict.", BAD_INPUT)
        context = getattr(error, "ctx", None)
        advice = f"see '{context.command_path if context else 'qpsvm'} --help'"
        return _fail(f"{error.format_message()} ({advice})", BAD_INPUT)
    except (Unverified, ConnectionError) as error:
        return _fail(error, UNVERIFIED)
    except MemoryError as error:
        return _fail(f"Out of memory. {error}", UNVERIFIED)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else error, BAD_INPUT)
    except ValueError as error:
        return _fail(error, BAD_INPUT)


def _fail(cause: object, status: int) -> int:
    say("Error: " + message_of(cause))
    return status
