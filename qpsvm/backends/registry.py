"""The table of backends."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from qpsvm.common import extras, inputs
from qpsvm.formulations.names import ALL_FORMULATIONS, AS_GIVEN, check_applies
from qpsvm.problems.answers import Answer, Request, Skipped
from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import QP

if TYPE_CHECKING:
    import pandas as pd

Solver = Callable[[Any, Request], Iterator[Answer]]

DUAL = ("kernel_dual",)
QPS = ("hard_margin", "soft_margin", "kernel_dual", AS_GIVEN)
C_SVC = ("c_svc",)
LIBSVM_FAMILIES = (*C_SVC, "nu_svc", "one_class", "epsilon_svr", "nu_svr")
WRAPPERS = {"cvxpy": ALL_FORMULATIONS, "qpsolvers": QPS}  # which lend their solvers as WRAPPER:NAME


class Pace(IntEnum):
    """How soon a backend usually answers. `compare` runs the soonest first."""

    built_in = auto()
    svm_library = auto()
    quick_qp = auto()
    qp = auto()
    slow_or_unknown = auto()


@dataclass(frozen=True)
class Backend:
    """A solver under a name. `solver` may be "module:function", to import it when first used."""

    name: str
    solver: Solver | str
    formulations: tuple[str, ...] = DUAL
    package: str | None = "qpsvm"  # the distribution whose version is reported
    linear_only: bool = False
    families: tuple[str, ...] | None = None  # if given, only these, and only in the forms below
    intercepts: tuple[str, ...] = ("free",)
    squared_too: bool = False
    solves: str | None = None  # the formulation that it really solves, whichever it is asked for
    pace: Pace = Pace.slow_or_unknown
    extra: str = ""  # the extra that brings its package, if a plain install does not
    registered: bool = False  # whether it is a user's own
    by_default: bool = True  # whether `compare` runs it without being told to
    gives_iterates: bool = True  # whether it honours `Request.every_iterate`
    keeps_gram: bool = False  # whether its module has a function `prepared`

    @property
    def install(self) -> str:
        return extras.install_command(self.extra) if self.extra else ""

    def prepared(self, problem: Any, request: Request) -> Any:
        """The problem to solve and verify, perhaps with its Gram matrix made in advance."""
        if not self.keeps_gram:
            return problem
        return import_module(str(self.solver).split(":")[0]).prepared(problem, request)

    def load(self) -> Solver:
        if not isinstance(self.solver, str):
            return partial(_on_a_copy, self.solver) if self.registered else self.solver
        module, function = self.solver.split(":")
        try:
            return getattr(import_module(module), function)
        except ImportError as error:
            if self.package == "qpsvm":
                raise
            return _missing(error, self.package, self.extra)

    def objection(self, problem: Problem | QP, formulation: str) -> str | None:
        """Why it does not take this problem in this formulation, if it does not."""
        if formulation not in self.formulations:
            return f"{self.name} accepts {', '.join(self.formulations)}, not {formulation}."
        if isinstance(problem, QP):
            return None
        if self.linear_only and not problem.linear:
            return f"{self.name} is for the linear kernel only. Use smo or auto."
        if not problem.convex and self.name not in ("auto", "smo", "sklearn"):
            return f"{self.name} needs a positive semidefinite kernel. Use smo or auto."
        if self.families is None:
            return None
        if problem.family not in self.families:
            return f"{self.name} solves {', '.join(self.families)}, not {problem.family}."
        if problem.terms.squared and not self.squared_too:
            return f"{self.name} has no squared loss."
        if problem.parameters.intercept not in self.intercepts:
            if "free" in self.intercepts:
                return f"{self.name} needs a free intercept."
            return f"{self.name} has no free intercept. Make it {' or '.join(self.intercepts)}."
        return None


def _on_a_copy(solver: Solver, problem: Problem | QP, request: Request) -> Iterator[Answer]:
    """A QP's arrays are writable, and scaling them in place must not change what is verified."""
    return solver(deepcopy(problem) if isinstance(problem, QP) else problem, request)


def _missing(error: ImportError, package: str | None, extra: str) -> Solver:
    def skip(*_: object) -> Iterator[Answer]:
        advice = extras.advice(extra) if extra else f"Run: pip install {package}"
        raise Skipped(f"{error}. {advice}")

    return skip


_OURS, _THEIRS = "qpsvm.solvers.", "qpsvm.backends."
_ours = partial(Backend, pace=Pace.built_in)
_on_request = partial(Backend, by_default=False)
_direct = partial(Backend, pace=Pace.qp)
_reference = partial(Backend, pace=Pace.svm_library, gives_iterates=False)
_piqp = partial(_on_request, package="piqp", extra="piqp", gives_iterates=False)
_BUILT_IN = (
    _ours(
        "auto",
        _OURS + "auto:solve",
        ALL_FORMULATIONS,
        solves="kernel_dual",
        by_default=False,
        keeps_gram=True,
    ),
    _ours("newton", _OURS + "linear.newton:solve", linear_only=True),
    _ours("coordinate", _OURS + "linear.coordinate:solve", linear_only=True),
    _ours("smo", _OURS + "smo.stages:solve", keeps_gram=True),
    _on_request("smo-simple", _OURS + "textbook:solve_simple", families=C_SVC),
    _on_request("smo-platt", _OURS + "textbook:solve_platt", families=C_SVC),
    Backend("cvxopt", _THEIRS + "cvxopt_:solve", QPS, "cvxopt", pace=Pace.quick_qp),
    _direct("osqp", _THEIRS + "osqp_:solve", QPS, "osqp"),
    _direct("clarabel", _THEIRS + "clarabel_:solve", QPS, "clarabel", gives_iterates=False),
    Backend("cvxpy", _THEIRS + "cvxpy_:solve", ALL_FORMULATIONS, "cvxpy", gives_iterates=False),
    _reference(
        "sklearn", _THEIRS + "sklearn_:solve", DUAL, "scikit-learn", families=LIBSVM_FAMILIES
    ),
    _reference(
        "liblinear",
        _THEIRS + "liblinear_:solve",
        DUAL,
        "scikit-learn",
        linear_only=True,
        families=("c_svc", "epsilon_svr"),
        intercepts=("penalised", "none"),
        squared_too=True,
        by_default=False,
    ),
    _reference(
        "onedal",
        _THEIRS + "onedal_:solve",
        DUAL,
        "scikit-learn-intelex",
        families=("c_svc", "nu_svc", "epsilon_svr", "nu_svr"),
        by_default=False,
        extra="onedal",
    ),
    _piqp("piqp", _THEIRS + "piqp_:solve", QPS, pace=Pace.quick_qp),
    _piqp("piqp-plain", _THEIRS + "piqp_:solve_plain", QPS),
    _on_request("cvxopt-plain", _THEIRS + "cvxopt_:solve_plain", QPS, "cvxopt"),
    _on_request("osqp-plain", _THEIRS + "osqp_:solve_plain", QPS, "osqp"),
    _on_request(
        "clarabel-plain", _THEIRS + "clarabel_:solve_plain", QPS, "clarabel", gives_iterates=False
    ),
)
_AUTO_FOR_A_QP = Backend("auto", _THEIRS + "in_turn:solve", (AS_GIVEN,), None, gives_iterates=False)
_backends = {backend.name: backend for backend in _BUILT_IN}
_REPLACEABLE = ("liblinear", "onedal", "piqp")  # names that a user's own adapter may well have


def register_backend(
    name: str,
    solver: Solver,
    formulations: Iterable[str] = DUAL,
    *,
    package: str | None = None,
    gives_iterates: bool = False,
    general: bool = False,
) -> None:
    """Add a solver of your own to `solve`, `compare` and `trace`, for this process.

    Parameters
    ----------
    solver : function
        `solver(problem, request)` yields a `qpsvm.Answer`, and is resumed if that falls short.
    formulations : names
        Those that it accepts. With "qp", it is given a `qpsvm.QP`.
    package : str, optional
        The distribution whose version `list_backends` shows.
    gives_iterates : bool
        Whether it yields unfinished points when `request.every_iterate` is set, for `trace`.
    general : bool
        Give it every problem, and not only C-SVC with the plain hinge and a free intercept.
    """
    if not isinstance(name, str) or not name or _wrapper_of(name):
        starts = " or ".join(f"'{wrapper}:'" for wrapper in WRAPPERS)
        raise ValueError(f"A backend's name is text that does not start {starts}, not {name!r}.")
    if any(name == backend.name and name not in _REPLACEABLE for backend in _BUILT_IN):
        raise ValueError(f"{name} is a built-in backend. Choose another name.")
    if not callable(solver):
        raise ValueError(f"solver must be a function of a problem and a request, not {solver!r}.")
    accepted = tuple(
        inputs.choice(each, ALL_FORMULATIONS, "formulation") for each in names(formulations)
    )
    families = None if general else C_SVC
    _backends[name] = Backend(
        name,
        solver,
        accepted,
        package,
        families=families,
        gives_iterates=gives_iterates,
        registered=True,
    )


def list_backends() -> "pd.DataFrame":
    """A table of the backends, with their versions and formulations, and how to install each."""
    import pandas as pd

    rows = []
    for backend in _backends.values():
        version = extras.version_of(backend.package) if backend.package else ""
        accepted = ", ".join(backend.formulations)
        rows.append((backend.name, version, accepted, version is not None, backend.install))
    return pd.DataFrame(rows, columns=["name", "version", "formulations", "installed", "install"])


def default_backends() -> list[Backend]:
    return [backend for backend in _backends.values() if backend.by_default]


def built_in(name: str) -> Backend:
    return next(backend for backend in _BUILT_IN if backend.name == name)


def find_backend(name: str, problem: Problem | QP | None = None) -> Backend:
    if isinstance(problem, QP) and name == "auto":
        return _AUTO_FOR_A_QP
    if not (isinstance(name, str) and (wrapper := _wrapper_of(name))):
        return _backends[inputs.choice(name, _backends, "backend")]
    wrapped = name.removeprefix(f"{wrapper}:")
    try:
        solver_named = import_module(f"{_THEIRS}{wrapper}_").solver_named
    except ImportError as error:
        solver = _missing(error, wrapper, "" if wrapper == "cvxpy" else wrapper)
    else:
        solver = solver_named(wrapped.upper() if wrapper == "cvxpy" else wrapped.lower())
    return Backend(name, solver, WRAPPERS[wrapper], wrapper, gives_iterates=False)


def _wrapper_of(name: str) -> str | None:
    return next((wrapper for wrapper in WRAPPERS if name.startswith(f"{wrapper}:")), None)


def check_pairing(problem: Problem | QP, formulation: str, backend: Backend) -> None:
    """Raise a ValueError unless the formulation poses this problem and the backend takes it."""
    check_applies(formulation, problem)
    if objection := backend.objection(problem, formulation):
        raise ValueError(objection)


def names(given: str | Iterable[str]) -> list[str]:
    """One name or several, in order and without repeats."""
    return [given] if isinstance(given, str) else list(dict.fromkeys(given))
