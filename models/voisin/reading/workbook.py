"""Reads one sheet of an Excel workbook into columns."""

import io
from typing import Any

import python_calamine as calamine

from voisin.support.errors import quote, quote_all

from . import layout
from .cells import level_text
from .errors import DAMAGE, TableError, unreadable
from .names import clean_names
from .options import Format, ReadAs, ReadOptions
from .python_values import from_lists
from .table import Expected, RawTable
from .workbook_size import check_workbook_size

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DAMAGE = (*DAMAGE, RuntimeError, calamine.CalamineError)


def read_workbook(data: bytes, options: ReadOptions, expected: Expected | None) -> RawTable:
    format: Format = "xlsx" if data.startswith(b"PK") else "xls"
    what = f"The file is not an {format} workbook that can be read"
    with unreadable(what, "save it again as xlsx or CSV, with no password", *_DAMAGE):
        if format == "xlsx":
            check_workbook_size(data)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet = _find_sheet(book, options.sheet)
        rows = sheet.to_python(skip_empty_area=False, empty_as_none=True)
    head = _as_text(rows[: layout.HEAD_ROWS])
    header_row, header, start = layout.find_header(head, options, expected)
    rows = rows[start:]
    if sheet.width > 1:
        stop = len(rows) - layout.count_footer(_as_text(rows[-layout.HEAD_ROWS :]))
        rows = [row for row in rows[:stop] if any(map(level_text, row))]
    named = zip(clean_names(header), header, zip(*rows, strict=True), strict=False)
    columns = [
        (name, list(map(_whole, cells)))
        for name, title, cells in named
        if title or any(map(level_text, cells))
    ]
    return from_lists(columns, ReadAs(format=format, sheet=sheet.name, header_row=header_row))


def _find_sheet(book: calamine.CalamineWorkbook, given: str | None) -> calamine.CalamineSheet:
    """Give the one visible sheet that holds a table; a single column beside it is notes."""
    if given is not None:
        if given not in book.sheet_names:
            raise TableError(
                f"The workbook has no sheet {quote(given)}; it has {quote_all(book.sheet_names)}."
            )
        return book.get_sheet_by_name(given, load_merged_cells=False)
    sheets = [
        book.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in book.sheets_metadata
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        and sheet.visible == calamine.SheetVisibleEnum.Visible
    ]
    filled = [sheet for sheet in sheets if sheet.height > 1]
    tables = [sheet for sheet in filled if sheet.width > 1] or filled or sheets[:1]
    if len(tables) > 1:
        raise TableError(
            f"The workbook has tables on the sheets {quote_all(sheet.name for sheet in tables)}; "
            f"send the one to read, as in sheet={tables[0].name}."
        )
    return tables[0]


def _as_text(rows: list[list[Any]]) -> layout.Rows:
    return [[level_text(cell) or "" for cell in row] for row in rows]


def _whole(cell: Any) -> Any:
    """A workbook stores every number as a float."""
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 2**53 else cell
