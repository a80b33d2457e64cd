"""Compare convex solvers on support vector machines, with a certificate for every answer.

Every public name is listed here, and its module is imported when the name is first used.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_MODULE_OF = {
    "Problem": "problems.problem",
    "Status": "problems.status",
    "KernelCheck": "kernels.convexity",
    "check_kernel": "kernels.convexity",
    "repair_kernel": "kernels.convexity",
    "limit_threads": "numerics.threads",
    "Answer": "problems.answers",
    "Request": "problems.answers",
    "Certificate": "verifier.certificate",
    "HullPoint": "verifier.certificate",
    "verify": "verifier.bounds",
    "prove": "runs.proving",
    "Proof": "runs.proving",
    "Solution": "runs.solution",
    "solve": "runs.solving",
    "compare": "runs.compare",
    "verdict": "runs.compare",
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
    "plot_profile": "studies.report",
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


def __getattr__(name: str) -> Any:
    if name == "formulations":
        return import_module("qpsvm.formulations")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'qpsvm' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"qpsvm.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
