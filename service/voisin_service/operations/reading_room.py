"""Asking for the memory that reading a body will take, before it is taken.

Packed formats say what they unpack to, so for those the reader asks for more itself.
"""

import numpy as np

from voisin.support.supervision import checkpoint, need

_COPIES = 3
# JSON may go through Python objects.
_CELL_BYTES, _JSON_CELL_BYTES = 40, 96
_SEPARATORS, _JSON_SEPARATORS = b",;\t|\r\n", b",[{"
_WINDOW_BYTES = 2**20


def need_room_to_read(body: bytes) -> None:
    """Short cells take many times their text, so the estimate goes by their number."""
    is_json = body[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))
    separators = _JSON_SEPARATORS if is_json else _SEPARATORS
    n_cells = _count(body, separators) if len(body) > _WINDOW_BYTES else len(body) // 8
    cell_bytes = _JSON_CELL_BYTES if is_json else _CELL_BYTES
    need("table", _COPIES * len(body) + cell_bytes * n_cells)


def _count(body: bytes, separators: bytes) -> int:
    codes, total = np.frombuffer(body, np.uint8), 0
    for start in range(0, len(codes), _WINDOW_BYTES):
        checkpoint()
        window = codes[start : start + _WINDOW_BYTES]
        total += sum(int(np.count_nonzero(window == separator)) for separator in separators)
    return total
