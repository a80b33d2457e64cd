"""Results on stdout, everything else on stderr, and the exit statuses."""

import errno
import os
import sys
from typing import Annotated, Literal, TextIO

from typer import Option

from qpsvm.cli.wording import reworded
from qpsvm.common.messages import printable

VERIFIED, UNVERIFIED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130

Format = Annotated[
    Literal["table", "csv", "json", "markdown", "latex"], Option(help="How to print the table.")
]


class Unverified(Exception):
    """The input was good, but the work gave no result."""


def show(result: str) -> None:
    _write(result, sys.stdout)


def say(remark: str) -> None:
    """One line on stderr."""
    _write(printable(reworded(remark)), sys.stderr)


def conclude(verdict: str, format: str) -> None:
    """A line under a table for people, which would spoil any other format."""
    (show if format == "table" else say)(verdict)


def _write(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python flushes it at exit
        closed = errno.EINVAL if sys.platform == "win32" else errno.EPIPE
        if error.errno not in (errno.EPIPE, closed):  # as after `| head`, which is no fault
            raise
