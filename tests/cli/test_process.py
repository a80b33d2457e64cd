"""What only a process of its own can show."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from qpsvm import __version__

PROGRAM = [sys.executable, "-m", "qpsvm"]


def test_version(qpsvm):
    assert qpsvm("--version") == (0, f"qpsvm {__version__}\n", "")


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "qpsvm", "compare", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Examples:" in done.stdout
    assert "numpy" not in done.stderr


def test_a_closed_pipe_is_no_fault():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, "--version"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_labels_that_stdout_cannot_encode_are_escaped(qpsvm):
    Path("melons.csv").write_text("密度,好瓜\n0.7,是\n0.2,否\n", encoding="utf-8")
    qpsvm("train melons.csv model")
    command = [*PROGRAM, "predict", "model", "melons.csv"]
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, env=ascii_only, capture_output=True, check=True)
    assert done.stdout.decode("unicode_escape").split() == ["是", "否"]


@pytest.mark.skipif(sys.platform == "win32", reason="sends itself SIGINT")
def test_ctrl_c_does_not_wait_for_a_solver_that_cannot_hear_it():
    script = """
import os, signal, time, qpsvm, qpsvm.cli.app
def deaf(problem, request):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(600)
signal.signal(signal.SIGINT, signal.default_int_handler)
qpsvm.register_backend("deaf", deaf)
raise SystemExit(qpsvm.cli.app.main())
"""
    arguments = ["compare", "three.csv", "--backend", "smo", "--backend", "deaf"]
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 130
    assert "Fastest verified: smo" in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="reads a pseudo-terminal after closing it")
def test_progress_shows_on_a_terminal_only(qpsvm):
    assert "training" not in qpsvm("train three.csv model").err
    screen, terminal = pytest.importorskip("pty").openpty()
    script = (
        "from qpsvm.cli.progress import progress\n"
        "from qpsvm.problems.answers import report_gap\n"
        "with progress('[b]training') as update: update(2, 3); report_gap(0.025)"
    )
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    subprocess.run([sys.executable, "-c", script], env=environment, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # how Linux signals the end
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert all(part in shown for part in (b"[b]training", b"2/3", b"gap 2.5e-02"))
