"""Cells from a workbook."""

import io
import re
import zipfile
import zlib

from qpsvm.common.messages import argument
from qpsvm.data.options import Options
from qpsvm.data.table import Table
from qpsvm.data.words import listing, locate, quote

MAX_SHEET_CELLS = 100_000_000


def read_workbook(content: bytes, options: Options) -> Table:
    """The chosen sheet, or else the visible one with the most cells, as text."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _check_extent(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if options.sheet is None:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        else:
            shown = [_sheet_name(options.sheet, book.sheet_names)]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in shown)
        chosen = max(sheets, key=lambda s: s.height * s.width)
        records = chosen.to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"cannot read the workbook: {error}") from error
    if len(shown) > 1:
        others = listing(quote(name) for name in shown if name != chosen.name)
        advice = "see " + argument("sheet", ...)
        options.notes.append(f"sheet {quote(chosen.name)}, not {others} (" + advice + ")")
    return Table.of_records([[_cell_text(cell) for cell in record] for record in records])


def _check_extent(content: bytes) -> None:
    """Calamine allocates the rectangle around a sheet's values, and aborts if it cannot."""
    if not content.startswith(b"PK"):
        return
    archive = zipfile.ZipFile(io.BytesIO(content))
    for name in filter(re.compile(r"xl/worksheets/[^/]+xml").fullmatch, archive.namelist()):
        sheet = archive.read(name)
        cells = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', sheet) or [(b"A", b"1")]
        letters = max({column for column, _ in cells}, key=lambda column: (len(column), column))
        width = sum((letter - 64) * 26**k for k, letter in enumerate(reversed(letters)))
        if width * (height := int(cells[-1][1])) > MAX_SHEET_CELLS:
            raise ValueError(
                f"a sheet's values reach column {letters.decode()} and row {height}, "
                f"past the limit of {MAX_SHEET_CELLS:,} cells"
            )


def _sheet_name(sheet: str | int, names: list[str]) -> str:
    if (i := locate(sheet, names)) is None:
        raise ValueError(f"there is no sheet {quote(sheet)}, only {listing(map(quote, names))}")
    return names[i]


def _cell_text(cell: object) -> str:
    # A double's shortest spelling reads back as the same double.
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
