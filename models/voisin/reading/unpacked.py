"""What a Parquet or Arrow file will unpack to, read from the numbers that its decoder goes by.

pyarrow allocates whatever a page or a buffer asks for, and shows neither number beforehand. A
damaged file makes these functions raise `ValueError`, `IndexError` or `struct.error`.
"""

import io
import struct
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from flatbuffers.table import Table

_BOOLEANS, _INTEGERS, _BINARY, _STRUCT = (1, 2), (4, 5, 6), 8, 12  # Thrift's types


def parquet_sizes(data: bytes, metadata: pq.FileMetaData) -> tuple[int, int]:
    """The sum of the pages and of the wide values that a dictionary repeats; the largest page."""
    widths = [column.length for column in pq.ParquetSchema(metadata)]
    size = packed = largest = 0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for position, width in enumerate(widths):
            chunk = group.column(position)
            packed += max(chunk.total_compressed_size, 0)
            if packed > len(data):
                raise ValueError("its columns overlap")
            pages = list(_page_sizes(data, chunk))
            largest = max([largest, *pages])
            # A list has many values in a row. Each takes a byte at least, however it was packed.
            size += max(sum(pages), chunk.num_values * max(width, 1))
    return size, largest


def _page_sizes(data: bytes, chunk: pq.ColumnChunkMetaData) -> Iterator[int]:
    start = min(chunk.data_page_offset, chunk.dictionary_page_offset or chunk.data_page_offset)
    (pages := io.BytesIO(data)).seek(start)
    while chunk.num_values and pages.tell() < start + chunk.total_compressed_size:
        header = _thrift_integers(pages)
        unpacked, packed = header.get(2, -1), header.get(3, -1)
        if min(unpacked, packed) < 0:
            raise ValueError("a page has no size")
        pages.seek(packed, io.SEEK_CUR)
        yield unpacked


def _thrift_integers(stream: io.BytesIO, depth: int = 0) -> dict[int, int]:
    """A struct's integer fields by number, as far as a page's header uses the compact protocol."""
    fields, number = {}, 0
    while tag := stream.read(1)[0]:
        step, kind = divmod(tag, 16)
        number = number + step if step else _varint(stream)
        if kind in _INTEGERS:
            fields[number] = _varint(stream)
        elif kind == _BINARY:
            stream.seek(_varint(stream, is_signed=False), io.SEEK_CUR)
        elif kind == _STRUCT and depth < 8:
            _thrift_integers(stream, depth + 1)
        elif kind not in _BOOLEANS:
            raise ValueError("a page's header is damaged")
    return fields


def _varint(stream: io.BytesIO, is_signed: bool = True) -> int:
    value = 0
    for shift in range(0, 70, 7):
        value |= ((byte := stream.read(1)[0]) & 127) << shift
        if byte < 128:
            return (value >> 1) ^ -(value & 1) if is_signed else value
    raise ValueError("a number is too long")


def arrow_stream_size(data: bytes) -> int:
    return sum(map(_message_size, pa.ipc.MessageReader.open_stream(data)))


def arrow_file_size(data: bytes) -> int:
    """The sum of the dictionaries and the batches that the footer lists."""
    end = len(data) - len(b"sizeARROW1")
    footer = _table(Table(data[end - struct.unpack_from("<i", data, end)[0] : end], 0))
    blocks = (*_structs(footer, 2, "<qqq"), *_structs(footer, 3, "<qqq"))
    whole = pa.py_buffer(data)
    return sum(_message_size(pa.ipc.read_message(whole.slice(block[0]))) for block in blocks)


def _message_size(message: pa.Message) -> int:
    if message.type not in ("dictionary", "record batch"):
        return 0
    metadata = message.metadata.to_pybytes()
    batch = _table(_table(Table(metadata, 0)), 2)
    if message.type == "dictionary":
        batch = _table(batch, 1)
    buffers = [(start, length) for start, length in _structs(batch, 2, "<qq") if length > 0]
    if not (batch.Offset(4 + 2 * 3) or b"ARROW:experimental_compression" in metadata):
        return sum(length for _, length in buffers)
    # A compressed buffer opens with its full length, or with -1 if it was left as it was.
    return sum(max(*struct.unpack_from("<q", message.body, at), length) for at, length in buffers)


def _table(parent: Table, number: int | None = None) -> Table:
    """The table in a field, by its order in Arrow's schema files; or the root of a buffer."""
    field = 0 if number is None else parent.Offset(4 + 2 * number)
    return Table(parent.Bytes, parent.Indirect(parent.Pos + field))


def _structs(table: Table, number: int, layout: str) -> Iterator[tuple[Any, ...]]:
    if field := table.Offset(4 + 2 * number):
        start, size = table.Vector(field), struct.calcsize(layout) * table.VectorLen(field)
        yield from struct.iter_unpack(layout, table.Bytes[start : start + size])
