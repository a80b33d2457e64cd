"""A cache of compiled code that gives back only what today's sources would compile to.

Numba's own looks at a function's file alone, though callees, overloads and constants from other
files are compiled into it. It also trusts whatever it finds on disk.
"""

import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

# At the top level only, where a compiled function's names come from. `ast` would slow start-up.
IMPORT = re.compile(r"\n(?:from (\S+) )?import (\([^)]*\)|.*)")
SEAL_BYTES = sha256().digest_size


class CompileCache(FunctionCache):
    """Keyed on the function's module, and on all of its package that this imports at any remove."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file: Any = _SealedFiles(stem, _stamp(function.__module__))

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # the next process compiles it again
            super().save_overload(sig, data)


class _SealedFiles(NamedTuple):
    """One file for each signature, which starts with a hash of the sources and of its content.

    So a file that is stale, damaged or half written is never loaded.
    """

    stem: Path
    stamp: bytes

    def load(self, key: Any) -> Any:
        try:
            saved = self._path(key).read_bytes()
        except OSError:
            return None
        seal, content = saved[:SEAL_BYTES], saved[SEAL_BYTES:]
        if seal != self._seal(content):
            return None
        saved_key, code = pickle.loads(content)
        return code if saved_key == key else None  # two types can print alike

    def save(self, key: Any, code: Any) -> None:
        path, content = self._path(key), dumps((key, code))
        path.unlink(missing_ok=True)  # it may be read-only
        path.write_bytes(self._seal(content) + content)

    def _path(self, key: Any) -> Path:
        return Path(f"{self.stem}.{sha256(repr(key).encode()).hexdigest()[:16]}.nbc")

    def _seal(self, content: bytes) -> bytes:
        return sha256(self.stamp + content).digest()


class _Source(NamedTuple):
    spec: Any  # a new object each time that the module is loaded
    digest: str
    imports: set[str]


_sources: dict[str, _Source] = {}


def _stamp(module: str) -> bytes:
    digests, waiting = {}, {module}
    while waiting:
        source = _source(name := waiting.pop())
        digests[name] = source.digest
        waiting |= source.imports - digests.keys()
    return repr((numba.__version__, np.__version__, sorted(digests.items()))).encode()


def _source(name: str) -> _Source:
    """The module's file as it was loaded: a later edit does not reach the code that is running."""
    module: Any = sys.modules[name]
    if name not in _sources or _sources[name].spec is not module.__spec__:
        text = module.__loader__.get_data(module.__file__)
        imports = _imports(text.decode(), module.__package__)
        _sources[name] = _Source(module.__spec__, sha256(text).hexdigest(), imports)
    return _sources[name]


def _imports(text: str, package: str) -> set[str]:
    """The modules under the same top-level package that this source imports."""
    found = set()
    for origin, listed in IMPORT.findall("\n" + text):
        names = re.findall(r"[\w.]+", listed)
        if origin:
            parent = resolve_name(origin, package)
            names = [parent, *(f"{parent}.{name}" for name in names)]
        found.update(names)
    root = package.partition(".")[0]
    return {name for name in found if name.partition(".")[0] == root and name in sys.modules}
