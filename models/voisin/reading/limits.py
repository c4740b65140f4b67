"""How large a table may be. A small file can unpack to far more than a body limit allows."""

from voisin.support.supervision import need

from .errors import TableTooLarge

MAX_ROWS = 50_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 250_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_UNPACKED_BYTES = 2 * 1024**3
MAX_JSON_DEPTH = 200  # set by jiter


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TableTooLarge(f"The table has more than {limit:,} {what}; send a smaller one.")


def check_shape(n_rows: int, n_columns: int) -> None:
    check_limit(n_rows, MAX_ROWS, "rows")
    check_limit(n_columns, MAX_COLUMNS, "columns")
    check_limit(n_rows * n_columns, MAX_CELLS, "cells")
    need("table", 32 * n_rows * n_columns)


def check_vectors(n_rows: int, length: int) -> None:
    check_limit(length, MAX_COLUMNS, "numbers in a vector")
    check_shape(n_rows, length)


def check_unpacked(n_bytes: int) -> None:
    check_limit(n_bytes, MAX_UNPACKED_BYTES, "bytes once unpacked")
    need("table", 4 * n_bytes)
