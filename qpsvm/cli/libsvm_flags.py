"""What to write in place of those flags of LIBSVM's that qpsvm lacks."""

from collections.abc import Sequence
from itertools import pairwise

_NUMBERED = {
    "-s": ("--family", ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")),
    "-t": ("--kernel", ("linear", "poly", "rbf", "sigmoid", "precomputed")),
}
_ADVICE = {
    "-e": "use --tol, which is a relative duality gap",
    "-m": "use --cache-size",
    "-v": "use 'qpsvm tune' with --folds",
    "-b": "use --probability to train, and --format csv to predict",
    "-h": "give nothing, as the solver chooses when to shrink (alone, -h is --help)",
    "-q": "redirect the output: results go to stdout, and remarks to stderr",
    "-l": "use --scale-range LOW,HIGH",
    "-u": "use --scale-range LOW,HIGH",
}


def sets_shrinking(words: Sequence[str]) -> bool:
    """Whether -h is LIBSVM's, which would otherwise print the help and seem to have succeeded."""
    return any(flag == "-h" and value in ("0", "1") for flag, value in pairwise(words))


def translations(words: Sequence[str]) -> str:
    """A sentence for each flag of LIBSVM's among the words of a command."""
    found = ((flag, _advice(flag, value)) for flag, value in pairwise([*words, ""]))
    return " ".join(f"In place of LIBSVM's {flag}, {advice}." for flag, advice in found if advice)


def _advice(flag: str, value: str) -> str | None:
    if flag in _NUMBERED:
        ours, names = _NUMBERED[flag]
        name = {str(number): name for number, name in enumerate(names)}.get(value, "NAME")
        return f"use {ours} {name}"
    if flag.startswith("-w"):
        return f"use --class-weight {flag[2:] or 'LABEL'}={value or 'W'}"
    return _ADVICE.get(flag)
