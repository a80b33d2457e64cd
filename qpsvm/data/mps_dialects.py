"""The forms of MPS that HiGHS, without a word, reads as another problem than the writer meant."""

import re

from qpsvm.data.words import listing, quote

_NO_VALUE = ("FR", "MI", "PL")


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
    for name in ("RHS", "RANGES", "BOUNDS"):
        if len(sets := _set_names(name, text)) > 1:
            raise ValueError(
                f"its {name} section has several sets ({listing(map(quote, sets))}), which "
                "HiGHS would merge; keep one"
            )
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


def _set_names(section: str, text: bytes) -> list[str]:
    """The name of a set is optional, so the number of words tells whether a line has one."""
    lines = _section(section.encode(), text).decode(errors="replace").splitlines()
    rows = [line.split() for line in lines if not line.startswith("*")]
    if section == "BOUNDS":
        names = [row[1] for row in rows if row and len(row) >= (3 if row[0] in _NO_VALUE else 4)]
    else:
        names = [row[0] for row in rows if len(row) % 2]
    return list(dict.fromkeys(names))


def _section(names: bytes, text: bytes) -> bytes:
    return _find(rb"^(?:" + names + rb")\b.*\n((?:[\s*].*\n)*+)", text)


def _find(pattern: bytes, text: bytes) -> bytes:
    found = re.search(pattern, text, re.MULTILINE | re.IGNORECASE)
    return found[1] if found else b""
