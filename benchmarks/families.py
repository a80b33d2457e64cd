"""The other families and their peers: the suites svr, nu, one-class, liblinear and linear-fit."""

import warnings
from collections.abc import Iterator
from functools import partial

from sklearn import svm
from sklearn.preprocessing import scale

import qpsvm
from benchmarks import fits, sets
from benchmarks.suite import Row, Suite, Target, seconds_cells, shape
from benchmarks.timing import timed

# Each set's gamma. Columns and targets are standardised, C is 10 and epsilon 0.1.
REGRESSIONS = {
    "space_ga": (0.2,),
    "abalone": (0.1,),
    "kin8nm": (0.125,),
    "bike-hour": (0.1,),
    "cadata": (0.25,),
    "diamonds": (0.1,),
}
REGRESSION_STAND_INS = {"diabetes": (0.1,), "waves": (0.1,)}

# Each set's family, nu and gamma. A classifier's nu is feasible, and above its training error.
NU_SETS = {
    **{name: ("nu_svr", 0.5, *REGRESSIONS[name]) for name in ("space_ga", "abalone", "kin8nm")},
    "cadata": ("nu_svr", 0.5, 0.25),
    "a9a": ("nu_svc", 0.35, 0.05),
    "magic04": ("nu_svc", 0.3, 0.1),
    "usps": ("nu_svc", 0.1, 0.01),
}
NU_STAND_INS = {"waves": ("nu_svr", 0.5, 0.1), "overlapping": ("nu_svc", 0.4, 0.1)}

ONE_CLASS_SETS = dict.fromkeys(("annthyroid", "mammography", "cadata"), (0.2,))
ONE_CLASS_STAND_INS = {"overlapping": (0.2,)}

# Each set's family and C.
LIBLINEAR_SETS = {
    **{name: ("c_svc", C) for name, (C, _) in fits.LINEAR_SETS.items()},
    **dict.fromkeys(("kin8nm", "bike-hour", "cadata", "diamonds"), ("epsilon_svr", 1)),
}
LIBLINEAR_STAND_INS = {
    "overlapping": ("c_svc", 1),
    "text": ("c_svc", 1),
    "waves": ("epsilon_svr", 1),
}

# Each set's estimator. Small sets, and sets of many classes, keep their own labels.
LINEAR_FIT_STAND_INS = {
    **dict.fromkeys(("iris", "breast_cancer", "digits"), ("LinearSVC",)),
    "diabetes": ("LinearSVR",),
}
LINEAR_FIT_SETS = {
    **LINEAR_FIT_STAND_INS,
    **dict.fromkeys(("heart_scale", "a1a", "svmguide3", "letter.scale"), ("LinearSVC",)),
    **dict.fromkeys(("space_ga", "abalone"), ("LinearSVR",)),
}
LOSSES = {
    "LinearSVC": ("squared_hinge", "hinge"),
    "LinearSVR": ("epsilon_insensitive", "squared_epsilon_insensitive"),
}

PEERS = ("scikit-learn", "oneDAL")


def svr(name: str, gamma: float) -> Iterator[Row]:
    settings = {"family": "epsilon_svr", "C": 10, "epsilon": 0.1, "kernel": "rbf", "gamma": gamma}
    yield {"set": name, "gamma": gamma} | fits.race(*sets.load(name), PEERS, **settings)


def nu(name: str, family: str, nu: float, gamma: float) -> Iterator[Row]:
    settings = {"family": family, "nu": nu, "gamma": gamma}
    cost = {"C": 10} if family == "nu_svr" else {}
    yield (
        {"set": name}
        | settings
        | fits.race(*sets.load(name), PEERS, kernel="rbf", **settings, **cost)
    )


def one_class(name: str, gamma: float) -> Iterator[Row]:
    """oneDAL has none."""
    X, y = sets.load(name)
    for nu in (0.1, 0.5):
        settings = {"nu": nu, "gamma": gamma}
        row = fits.race(X, y, PEERS[:1], family="one_class", kernel="rbf", **settings)
        yield {"set": name} | settings | row


def liblinear(name: str, family: str, C: float) -> Iterator[Row]:
    """The very problems of LinearSVC and LinearSVR, at their default epsilon and with each loss."""
    X, y = sets.load(name)
    for loss, squared in {"plain": False, "squared": True}.items():
        settings = {"family": family, "C": C, "epsilon": 0, "squared": squared}
        row = fits.race(X, y, ("LIBLINEAR",), intercept="penalised", **settings)
        yield {"set": name, "family": family, "loss": loss} | row


def linear_fit(name: str, estimator: str) -> Iterator[Row]:
    """The estimators' whole `fit`, with each loss and all else at its default."""
    if name in sets.REGRESSIONS:
        X, y = sets.load(name)
    elif name in LINEAR_FIT_STAND_INS:
        X, y = sets.bundled(name)
        X = scale(X)
    else:
        X, y = sets.read(name)
    for loss in LOSSES[estimator]:
        libraries = {"qpsvm": qpsvm, "scikit-learn": svm}
        models = {who: getattr(module, estimator)(loss=loss) for who, module in libraries.items()}
        with warnings.catch_warnings(action="ignore"):  # of their limit, and our constant models
            seconds = {who: timed(partial(model.fit, X, y))[0] for who, model in models.items()}
        row = {"set": name, "size": shape(X), "loss": loss, **seconds_cells(seconds)}
        verified = all(found.optimal for found in models["qpsvm"].certificates_)
        yield row if verified else row | {"speed-up": 0.0}


LIBLINEAR_TARGETS = [
    Target("Speed-up, geometric mean", "speed-up", least=2, mean=True),
    Target("Speed-up on every set", "speed-up", least=1),
]
SVR = Suite(partial(fits.cases, svr, REGRESSIONS, REGRESSION_STAND_INS), fits.FAMILY_TARGETS)
NU = Suite(partial(fits.cases, nu, NU_SETS, NU_STAND_INS), fits.FAMILY_TARGETS)
ONE_CLASS = Suite(
    partial(fits.cases, one_class, ONE_CLASS_SETS, ONE_CLASS_STAND_INS), fits.FAMILY_TARGETS
)
LIBLINEAR = Suite(
    partial(fits.cases, liblinear, LIBLINEAR_SETS, LIBLINEAR_STAND_INS), LIBLINEAR_TARGETS
)
LINEAR_FIT = Suite(
    partial(fits.cases, linear_fit, LINEAR_FIT_SETS, LINEAR_FIT_STAND_INS), LIBLINEAR_TARGETS
)
