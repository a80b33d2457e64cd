"""Recognising dates, which are neither measurements nor categories."""

import re

from qpsvm.data.numbers import is_number

_DAY = r"\d\d?(?:st|nd|rd|th|er|\.)?"
_YEAR = r"(?:1[6-9]|2[01])\d\d"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WORD = r"[^\W\d_]{2,12}\.?"  # a month or a weekday in any language
_COMPACT = rf"{_YEAR}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_SPELLINGS = (
    r"\d{4}[-/.] ?\d\d?[-/.] ?\d\d?\.?",  # 2024-01-05
    r"\d\d?[-/.] ?\d\d?[-/.] ?\d\d(?:\d\d)?\.?",  # 5/1/24
    rf"{_DAY}[-/ ]?(?:of )?{_MONTH}(?:[-/, ]*\d\d(?:\d\d)?)?",  # 5-Jan-24, 05JAN2024, 5 January
    rf"{_MONTH}[-/ ](?:{_DAY}(?:[-/, ]+\d\d(?:\d\d)?)?|{_YEAR})",  # Jan 5, 2024, Jan-24
    rf"{_YEAR}[-/ ]{_MONTH}(?:[-/ ]\d\d?)?",  # 2024-Jan-05
    rf"{_DAY}[-/ ](?:de )?{_WORD}[-/, ]+(?:de )?{_YEAR}(?: \w\.)?",  # 5. Januar 2024
    rf"{_YEAR}[-/](?:0?[1-9]|1[0-2])|(?:0?[1-9]|1[0-2])[-/]{_YEAR}",  # 2024-01
    r"\d{4} ?[年년] ?\d\d? ?[月월](?: ?\d\d? ?[日일号])?",
    rf"{_COMPACT}(?=T)",
)
_DATE = re.compile(
    rf"(?i)(?:{_WORD},? )?(?:{'|'.join(_SPELLINGS)})(?:(?:,? (?:at )?|T|_)\d\d?[:.h\d].*)?"
)


def may_start_dates(cell: str) -> bool:
    """A quick test, which spares most columns `are_dates`."""
    return not is_number(cell) or bool(re.fullmatch(_COMPACT, cell))


def are_dates(cells: list[str]) -> bool:
    """Whether most cells are dates, or every one of several is a number like 20240105."""
    if len(set(cells)) > 2 and all(re.fullmatch(_COMPACT, cell) for cell in cells):
        return True
    return 2 * sum(bool(_DATE.fullmatch(cell)) for cell in cells) > len(cells)
