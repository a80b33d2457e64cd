"""From a path to bytes, and from bytes to text."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import chardet

from qpsvm.data.options import option

MAX_BYTES = 4 * 2**30
_BLOCK = 2**26
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"the data are larger than the limit of {MAX_BYTES / 2**30:g} GiB")


def read_bytes(path: Path) -> bytes:
    """The file's content, decompressed if its first bytes say so."""
    try:
        check_size(path.stat().st_size)
        content = path.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read the file: {error.strerror}") from error
    for signature, decompressor in _DECOMPRESSORS.items():
        if re.match(signature, content):
            return _decompress(decompressor(io.BytesIO(content)))
    return content


def _decompress(stream: io.BufferedIOBase) -> bytes:
    content = io.BytesIO()
    try:
        while block := stream.read(_BLOCK):
            content.write(block)
            check_size(content.tell())
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise ValueError(f"the compressed file is damaged or cut short: {error}") from error
    return content.getvalue()


def decode(content: bytes, encoding: str | None, notes: list[str]) -> str:
    name = encoding or chardet.detect(content, max_bytes=len(content) or 1)["encoding"]
    advice = f"if it is text, name its encoding with {option('encoding', '...')}"
    if name is None:
        raise ValueError(f"this is not text, an Excel workbook, Parquet or .npz; {advice}")
    if not encoding and name.lower() not in ("ascii", "utf-8", "utf-8-sig"):
        notes.append(f"encoding guessed as {name}")
    try:
        return content.decode(name)
    except LookupError as error:
        raise ValueError(f"there is no encoding named {name!r}") from error
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start:,} is not valid {name}; {advice}") from error
