"""Compare convex solvers on support vector machines, with a certificate for every answer.

Every public name is listed here, and its module is imported when the name is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_MODULE_OF = {
    "Problem": "problems.problem",
    "QP": "problems.qp",
    "QPSolution": "runs.solution",
    "QPCertificate": "verifier.qp_conditions",
    "read_qp": "data.qp_files",
    "write_qp": "data.qp_files",
    "Status": "problems.status",
    "KernelCheck": "kernels.convexity",
    "check_kernel": "kernels.convexity",
    "repair_kernel": "kernels.convexity",
    "limit_threads": "numerics.threads",
    "Answer": "problems.answers",
    "Request": "problems.answers",
    "Certificate": "verifier.certificate",
    "HullPoint": "verifier.certificate",
    "verify": "verifier.any_problem",
    "prove": "runs.proving",
    "Proof": "runs.proving",
    "Solution": "runs.solution",
    "solve": "runs.solving",
    "compare": "runs.compare",
    "verdict": "runs.ranking",
    "format_comparison": "reports.tables",
    "trace": "runs.trace",
    "list_backends": "backends.registry",
    "register_backend": "backends.registry",
    "read_data": "data.reading",
    "Dataset": "data.dataset",
    "Schema": "data.dataset",
    "bundled": "data.bundled",
    "two_classes": "data.labels",
    "plot_boundary": "reports.model_plots",
    "plot_kkt": "reports.model_plots",
    "plot_trace": "reports.solver_plots",
    "plot_times": "reports.solver_plots",
    "plot_gaps": "reports.solver_plots",
    "plot_path": "reports.tuning_plots",
    "plot_grid": "reports.tuning_plots",
    "plot_profile": "studies.figures",
    "write_report": "reports.comparison",
    "run_study": "studies.study",
    "read_runs": "studies.store",
    "solve_path": "runs.path",
    "Model": "models.model",
    "PairCertificate": "models.certificates",
    "load_model": "models.model_file",
    "save_model": "estimators.conversion",
    "write_libsvm": "estimators.conversion",
    "audit": "estimators.auditing",
    "SVC": "estimators.kernel_machines",
    "NuSVC": "estimators.kernel_machines",
    "SVR": "estimators.kernel_machines",
    "NuSVR": "estimators.kernel_machines",
    "OneClassSVM": "estimators.kernel_machines",
    "LinearSVC": "estimators.linear",
    "LinearSVR": "estimators.linear",
    "SVRCV": "estimators.search",
    "SVCCV": "estimators.search",
}

__all__ = list(_MODULE_OF)


if TYPE_CHECKING:  # the same names, for editors and type checkers
    from qpsvm import formulations as formulations
    from qpsvm.backends.registry import list_backends as list_backends
    from qpsvm.backends.registry import register_backend as register_backend
    from qpsvm.data.bundled import bundled as bundled
    from qpsvm.data.dataset import Dataset as Dataset
    from qpsvm.data.dataset import Schema as Schema
    from qpsvm.data.labels import two_classes as two_classes
    from qpsvm.data.qp_files import read_qp as read_qp
    from qpsvm.data.qp_files import write_qp as write_qp
    from qpsvm.data.reading import read_data as read_data
    from qpsvm.estimators.auditing import audit as audit
    from qpsvm.estimators.conversion import save_model as save_model
    from qpsvm.estimators.conversion import write_libsvm as write_libsvm
    from qpsvm.estimators.kernel_machines import SVC as SVC
    from qpsvm.estimators.kernel_machines import SVR as SVR
    from qpsvm.estimators.kernel_machines import NuSVC as NuSVC
    from qpsvm.estimators.kernel_machines import NuSVR as NuSVR
    from qpsvm.estimators.kernel_machines import OneClassSVM as OneClassSVM
    from qpsvm.estimators.linear import LinearSVC as LinearSVC
    from qpsvm.estimators.linear import LinearSVR as LinearSVR
    from qpsvm.estimators.search import SVCCV as SVCCV
    from qpsvm.estimators.search import SVRCV as SVRCV
    from qpsvm.kernels.convexity import KernelCheck as KernelCheck
    from qpsvm.kernels.convexity import check_kernel as check_kernel
    from qpsvm.kernels.convexity import repair_kernel as repair_kernel
    from qpsvm.models.certificates import PairCertificate as PairCertificate
    from qpsvm.models.model import Model as Model
    from qpsvm.models.model_file import load_model as load_model
    from qpsvm.numerics.threads import limit_threads as limit_threads
    from qpsvm.problems.answers import Answer as Answer
    from qpsvm.problems.answers import Request as Request
    from qpsvm.problems.problem import Problem as Problem
    from qpsvm.problems.qp import QP as QP
    from qpsvm.problems.status import Status as Status
    from qpsvm.reports.comparison import write_report as write_report
    from qpsvm.reports.model_plots import plot_boundary as plot_boundary
    from qpsvm.reports.model_plots import plot_kkt as plot_kkt
    from qpsvm.reports.solver_plots import plot_gaps as plot_gaps
    from qpsvm.reports.solver_plots import plot_times as plot_times
    from qpsvm.reports.solver_plots import plot_trace as plot_trace
    from qpsvm.reports.tables import format_comparison as format_comparison
    from qpsvm.reports.tuning_plots import plot_grid as plot_grid
    from qpsvm.reports.tuning_plots import plot_path as plot_path
    from qpsvm.runs.compare import compare as compare
    from qpsvm.runs.path import solve_path as solve_path
    from qpsvm.runs.proving import Proof as Proof
    from qpsvm.runs.proving import prove as prove
    from qpsvm.runs.ranking import verdict as verdict
    from qpsvm.runs.solution import QPSolution as QPSolution
    from qpsvm.runs.solution import Solution as Solution
    from qpsvm.runs.solving import solve as solve
    from qpsvm.runs.trace import trace as trace
    from qpsvm.studies.figures import plot_profile as plot_profile
    from qpsvm.studies.store import read_runs as read_runs
    from qpsvm.studies.study import run_study as run_study
    from qpsvm.verifier.any_problem import verify as verify
    from qpsvm.verifier.certificate import Certificate as Certificate
    from qpsvm.verifier.certificate import HullPoint as HullPoint
    from qpsvm.verifier.qp_conditions import QPCertificate as QPCertificate
else:

    def __getattr__(name: str) -> Any:
        if name == "formulations":
            return import_module("qpsvm.formulations")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'qpsvm' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"qpsvm.{_MODULE_OF[name]}"), name)
        return value


def __dir__() -> list[str]:
    return __all__
