"""Compiled code is what the sources say, whatever the cache holds."""

import gc
import os
import subprocess
import sys

import pytest
from numba import TypingError

from qpsvm.numerics.compiled import compiled

SOURCES = {
    "__init__": "",
    "constants": "STEP = 1\n",
    "unrelated": "STEP = 1\n",
    "overloads": """
from numba.extending import overload
from .constants import STEP

def step(): ...

@overload(step)
def _step():
    return lambda: STEP
""",
    "callee": f"""
from {compiled.__module__} import compiled
from toy import (
    overloads,
)

@compiled
def inner(x):
    return 10 * x + overloads.step()
""",
    "caller": f"""
from {compiled.__module__} import compiled
from toy.callee import inner

@compiled
def outer(x):
    return inner(x)
""",
}
CALL = "print(outer(2), 'loaded' if outer.stats.cache_hits else 'compiled')"


def python(code, folder):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, "-B", "-c", code]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def call(folder, first=""):
    return python(f"import toy.unrelated\nfrom toy.caller import outer\n{first}\n{CALL}", folder)


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "toy").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(source)
    return tmp_path


def test_an_edit_is_compiled_exactly_if_the_code_can_depend_on_it(folder):
    assert call(folder) == "21 compiled"
    edit(folder / "toy/unrelated.py", "1", "2")
    assert call(folder) == "21 loaded"
    edit(folder / "toy/callee.py", "10", "20")
    assert call(folder) == "41 compiled"
    edit(folder / "toy/constants.py", "1", "2")
    assert call(folder) == "42 compiled"


def test_a_process_that_outlives_an_upgrade_does_not_cache_old_code_as_new(folder):
    assert call(folder, "open('toy/constants.py', 'w').write('STEP = 5')") == "21 compiled"
    assert call(folder) == "25 compiled"


def test_a_damaged_cache_is_made_again(folder):
    call(folder)
    for damage in (lambda saved: saved[:100], lambda saved: saved.replace(b"ELF", b"FLE") + b"."):
        for path in (folder / "cache").rglob("*.nb?"):
            path.write_bytes(damage(path.read_bytes()))
        assert call(folder) == "21 compiled"
    assert call(folder) == "21 loaded"


def test_a_cache_that_cannot_be_written_is_done_without(folder):
    block = "import shutil; shutil.rmtree('cache'); open('cache', 'w').close()"
    assert call(folder, block) == "21 compiled"


def test_other_numba_code_still_compiles(folder):
    code = f"""
import numba, {compiled.__module__}
made = {{}}
exec('def f(x): return x + 1', made)
print(numba.njit(made['f'])(1))"""
    assert python(code, folder) == "2"


def test_compiling_leaves_the_garbage_collector_as_it_was(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    before = gc.get_threshold()
    assert compiled(lambda x: x + 1)(1) == 2
    with pytest.raises(TypingError):
        compiled(lambda x: x.missing)(1)
    assert gc.get_threshold() == before
