"""Regression, nu and one-class in every command, against scikit-learn and by hand."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics, svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qpsvm import load_model, save_model
from qpsvm.problems.families import FAMILIES

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2)) * [1, 5]
PRICE = 2e5 + 4e4 * (np.sin(X[:, 0]) + X[:, 1] / 10 + RNG.normal(size=60) / 5)
FAR = np.hypot(X[:, 0], X[:, 1] / 5) > 1.8

# Targets 1 and 5 at x = -1 and 1, in a tube of 0.5: w = 1.5 and b = 3, with c = -0.75 and 0.75.
LIBSVM_SVR = "svm_type epsilon_svr\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho -3\nSV\n"
LIBSVM_SVR += "-0.75 1:-1\n0.75 1:1\n"


@pytest.fixture(autouse=True)
def files(folder):
    table = pd.DataFrame(X, columns=["a", "b"])
    table.to_csv("bare.csv", index=False)
    table.assign(price=PRICE).to_csv("prices.csv", index=False)
    table.assign(label=np.where(FAR, "odd", "usual")).to_csv("marked.csv", index=False)
    table.assign(side=np.where(PRICE > 2e5, "dear", "cheap")).to_csv("sides.csv", index=False)


def standardised(estimator):
    pipeline = make_pipeline(StandardScaler(), estimator)
    return TransformedTargetRegressor(pipeline, transformer=StandardScaler())


def errors(err):
    return [float(text) for text in re.search(r"RMSE: (\S+), R\^2: (\S+)", err).groups()]


def test_help_names_every_family(qpsvm):
    assert all(name in qpsvm("train --help").out for name in FAMILIES)


@pytest.mark.parametrize(
    ("options", "estimator"),
    [
        ("--family epsilon_svr -C 3 --epsilon 0.2", svm.SVR(C=3, epsilon=0.2, tol=1e-9)),
        ("--family nu_svr -C 3 --nu 0.3", svm.NuSVR(C=3, nu=0.3, tol=1e-9)),
        (
            "--family epsilon_svr --kernel linear --squared --intercept penalised --epsilon 0",
            svm.LinearSVR(loss="squared_epsilon_insensitive", tol=1e-12),
        ),
    ],
)
def test_a_scaled_regression_answers_in_the_targets_units(qpsvm, options, estimator):
    expected = standardised(estimator).fit(X, PRICE).predict(X)
    scores = [metrics.root_mean_squared_error(PRICE, expected), metrics.r2_score(PRICE, expected)]
    trained = qpsvm(f"train prices.csv model --scale --tol 1e-10 {options}")
    compared = qpsvm(f"compare prices.csv --scale --tol 1e-10 --backend auto {options}")
    predicted = qpsvm("predict model prices.csv")
    for status, _, err in trained, compared, predicted:
        assert (status, errors(err)) == (0, pytest.approx(scores, rel=1e-4))
    numbers = list(map(float, predicted.out.split()))
    assert numbers == pytest.approx(expected, rel=1e-5)
    assert numbers == pytest.approx(load_model("model").predict(X), rel=1e-14)
    assert qpsvm("predict model bare.csv").out == predicted.out

    status, out, _ = qpsvm("verify model prices.csv --rows 1")
    row, target, _, prediction, residual = map(float, out.splitlines()[-1].split()[:5])
    place = int(row) - 2
    assert (status, target) == (0, pytest.approx(PRICE[place], rel=1e-5))
    assert (prediction, residual) == pytest.approx([numbers[place], target - prediction], abs=2)


def test_one_class_ignores_a_label_and_counts_outliers(qpsvm):
    f = svm.OneClassSVM(nu=0.2, tol=1e-9).fit(X).decision_function(X)
    outside = f < -1e-5  # rows on the boundary are inside
    for file in ("bare.csv", "marked.csv"):
        trained = qpsvm(f"train {file} model --family one_class --nu 0.2")
        status, out, err = qpsvm("predict model marked.csv")
        assert (status, out.split()) == (0, np.where(outside, "-1", "1").tolist())
        assert f"({outside.sum()}/60)" in trained.err
        assert f"'odd' ({outside[FAR].sum()}/{FAR.sum()})" in err
    assert f"({outside.sum()}/60)" in qpsvm("compare bare.csv --family one_class --nu 0.2").err


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_is_trained_and_proved(qpsvm, name):
    file = {"classification": "sides", "regression": "prices", "detection": "bare"}
    file = f"{file[FAMILIES[name].task]}.csv"
    assert qpsvm(f"train {file} model --family {name} --scale").status == 0
    status, out, _ = qpsvm(f"verify model {file} --prove --family {name}")
    assert (status, load_model("model").family) == (0, name)
    assert "Proved in ball arithmetic" in out


def test_nu_svc_takes_many_classes(qpsvm):
    table = pd.read_csv("iris.csv")
    features, y = table.iloc[:, :4], table["species"]
    assert qpsvm("train iris.csv model --family nu_svc --nu 0.3").status == 0
    expected = svm.NuSVC(nu=0.3, tol=1e-9).fit(features, y).predict(features)
    assert qpsvm("predict model iris.csv").out.split() == list(expected)


def test_a_regression_fitted_in_python_is_scored(qpsvm):
    table, y = pd.DataFrame(X, columns=["a", "b"]), PRICE
    for features in X, table:
        fitted = svm.SVR(C=1e5).fit(features, y)
        save_model(fitted, "model")
        assert errors(qpsvm("predict model prices.csv").err)[1] == pytest.approx(
            fitted.score(features, y), rel=1e-5
        )


def test_libsvms_regression_needs_its_parameters(qpsvm):
    Path("data").write_text("1 1:-1\n5 1:1\n")
    Path("model").write_text(LIBSVM_SVR)
    _, out, err = qpsvm("predict model data")
    assert (out, errors(err)) == ("1.5\n4.5\n", [0.5, 1 - 0.25 / 4])
    assert "give -C and --epsilon" in qpsvm("verify model data").err
    assert qpsvm("verify model data -C 1 --epsilon 0.5 --prove").status == 0
    assert qpsvm("verify model data -C 1 --epsilon 0.1").status == 1
    assert "of epsilon_svr, not of nu_svr" in qpsvm("verify model data --family nu_svr").err


@pytest.mark.parametrize("command", ["compare prices.csv", "train prices.csv model"])
def test_a_constant_model_says_why(qpsvm, command):
    status, out, err = qpsvm(f"{command} --family epsilon_svr --epsilon 1e6 --backend auto")
    assert (status, "holds all or nearly all of the targets" in out + err) == (0, True)


def test_a_large_target_gets_a_hint_unless_it_is_scaled(qpsvm):
    line, hint = "train prices.csv model --family nu_svr", f"deviation is {PRICE.std():.3g}"
    assert hint in qpsvm(line).err
    assert hint not in qpsvm(f"{line} --scale").err


def test_the_demo_of_a_regression_is_diabetes(qpsvm):
    status, _, err = qpsvm("compare --family epsilon_svr --backend auto")
    assert (status, "diabetes: 442 rows" in err) == (0, True)


def test_a_number_that_the_family_lacks_gets_a_warning(qpsvm):
    status, _, err = qpsvm("train sides.csv model --family nu_svc -C 5 --epsilon 1")
    assert (status, "-C is ignored" in err, "--epsilon is ignored" in err) == (0, True, True)
    assert "--nu is ignored" in qpsvm("tune sides.csv --family c_svc --nu 0.5 -C 1").err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train prices.csv model", "use --family epsilon_svr"),
        ("compare prices.csv --label price", "use --family epsilon_svr"),
        ("train sides.csv model --family nu_svr", "cannot be the target"),
        ("train sides.csv model --family one_class", "may be a label"),
        ("train sides.csv model --nu 0.2", "nu_svc, one_class, nu_svr"),
        ("train sides.csv model --family nu_svc --nu 1", "largest feasible nu"),
        ("train sides.csv model --family nu_svc --squared", "has no --squared"),
        ("train sides.csv model --family nu_svc --hard-margin", "has no C"),
        ("train bare.csv model --family one_class --intercept none", "has no --intercept"),
        ("compare --family svr", "Unknown family"),
        ("compare --intercept zero", "Unknown intercept"),
        ("compare --family nu_svr --nu 0", "nu must"),
        ("compare --family nu_svr -C inf", "-C must"),
        ("compare --family nu_svr --positive 1", "--positive needs classes"),
        ("compare --family one_class --class-weight balanced", "--class-weight needs classes"),
        ("tune prices.csv --family nu_svr --nu half", "--nu takes numbers"),
        ("tune prices.csv --family nu_svr --scoring accuracy", "--scoring for nu_svr"),
        ("tune prices.csv --family nu_svr --folds 61", "too few rows"),
        ("tune prices.csv --family nu_svr --folds 60 --scoring r2", "Use --scoring rmse"),
        ("tune bare.csv --family one_class", "without known outliers"),
        ("tune iris.csv --family one_class", "No label has most"),
    ],
)
def test_a_mistake_is_named(qpsvm, line, cause):
    status, out, err = qpsvm(line)
    assert (status, out, Path("model").exists()) == (2, "", False)
    assert cause in err.splitlines()[-1]
    assert "task=" not in err


def tuned(qpsvm, options):
    status, out, err = qpsvm(f"tune {options} --tol 1e-10 --format csv")
    assert status == 0, err
    return pd.read_csv(io.StringIO(out)), err


@pytest.mark.parametrize("scoring", ["r2", "rmse"])
def test_a_regression_is_tuned_as_by_grid_search(qpsvm, scoring):
    grid = {"regressor__svr__C": [0.1, 3], "regressor__svr__epsilon": [0, 0.5]}
    scorings = {"r2": "r2", "rmse": "neg_root_mean_squared_error"}
    estimator = standardised(svm.SVR(gamma=0.5, tol=1e-9))
    search = GridSearchCV(estimator, grid, scoring=scorings, refit=scoring).fit(X, PRICE)
    options = "--family epsilon_svr --scale -C 0.1,3 --epsilon 0,0.5 --gamma 0.5 --model model"
    table, err = tuned(qpsvm, f"prices.csv {options} --scoring {scoring}")
    expected = search.cv_results_
    assert table["r2"].tolist() == pytest.approx(expected["mean_test_r2"], abs=1e-4)
    assert table["rmse"].tolist() == pytest.approx(-expected["mean_test_rmse"], rel=1e-4)
    assert table["rank"].tolist() == list(expected[f"rank_test_{scoring}"])
    assert "Best: -C {:g} --epsilon {:g} --gamma 0.5".format(*search.best_params_.values()) in err
    assert load_model("model").predict(X) == pytest.approx(search.predict(X), rel=1e-5)


def test_a_quantile_is_tuned_by_its_own_loss(qpsvm):
    options = "--family quantile --quantile 0.8 --scale -C 2 --gamma 0.5 --tol 1e-10"
    halves, losses = np.split(np.arange(60), 2), []
    for training, held_out in halves, halves[::-1]:
        pd.read_csv("prices.csv").iloc[training].to_csv("half.csv", index=False)
        qpsvm(f"train half.csv model {options}")
        predicted = load_model("model").predict(X[held_out])
        losses.append(metrics.mean_pinball_loss(PRICE[held_out], predicted, alpha=0.8))
    table, _ = tuned(qpsvm, f"prices.csv {options} --folds 2")
    assert table["pinball"].tolist() == pytest.approx([np.mean(losses)], rel=1e-3)


def test_a_regression_on_libsvms_kernel_layout(qpsvm):
    Path("gram").write_text("5 0:2 1:-1 2:1\n1 0:1 1:1 2:-1\n")  # the points of LIBSVM_SVR
    options = "--family epsilon_svr --epsilon 0.5 --kernel precomputed"
    assert qpsvm(f"train gram model {options}").status == qpsvm("verify model gram").status == 0
    predicted = qpsvm("predict model gram").out.split()
    assert list(map(float, predicted)) == pytest.approx([4.5, 1.5], abs=1e-5)


def test_tiny_errors_keep_their_digits_and_ranks(qpsvm):
    pd.DataFrame(X).assign(t=PRICE * 1e-25).to_csv("tiny.csv", index=False)
    options = "--family nu_svr --scale -C 0.1,3 --nu 0.5 --gamma 0.5 --scoring rmse"
    usual, tiny = (tuned(qpsvm, f"{file} {options}")[0] for file in ("prices.csv", "tiny.csv"))
    assert tiny["rank"].tolist() == usual["rank"].tolist() == [2, 1]
    assert f"{usual['rmse'][1] * 1e-25:.5g}" in qpsvm(f"tune tiny.csv {options}").out


def test_one_class_is_tuned_against_the_rarer_label(qpsvm):
    table, err = tuned(qpsvm, "marked.csv --family one_class --nu 0.1,0.5 --gamma 0.05 --folds 3")
    truth, folds = np.where(FAR, -1, 1), list(StratifiedKFold(3).split(X, ~FAR))
    for nu, score in zip((0.1, 0.5), table["balanced_accuracy"], strict=True):
        estimator = svm.OneClassSVM(nu=nu, gamma=0.05, tol=1e-9)
        expected = cross_validate(estimator, X, truth, scoring="balanced_accuracy", cv=folds)
        assert score == pytest.approx(expected["test_score"].mean())
    assert "'usual' as normal" in err


def test_an_infeasible_nu_has_no_score_and_ranks_last(qpsvm):
    options = "--family nu_svc --nu 0.9,0.1 --gamma 0.1 --folds 3 --class-weight none"
    table, err = tuned(qpsvm, f"marked.csv {options}")
    assert (table["balanced_accuracy"].isna().tolist(), table["rank"].tolist()) == (
        [True, False],
        [2, 1],
    )
    assert "Best: --gamma 0.1 --nu 0.1" in err


def test_the_intercept_is_scaled_as_in_liblinear(qpsvm):
    options = "--kernel linear --squared --intercept-scaling 0.1"
    assert "needs --intercept penalised" in qpsvm(f"train sides.csv model {options}").err
    assert qpsvm(f"train sides.csv model {options} --intercept penalised --tol 1e-10").status == 0
    expected = svm.LinearSVC(intercept_scaling=0.1, tol=1e-12).fit(X, PRICE > 2e5)
    assert load_model("model").decision_function(X) == pytest.approx(
        expected.decision_function(X), abs=1e-4
    )
    assert qpsvm("verify model sides.csv").status == 0
