"""Reads files and data frames, as people have them, into typed columns."""

from .errors import TableError, TableTooLarge
from .options import ColumnType, ReadAs, ReadOptions
from .reader import QUICK_BYTES, conform, read_body, read_ready, read_table
from .stored_columns import column_type
from .table import Concat, DatasetReference, Expected, TypedTable

__all__ = [
    "QUICK_BYTES",
    "ColumnType",
    "Concat",
    "DatasetReference",
    "Expected",
    "ReadAs",
    "ReadOptions",
    "TableError",
    "TableTooLarge",
    "TypedTable",
    "column_type",
    "conform",
    "read_body",
    "read_ready",
    "read_table",
]
