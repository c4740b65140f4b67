"""Reads tables as people save them into typed frames, and writes frames back."""

from .concat import concat_tables
from .errors import TableError, TableTooLarge
from .json_cells import CellArray, parse_around_arrays
from .options import ReadAs, ReadOptions
from .reader import conform, read_table
from .ready_json import QUICK_BYTES, read_ready
from .table import Concat, DatasetReference, Expected, TypedTable
from .writer import TableFormat, write_frames, write_table

__all__ = [
    "QUICK_BYTES",
    "CellArray",
    "Concat",
    "DatasetReference",
    "Expected",
    "ReadAs",
    "ReadOptions",
    "TableError",
    "TableFormat",
    "TableTooLarge",
    "TypedTable",
    "concat_tables",
    "conform",
    "parse_around_arrays",
    "read_ready",
    "read_table",
    "write_frames",
    "write_table",
]
