"""Writing a file so that it is either whole or untouched."""

import os
import platform
import re
import secrets
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

DRAFT = re.compile(r"\.qpsvm-(?P<machine>\d+)-(?P<process>\d+)-[0-9a-f]+\.part")
ABANDONED_AFTER = 24 * 3600  # seconds without a write, for a draft whose process cannot be asked


@contextmanager
def atomic_write(path: str | os.PathLike[str], mode: str = "w") -> Iterator[IO[Any]]:
    """Open a draft that replaces `path` only if the `with` block ends well.

    `mode` is "w" for UTF-8 text, whose line ends are written as given, or "wb".
    """
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    if os.path.exists(path) and not os.path.isfile(path):  # a device or pipe cannot be replaced
        with open(path, mode, **text) as file:
            yield file
        return
    target = Path(path).resolve()  # a link stays a link
    _remove_abandoned_drafts(target.parent)
    draft = target.with_name(f".qpsvm-{_machine()}-{os.getpid()}-{secrets.token_hex(8)}.part")
    try:
        with open(draft, mode, **text) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _remove_abandoned_drafts(folder: Path) -> None:
    """A process that is killed cannot remove its own."""
    for draft in folder.glob(".qpsvm-*.part"):
        with suppress(OSError):  # another save removed it first, or it is another user's
            if _is_abandoned(draft):
                draft.unlink()


def _is_abandoned(draft: Path) -> bool:
    import psutil

    if not (named := DRAFT.fullmatch(draft.name)):
        return False
    if int(named["machine"]) == _machine() and not psutil.pid_exists(int(named["process"])):
        return True
    return time.time() - draft.stat().st_mtime > ABANDONED_AFTER


def _machine() -> int:
    return zlib.crc32(os.fsencode(platform.node()))
