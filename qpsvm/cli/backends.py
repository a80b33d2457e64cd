"""`qpsvm backends`."""

from qpsvm.cli import output
from qpsvm.cli.output import Format, conclude, show

WRAPPED = (
    "cvxpy:NAME, as in cvxpy:SCS, is any solver that cvxpy has.",
    "qpsolvers:NAME, as in qpsolvers:proxqp, is any that qpsolvers has: "
    "pip install 'qpsolvers[NAME]'",
)


def backends(format: Format = "table") -> int:
    """List the backends, their versions and formulations, and how to install the optional ones.

    \b
    Example:
      qpsvm backends --format json
    """
    from qpsvm.backends.registry import list_backends
    from qpsvm.reports.tables import format_table

    show(format_table(list_backends(), format))
    for line in WRAPPED:
        conclude(line, format)
    return output.VERIFIED
