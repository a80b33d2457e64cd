"""One message, in Python's words and in the command line's."""

import copy
import pickle
from pathlib import Path

import pytest

from qpsvm import read_data
from qpsvm.cli.wording import reworded
from qpsvm.common.messages import message_of


@pytest.mark.parametrize(
    ("text", "python", "shell"),
    [
        ("x,c\n1,Yes\n2,yes\n", "with merge_case=True, or", "with --merge-case, or"),
        ("x,c\n1,a\n,b\n", "keep_missing=True keeps", "--impute keeps"),
        ("x;c\n1,234;a\n5;b\n", "mark with decimal=...", "mark with --decimal"),
        ("x,c\n1,.5\n2,1.5\n3,2.5\n", "use task='regression'", "use --family epsilon_svr"),
    ],
)
def test_an_error_names_arguments_in_python_and_flags_at_the_shell(qpsvm, text, python, shell):
    Path("data").write_text(text)
    with pytest.raises(ValueError, match=python) as caught:
        read_data("data")
    assert "--" not in str(caught.value)
    printed = qpsvm("train data model").err
    assert (shell in printed, "=" in printed) == (True, False)
    for error in pickle.loads(pickle.dumps(caught.value)), copy.deepcopy(caught.value):
        assert (type(error), str(error)) == (ValueError, str(caught.value))
        assert f"Error: {reworded(message_of(error))}\n" == printed


def test_a_note_is_worded_too(qpsvm):
    Path("data").write_text("target,x,c\n" + "0,1,a\n1,2,b\n" * 3)
    assert read_data("data").summary.endswith("instead, use label=...")
    for command in "train data model", "export data dual.npz --positive a":
        assert "instead, use --label" in qpsvm(command).err


@pytest.mark.parametrize("name", ["pass assume_psd=True", "--drop (drop=True)", "{0} rows [1]"])
def test_a_users_text_is_left_alone(qpsvm, name):
    Path("data").write_text(f"x,{name}\n1,a\n2,b\n")
    assert f"label '{name}' with 2 classes" in qpsvm("train data model").err
    Path("data").write_text(f"x,{name}\n1,a\n2,\n3,b\n")
    assert f"no value for column '{name}'; --drop-missing" in qpsvm("train data model").err
