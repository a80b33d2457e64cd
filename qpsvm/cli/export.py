"""`qpsvm export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from qpsvm.cli.files import DataFile, Reading, check_qp_output
from qpsvm.cli.output import VERIFIED, say
from qpsvm.cli.posing import ClassChoice, qp_from, svm_from
from qpsvm.cli.problem import Point, Setup, positive

if TYPE_CHECKING:
    from qpsvm.formulations.forms import Posed
    from qpsvm.problems.problem import Problem

COPIES = 12  # peak memory in writing MPS, in copies of the problem's matrices
Exported = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Of the exported QP: hard_margin, soft_margin or by default kernel_dual.",
    ),
]


def export(
    *,
    file: DataFile,
    out: Annotated[Path, Argument(metavar="OUT", help="An .mps, .qps, .mat or .npz file.")],
    formulation: Exported = None,
    point: Point,
    setup: Setup,
    sides: ClassChoice,
    memory_limit: Annotated[
        float, Option(metavar="MIB", help="The most that the matrices may take.")
    ] = 2048,
    reading: Reading,
) -> int:
    """Write an SVM as a QP, for a solver in another language.

    'qpsvm verify' then takes that solver's answer. DATA may also be a QP, to convert it.

    \b
    Examples:
      qpsvm export data.csv dual.mps -C 10 --scale
      qpsvm export data.csv primal.mat --formulation soft_margin --kernel linear
    """
    from qpsvm.data.qp_files import MPS, qp_suffix, write_qp
    from qpsvm.formulations.names import check_applies

    as_text = qp_suffix(out) in MPS
    limit = positive(memory_limit, "--memory-limit", infinite=True) * 2**20
    check_qp_output(out, file)
    if (qp := qp_from(file, point, setup, sides, reading)) is None:
        problem = svm_from(file, point, setup, sides, reading).problem
        qp = exported(problem, formulation, limit, COPIES if as_text else 3)
    elif formulation:
        check_applies(formulation, qp)
    write_qp(out, qp)
    order = ", ".join(f"{name} ({len(qp.q[part]):,})" for name, part in qp.variables.items())
    say(f"Wrote {out}: {qp.summary}." + (order and f" x is {order}."))
    return VERIFIED


def exported(
    problem: "Problem", formulation: str | None, limit: float = float("inf"), copies: float = 1
) -> "Posed":
    """The matrices of a formulation. As a QP, the hinge loss is the soft margin."""
    from qpsvm.formulations.features import check_size
    from qpsvm.formulations.names import check_applies, module_of
    from qpsvm.problems.answers import Skipped

    check_applies(name := formulation or "kernel_dual", problem)
    dual = name == "kernel_dual"
    advice = "Export soft_margin, or raise " if problem.linear and dual else "To go on, raise "
    try:
        check_size(problem, limit, copies, dual, advice)
    except Skipped as error:
        raise ValueError(*error.args) from error
    return module_of("soft_margin" if name == "hinge_loss" else name).matrices(problem)
