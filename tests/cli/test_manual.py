import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.main import get_command

from qpsvm.cli.app import app

PAGE = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")


@pytest.mark.skipif(sys.platform == "win32", reason="the examples are for a POSIX shell")
def test_the_examples_run(qpsvm):
    Path("iris.csv").unlink()
    lines = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines()
    for line in lines:
        program, arguments = line.split(maxsplit=1)
        if program == "qpsvm":  # in this process, which has its libraries loaded
            status, _, err = qpsvm(arguments)
            assert status == 0, f"{line}\n{err}"
        else:
            subprocess.run(re.sub("^python", sys.executable, line), shell=True, check=True)
    assert pd.read_csv("results/results.csv")["status"].tolist() == ["optimal"] * 4
    assert "4 were done before" in qpsvm("study study.toml --out results").err


def test_every_command_and_option_is_described():
    for name, command in get_command(app).commands.items():
        assert f"qpsvm {name}" in PAGE
        for parameter in command.params:
            flag = parameter.opts[0]
            assert not flag.startswith("-") or re.search(f"`{flag}[ `]", PAGE), flag
