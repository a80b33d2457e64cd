"""The versions and the machine behind a measurement."""

import os
import platform
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from qpsvm import __version__
from qpsvm.backends.registry import WRAPPERS, find_backend
from qpsvm.common.extras import version_of

_version_of = cache(version_of)
ALWAYS = ("qpsvm", "python", "numpy", "scipy", "numba")
# The packages behind cvxpy:NAME and qpsolvers:NAME, where they are not called NAME.
WRAPPED = {
    "": ("clarabel", "osqp", "scs"),
    "highs": ("highspy",),
    "gurobi": ("gurobipy",),
    "proxqp": ("proxsuite",),
}


def versions(backends: Iterable[str]) -> dict[str, str]:
    """The version of all that these backends run on."""
    packages = list(ALWAYS)
    for name in backends:
        packages.append(find_backend(name).package or "qpsvm")
        library, _, solver = name.lower().partition(":")
        if library in WRAPPERS:
            packages += WRAPPED.get(solver, [solver])
    return {package: version for package in packages if (version := installed(package))}


def installed(package: str) -> str | None:
    own = {"qpsvm": __version__, "python": "{}.{}".format(*sys.version_info)}
    return own.get(package) or _version_of(package)


@cache
def machine() -> str:
    """The processor, memory and system, and nothing that names their owner."""
    processor = platform.machine()
    with suppress(OSError):
        if model := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = model[1].strip()
    memory = psutil.virtual_memory().total / 2**30
    return f"{processor}, {os.cpu_count()} logical cores, {memory:.0f} GiB, {platform.system()}"
