from pathlib import Path

import pytest

MISTAKES = {
    "trian": "'train'",
    "train three.csv": "MODEL",
    "compare --kernal rbf": "--kernel",
    "compare --kernel rfb": "Did you mean 'rbf'",
    "compare --backend ospq": "Did you mean 'osqp'",
    "compare --format xml": "--format",
    "compare -C 0": "-C must be a positive",
    "compare -C nan": "-C must be a positive",
    "compare -C 2 --hard-margin": "contradicts",
    "compare --gamma wide": "--gamma must be",
    "compare --tol -1": "--tol must be",
    "compare --time-limit 0": "--time-limit must be",
    "compare --option max_iter=3": "osqp.max_iter=500",
    "compare --label y": "no file",
    "compare --report absent/page.html": "no folder absent",
    "compare --report iris.csv": "not an .html file",
    "compare three.csv --report three.csv": "replace the input",
    "compare three.csv --formulation hard_margin": "needs --hard-margin",
    "compare three.csv --class-weight maybe=2": "'no', 'yes'",
    "compare three.csv --label colour": "no column 'colour'",
    "compare iris.csv": "with --positive, or against another by adding --negative",
    "compare absent.csv": "absent.csv",
    "train three.csv ./three.csv": "replace the input",
    "train three.csv iris.csv": "not a model",
    "train three.csv .": "is a folder",
    "tune three.csv --model iris.csv": "not a model",
    "predict absent three.csv --impute": "Give --impute to train",
    "train three.csv model --scale-range 1,0": "two rising numbers",
    "train three.csv model --impute --kernel precomputed": "--impute cannot apply",
    "train three.csv model --family one_class --one-vs-rest": "--one-vs-rest needs classes",
    "predict absent three.csv": "absent: No such file",
    "predict iris.csv three.csv": "neither a qpsvm model",
    "study absent.toml": "absent.toml",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_gets_one_line_and_changes_nothing(qpsvm, folder, line):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    status, out, err = qpsvm(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert MISTAKES[line] in err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict model model", "this is a model file"),
        ("predict model iris.csv", "'x1', 'x2'"),
        ("verify model bare.csv", "no labels"),
        ("compare bare.csv --label x2", "only one class"),
        ("tune three.csv", "'no' has 1"),
        ("train iris.csv model --kernel sigmoid --coef0 -1 --squared", "needs a positive semidef"),
        ("train iris.csv model --backend osqp --memory-limit 0.01", "raise --memory-limit"),
    ],
)
def test_a_mistake_in_the_data_leaves_the_old_model(qpsvm, line, cause):
    Path("bare.csv").write_text("x1,x2\n3,3\n")
    qpsvm("train three.csv model")
    before = Path("model").read_bytes()
    status, out, err = qpsvm(line)
    assert (status, out, Path("model").read_bytes()) == (2, "", before)
    assert cause in err.splitlines()[-1]


def test_users_text_stays_text(qpsvm):
    Path("odd.csv").write_text("time_limit,y\n0,[bold]a[/]\n1,:smile:\x1b[2J\n")
    for line in ("train odd.csv model", "verify model odd.csv"):
        status, out, err = qpsvm(f"{line} --encoding utf-8")
        assert (status, "\x1b" in out + err) == (0, False)
        assert "[bold]a[/]" in out
        assert ":smile:" in out
    assert "'time_limit'" in qpsvm("train odd.csv model --encoding utf-8 --label z").err
