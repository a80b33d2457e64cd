"""The library's messages, as someone at a shell needs to read them."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from qpsvm.common.messages import Argument, Message, PythonOnly, Rows

if TYPE_CHECKING:
    from qpsvm.data.dataset import Dataset

# What the command line does not spell as a flag of the same name.
_RENAMED = {
    Argument("task", ("regression",)): "--family epsilon_svr",
    Argument("task", ("classification",)): "--family c_svc",
    Argument("keep_missing", (True,)): "--impute",
    Argument("time_limit", (None,)): "--time-limit inf",
    Argument("C", (math.inf,)): "--hard-margin",
    Argument("allow_indefinite", (True,)): "qpsvm train",
    Argument("options"): "compare's --option",
    Argument("y"): "The label",
}


def reworded(message: str, data: "Dataset | None" = None) -> str:
    """The message with flags for its arguments, and with its rows as places in the data's file."""
    parts: Iterable[object] = message.parts if isinstance(message, Message) else [message]
    return "".join(_worded(part, data) for part in parts)


def _worded(part: object, data: "Dataset | None") -> str:
    match part:
        case Argument(name, values):
            shown = [str(value) for value in values if value is not ... and value is not True]
            return _RENAMED.get(part) or " ".join([flag_of(name), *shown])
        case Rows(numbers) if data:
            return ", ".join(map(str, data.rows[numbers]))
        case PythonOnly():
            return ""
    return str(part)


def flag_of(parameter: str) -> str:
    return "-C" if parameter == "C" else f"--{parameter.replace('_', '-')}"
