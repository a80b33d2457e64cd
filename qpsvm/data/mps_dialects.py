"""The forms of MPS that HiGHS, without a word, reads as another problem than the writer meant."""

import re


def maximises(text: bytes) -> bool:
    """HiGHS misses some spellings of OBJSENSE, and the comment by which PuLP says the same."""
    stated = _find(rb"^OBJSENSE\s+(MAX|MIN)", text) or _find(rb"^\*SENSE:(MAX|MIN)", text)
    return stated.upper() == b"MAX"


def refuse_misread(text: bytes, hessian_entries: int) -> None:
    """`hessian_entries` is how many HiGHS found in the lower triangle."""
    named = _find(rb"^OBJNAME\s+(\S+)", text)
    if named and named != _find(rb"^[ \t]+N[ \t]+(\S+)", text):
        raise ValueError("HiGHS takes the first N row as the objective; put OBJNAME's row first")
    if _find(rb"^ENDATA\b(?s:.*?)^(QUADOBJ|QMATRIX|QSECTION)", text):
        raise ValueError("its quadratic section is after ENDATA, where HiGHS stops; move it before")
    known = set(b" ".join(_section(name, text) for name in (b"COLUMNS", b"Q\\w+")).split())
    for line in _section(b"BOUNDS", text).splitlines():
        if line.strip() and not line.startswith(b"*") and not known & set(line.split()[1:3]):
            shown = b" ".join(line.split()).decode(errors="replace")
            raise ValueError(f"its bound {shown!r} is on a variable that it has nowhere else")
    section = _section(b"QUADOBJ|QSECTION", text)
    if section.count(b"\n") > hessian_entries:
        pairs = set(re.findall(rb"(?m)^[ \t]+(\S+)[ \t]+(\S+)", section))
        if any(i != j and (j, i) in pairs for i, j in pairs):
            raise ValueError(
                "its quadratic section has both triangles, which HiGHS would add up; give one, "
                "or name the section QMATRIX"
            )


def _section(names: bytes, text: bytes) -> bytes:
    return _find(rb"^(?:" + names + rb")\b.*\n((?:[\s*].*\n)*+)", text)


def _find(pattern: bytes, text: bytes) -> bytes:
    found = re.search(pattern, text, re.MULTILINE | re.IGNORECASE)
    return found[1] if found else b""
