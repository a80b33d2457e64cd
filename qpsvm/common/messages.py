"""Messages that keep what they mention as data, so that the command line can word them itself.

A `Message` is a str in Python's words. It serves as the text of an error, a warning or a note.
`+` and `joined` keep its parts, and an f-string does not.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Argument:
    """An argument with no value, or with one. `...` stands for a value of the user's choice."""

    name: str
    values: tuple[object, ...] = ()

    def __str__(self) -> str:
        return "=".join([self.name, *("..." if v is ... else repr(v) for v in self.values)])


@dataclass(frozen=True)
class Rows:
    """Rows of the data, counted from 0."""

    numbers: list[int]

    def __str__(self) -> str:
        return str(self.numbers)


@dataclass(frozen=True)
class PythonOnly:
    """Words that would mislead at the command line, or be of no use there."""

    text: str

    def __str__(self) -> str:
        return self.text


class Message(str):
    parts: tuple[object, ...]

    def __new__(cls, *pieces: object) -> Self:
        nested = (piece.parts if isinstance(piece, Message) else [piece] for piece in pieces)
        parts = tuple(part for group in nested for part in group)
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)


def argument(name: str, *value: object) -> Message:
    return Message(Argument(name, value))


def python_only(text: str) -> Message:
    return Message(PythonOnly(text))


def joined(separator: str, texts: Iterable[str]) -> Message:
    """The texts that are not empty, with the separator between them."""
    return Message(*[piece for text in texts if text for piece in (separator, text)][1:])


def printable(text: str) -> str:
    """On one line, and without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def message_of(cause: object) -> str:
    """The text of an error or a warning, with its parts if it has any."""
    given = cause.args[0] if isinstance(cause, BaseException) and cause.args else cause
    return given if isinstance(given, Message) else str(cause)
