"""A save that is killed leaves the old file, and its draft only until the next save."""

import os
import subprocess
import sys

from qpsvm.common.atomic import atomic_write

KILLED = f"""
import os, sys
from {atomic_write.__module__} import atomic_write
with atomic_write(sys.argv[1]) as file:
    file.write("new"), file.flush(), os._exit(9)
"""


def save(path, text):
    with atomic_write(path) as file:
        file.write(text)


def test_the_next_save_in_the_folder_removes_a_killed_ones_draft(tmp_path):
    save(tmp_path / "model", "old")
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "model"])
    assert ((tmp_path / "model").read_text(), len(os.listdir(tmp_path))) == ("old", 2)
    save(tmp_path / "other", "")
    assert sorted(os.listdir(tmp_path)) == ["model", "other"]


def test_a_save_in_progress_keeps_its_draft(tmp_path):
    with atomic_write(tmp_path / "model") as file:
        file.write("slow")
        save(tmp_path / "model", "quick")
    assert (tmp_path / "model").read_text() == "slow"


def test_another_machines_draft_goes_only_when_old_and_other_files_never(tmp_path):
    recent, old, foreign = ".qpsvm-0-4999999-aa.part", ".qpsvm-0-1-bb.part", ".qpsvm-notes.part"
    for name in recent, old, foreign:
        (tmp_path / name).touch()
    for name in old, foreign:
        os.utime(tmp_path / name, (0, 0))
    save(tmp_path / "model", "")
    assert set(os.listdir(tmp_path)) == {recent, foreign, "model"}
