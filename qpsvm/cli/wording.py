"""The library's messages, as someone at a shell needs to read them."""

import re
from typing import TYPE_CHECKING

from qpsvm.common.messages import Argument, Message

if TYPE_CHECKING:
    from qpsvm.data.dataset import Dataset

# Whole phrases, so that a column or a file named like an argument is left alone.
_PHRASES = {
    "Raise time_limit, or resume with warm_start": "Raise --time-limit",
    "pass time_limit=None": "pass --time-limit inf",
    "against assume_psd": "against --assume-psd",
    "or see qpsvm.repair_kernel": "or see qpsvm.repair_kernel in Python",
    "raise memory_limit": "raise --memory-limit",
    "max_iter, or the solver's limit in options": "the solver's limit with compare's --option",
    "the solver's limit in options": "the solver's limit with compare's --option",
    "backend in options": "backend in --option",
    "pass assume_psd=True": "pass --assume-psd",
    "pass allow_indefinite=True": "use qpsvm train",
    "pass C=math.inf": "pass --hard-margin",
    "formulation needs C=inf": "formulation needs --hard-margin",
    "with qpsvm.repair_kernel": "in Python with qpsvm.repair_kernel",
    "and not a label?": "and not a label? To predict a number, use --family epsilon_svr.",
    "y has only one class": "The data have only one class",
}
_RENAMED = {
    Argument("task", ("regression",)): "--family epsilon_svr",
    Argument("task", ("classification",)): "--family c_svc",
    Argument("keep_missing", (True,)): "--impute",
}
# These rows are counted within a pair of classes, so they would point at the wrong lines.
_KERNEL_ROWS = re.compile(r" \(rows \[.*?\] count most\)|(?<=overflows) at row \d+")
_UNSTORED = re.compile(r"so give the (\w+(?: and \w+)*) that it was trained with")
_ROW_LIST = re.compile(r"(?<=[Rr]ows )\[?(\d+(?:, \d+)*)\]?")


def reworded(message: str) -> str:
    """The message with flags in place of Python's arguments."""
    if isinstance(message, Message):
        return "".join(_flag(p) if isinstance(p, Argument) else str(p) for p in message.parts)
    for python, shell in _PHRASES.items():
        message = message.replace(python, shell)
    message = _UNSTORED.sub(_give_flags, message)
    return _KERNEL_ROWS.sub("", message)


def _flag(argument: Argument) -> str:
    values = [str(value) for value in argument.values if value is not ... and value is not True]
    return _RENAMED.get(argument) or " ".join([flag_of(argument.name), *values])


def flag_of(parameter: str) -> str:
    return "-C" if parameter == "C" else f"--{parameter.replace('_', '-')}"


def _give_flags(found: re.Match[str]) -> str:
    return f"so give {' and '.join(map(flag_of, found[1].split(' and ')))}, as in training"


def renumbered(message: str, data: "Dataset") -> str:
    """The message with its lists of rows, which count from 0, as places in the file."""
    return _ROW_LIST.sub(
        lambda found: ", ".join(str(data.rows[int(row)]) for row in found[1].split(", ")), message
    )
