"""Which libraries are installed, and how to get one that a plain install leaves out."""

from collections.abc import Iterator
from contextlib import contextmanager


def version_of(package: str) -> str | None:
    """None if it is not installed."""
    from importlib import metadata

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def install_command(extra: str) -> str:
    return f'pip install ".[{extra}]"'


def advice(extra: str) -> str:
    return f"Install the extra {extra}, from qpsvm's folder: {install_command(extra)}"


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the import of a library that this extra brings."""
    try:
        yield
    except ImportError as error:
        raise ValueError(f"{error}. {advice(extra)}") from error
