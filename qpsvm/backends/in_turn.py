"""What `auto` is for a general QP: the sturdiest libraries, one after another."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from qpsvm.backends.registry import built_in
from qpsvm.problems.answers import Answer, Request, Skipped, check_option_names
from qpsvm.problems.qp import QP

SOLVERS = {name: built_in(name).load() for name in ("piqp", "clarabel", "osqp")}


def solve(qp: QP, request: Request) -> Iterator[Answer]:
    check_option_names(request.options, (), "auto")
    *first, last = SOLVERS
    for name in first:
        with suppress(Skipped):  # it is not installed, or needs more memory than the next
            yield from _answers(name, qp, request)
    yield from _answers(last, qp, request)


def _answers(name: str, qp: QP, request: Request) -> Iterator[Answer]:
    for answer in SOLVERS[name](qp, request):
        yield replace(answer, settings={"solver": name, **answer.settings})
