"""Reads one sheet of an xlsx workbook into columns."""

from typing import Literal

import fastexcel
import polars as pl

from voisin.support.errors import quote, quote_all

from . import layout
from .errors import TableError, first_line
from .options import ReadAs, ReadOptions
from .table import RawTable
from .workbook_size import check_workbook_size

WORKBOOK_START = b"PK\x03\x04"


def read_workbook(data: bytes, options: ReadOptions) -> RawTable:
    try:
        check_workbook_size(data)
        book = fastexcel.read_excel(data)
        sheet, text = _find_sheet(book, options.sheet)
        numbers = _stored_numbers(book, sheet, text)
    except (TableError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # calamine's panics have a class that cannot be imported
        raise TableError(
            f"The file is not an xlsx workbook that can be read ({first_line(error)}); "
            "save it again as xlsx or CSV, and do not zip it."
        ) from error
    return _below_header(text, numbers, sheet, options.header_row)


def _load(
    book: fastexcel.ExcelReader, sheet: str, dtype: Literal["string", "float", "boolean"]
) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _find_sheet(book: fastexcel.ExcelReader, given: str | None) -> tuple[str, pl.DataFrame]:
    """Give the one visible sheet that holds a table; a single column beside it is notes."""
    if given is not None:
        if given not in book.sheet_names:
            raise TableError(
                f"The workbook has no sheet {quote(given)}; it has {quote_all(book.sheet_names)}."
            )
        return given, _load(book, given, "string")
    names = book.sheet_names
    if len(names) > 1:
        names = [name for name in names if book.load_sheet(name, n_rows=0).visible == "visible"]
    sheets = {name: _load(book, name, "string") for name in names}
    filled = [name for name in names if sheets[name].height > 1]
    tables = [name for name in filled if sheets[name].width > 1] or filled or names[:1]
    if len(tables) > 1:
        raise TableError(
            f"The workbook has tables on the sheets {quote_all(tables)}; "
            f"send the one to read, as in sheet={tables[0]}."
        )
    return tables[0], sheets[tables[0]]


def _stored_numbers(book: fastexcel.ExcelReader, sheet: str, text: pl.DataFrame) -> pl.DataFrame:
    """Give the cells that are numbers, in full: as text, they are rounded to nine decimals."""
    # Text such as 007 converts to a float too, but only true numbers and booleans to a boolean.
    floats, booleans = _load(book, sheet, "float"), _load(book, sheet, "boolean")
    return pl.DataFrame(
        number.set(boolean.is_null() | cells.is_in(["true", "false"]).fill_null(True), None)
        for number, boolean, cells in zip(floats, booleans, text, strict=True)
    )


def _below_header(
    text: pl.DataFrame, numbers: pl.DataFrame, sheet: str, header_row: int | None
) -> RawTable:
    head = text.head(layout.HEAD_ROWS).fill_null("").rows()
    header_row = layout.find_header(head, header_row)
    text, numbers = text[header_row + 1 :], numbers[header_row + 1 :]
    if text.width > 1:
        blank = layout.blank_rows(text)
        text, numbers = layout.without_rows(text, blank), layout.without_rows(numbers, blank)
    raw = RawTable([], ReadAs(format="xlsx", sheet=sheet, header_row=header_row))
    for position, name in layout.name_columns(head[header_row], text).items():
        _add_column(raw, text.to_series(position).alias(name), numbers.to_series(position))
    return raw


def _add_column(raw: RawTable, text: pl.Series, numbers: pl.Series) -> None:
    if numbers.count() == 0:
        raw.columns.append(_without_padded_dates(text))
        return
    if ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all():
        numbers = numbers.cast(pl.Int64)
    if numbers.count() == text.count():
        raw.columns.append(numbers.alias(text.name))
    else:
        raw.columns.append(text)
        raw.stored_numbers[text.name] = numbers


def _without_padded_dates(text: pl.Series) -> pl.Series:
    """A workbook stores a date with midnight, and a time of day with its day zero."""
    text = text.str.replace(r"^1899-12-3[01] (\d\d:\d\d:\d\d)", "$1")
    return text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
