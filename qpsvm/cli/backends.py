"""`qpsvm backends`."""

from qpsvm.cli import output
from qpsvm.cli.output import Format, conclude, show


def backends(format: Format = "table") -> int:
    """List the backends, their versions and their formulations.

    \b
    Example:
      qpsvm backends --format json
    """
    from qpsvm.backends.registry import list_backends
    from qpsvm.reports.tables import format_table

    show(format_table(list_backends(), format))
    conclude("cvxpy:NAME, as in cvxpy:SCS, is any solver that cvxpy has.", format)
    return output.VERIFIED
