from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import SVC, SVR, NuSVC

from qpsvm import load_model, read_data


@pytest.fixture
def points():
    rng = np.random.default_rng(0)
    lines = (f"{k % 3} 1:{rng.normal(k % 3):.3f} 2:{rng.normal():.3f}\n" for k in range(30))
    Path("points").write_text("".join(lines))
    data = read_data("points")
    return data.X.toarray(), data.y


@pytest.mark.parametrize(
    ("flags", "reference"),
    [
        (
            "--kernel polynomial -c 4 -g 0.5 -d 2 -r 1",
            SVC(C=4, kernel="poly", gamma=0.5, degree=2, coef0=1),
        ),
        ("--family nu_svc -n 0.7 -g 2", NuSVC(nu=0.7, gamma=2)),
        ("--family epsilon_svr -p 0.3 -c 2 -g 2", SVR(epsilon=0.3, C=2, gamma=2)),
    ],
)
def test_libsvms_flags_and_format(qpsvm, points, flags, reference):
    X, y = points
    assert qpsvm(f"train {flags} points model --format libsvm --tol 1e-10").status == 0
    assert Path("model").read_text().startswith("svm_type ")
    expected = reference.set_params(tol=1e-9).fit(X, y).predict(X)
    np.testing.assert_allclose(load_model("model").predict(X), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("iris.csv", "text labels"),
        ("points --scale-range 0,1", "scaling"),
        ("points --impute", "missing numbers"),
        ("points --one-vs-rest", "against the rest"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_before_training(
    qpsvm, points, monkeypatch, arguments, cause
):
    monkeypatch.delattr("qpsvm.models.training.train")
    status, _, err = qpsvm(f"train {arguments} model --format libsvm")
    assert (status, cause in err, Path("model").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("flags", "ours"),
    [
        ("-s 3 -t 0", "--family epsilon_svr. In place of LIBSVM's -t, use --kernel linear."),
        ("-t 9", "--kernel NAME"),
        ("-e 0.001", "--tol"),
        ("-m 100", "--cache-size"),
        ("-w-1 5", "--class-weight -1=5"),
        ("-v 5", "--folds"),
        ("-b 1", "--format csv"),
        ("-h 0", "shrink"),
        ("-q", "stderr"),
    ],
)
def test_its_other_flags_are_translated(qpsvm, flags, ours):
    status, out, err = qpsvm(f"train {flags} three.csv model")
    assert (status, out, err.count("\n"), ours in err) == (2, "", 1, True)
