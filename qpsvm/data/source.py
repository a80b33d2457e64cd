"""From a path to bytes, and from bytes to text."""

import io
import mmap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import chardet
import numpy as np
from xopen import xopen

from qpsvm.common.messages import Message, argument, message_of
from qpsvm.data.options import Options
from qpsvm.data.words import tidy

Content = bytes | mmap.mmap  # `content[:]` is bytes either way

MAX_BYTES = 4 * 2**30
_BLOCK = 2**26
_EXAMINED = 2**22


@contextmanager
def blamed_on(path: object, notes: Iterable[str] = ()) -> Iterator[None]:
    """Make every error in reading a file one line, with its path and the guesses behind it."""
    try:
        yield
    except OSError as error:
        raise ValueError(f"{path}: cannot read the file: {error.strerror}") from error
    except ValueError as error:
        cause = message_of(error)
        cause = cause if isinstance(cause, Message) else tidy(cause)
        guesses = [" (" + note + ")" for note in notes if note.startswith(("encoding", "sheet"))]
        raise ValueError(Message(f"{path}: ", cause, *guesses)) from error


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"the data are larger than the limit of {MAX_BYTES / 2**30:g} GiB")


def read_bytes(path: Path) -> Content:
    """The file's content, decompressed if its first bytes say so."""
    check_size(size := path.stat().st_size)
    # Opened by its descriptor, the file has no name for xopen to go by.
    with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as file:
        if (stream := xopen(file, "rb", threads=0)) is not file:
            return _unpacked(stream)
        # Copying a large file into memory would take a fifth of the whole reading time.
        large = size > _EXAMINED
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if large else file.read()


def _unpacked(stream: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while True:
        try:
            block = stream.read(_BLOCK)
        except Exception as error:  # each codec has errors of its own
            raise ValueError(f"the compressed file is damaged or cut short: {error}") from error
        if not content.write(block):
            return content.getvalue()
        check_size(content.tell())


def as_utf8(content: Content, options: Options) -> Content:
    """The text in UTF-8, which the parsers read without a copy."""
    name = options.encoding or chardet.detect(content[:_EXAMINED], max_bytes=_EXAMINED)["encoding"]
    advice = "if it is text, name its encoding with " + argument("encoding", ...)
    if name is None:
        raise ValueError("this is not text, a workbook, Parquet, .npz or .mat; " + advice)
    if not options.encoding and name.lower() not in ("ascii", "utf-8", "utf-8-sig"):
        options.notes.append(f"encoding guessed as {name}")
    name = "utf-8" if name == "ascii" else name  # its superset, for the part not examined
    if name == "utf-8" and np.frombuffer(content, np.uint8).max(initial=0) < 128:
        return content
    try:
        return str(content, name).removeprefix("\ufeff").encode()
    except LookupError as error:
        raise ValueError(f"there is no encoding named {name!r}") from error
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start:,} is not valid {name}; " + advice) from error
