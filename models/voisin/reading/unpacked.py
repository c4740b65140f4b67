"""What a Parquet or Arrow file will unpack to, read from the numbers that its decoder goes by.

pyarrow allocates whatever a page or a buffer asks for, and shows neither number beforehand. A
damaged file makes these functions raise `ValueError`, `IndexError` or `struct.error`.
"""

import struct
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq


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
    pages = _Thrift(data, start)
    while chunk.num_values and pages.position < start + chunk.total_compressed_size:
        header = pages.read_struct()
        unpacked, packed = header.get(2, -1), header.get(3, -1)
        if min(unpacked, packed) < 0:
            raise ValueError("a page has no size")
        pages.position += packed
        yield unpacked


class _Thrift:
    """Reads Thrift's compact protocol, as far as the header of a page uses it."""

    BOOLEANS, INTEGERS, BINARY, STRUCT = (1, 2), (4, 5, 6), 8, 12

    def __init__(self, data: bytes, position: int) -> None:
        self._data, self.position = data, position

    def read_struct(self, depth: int = 0) -> dict[int, int]:
        """The integer fields, by number."""
        fields, number = {}, 0
        while tag := self._byte():
            step, kind = divmod(tag, 16)
            number = number + step if step else self._signed()
            if kind in self.INTEGERS:
                fields[number] = self._signed()
            elif kind == self.BINARY:
                length = self._unsigned()
                self.position += length
            elif kind == self.STRUCT and depth < 8:
                self.read_struct(depth + 1)
            elif kind not in self.BOOLEANS:
                raise ValueError("a page's header is damaged")
        return fields

    def _signed(self) -> int:
        zigzag = self._unsigned()
        return (zigzag >> 1) ^ -(zigzag & 1)

    def _unsigned(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self._byte()
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise ValueError("a number is too long")

    def _byte(self) -> int:
        self.position += 1
        return self._data[self.position - 1]


def arrow_stream_size(data: bytes) -> int:
    return sum(map(_message_size, pa.ipc.MessageReader.open_stream(data)))


def arrow_file_size(data: bytes) -> int:
    """The sum of the dictionaries and the batches that the footer lists."""
    end = len(data) - len(b"sizeARROW1")
    footer = _FlatTable.root(data[end - struct.unpack_from("<i", data, end)[0] : end])
    blocks = (*footer.structs(2, "<qqq"), *footer.structs(3, "<qqq"))
    whole = pa.py_buffer(data)
    return sum(_message_size(pa.ipc.read_message(whole.slice(block[0]))) for block in blocks)


def _message_size(message: pa.Message) -> int:
    if message.type not in ("dictionary", "record batch"):
        return 0
    metadata = message.metadata.to_pybytes()
    batch = _FlatTable.root(metadata).table(2)
    if message.type == "dictionary":
        batch = batch.table(1)
    buffers = [(start, length) for start, length in batch.structs(2, "<qq") if length > 0]
    if not (batch.field(3) or b"ARROW:experimental_compression" in metadata):
        return sum(length for _, length in buffers)
    # A compressed buffer opens with its full length, or with -1 if it was left as it was.
    return sum(max(*struct.unpack_from("<q", message.body, at), length) for at, length in buffers)


class _FlatTable:
    """A FlatBuffers table, whose fields go by their order in Arrow's schema files."""

    def __init__(self, data: bytes, position: int) -> None:
        self._data, self._position = data, position

    @classmethod
    def root(cls, data: bytes) -> "_FlatTable":
        return cls(data, *struct.unpack_from("<I", data))

    def field(self, number: int) -> int:
        """Where a field is, or 0 if it is absent."""
        layout = self._position - self._read("<i", self._position)
        slot = 4 + 2 * number
        offset = self._read("<H", layout + slot) if slot < self._read("<H", layout) else 0
        return offset and self._position + offset

    def table(self, number: int) -> "_FlatTable":
        return _FlatTable(self._data, self._follow(self.field(number)))

    def structs(self, number: int, layout: str) -> Iterator[tuple[Any, ...]]:
        if field := self.field(number):
            start = self._follow(field) + 4
            stop = start + struct.calcsize(layout) * self._read("<I", start - 4)
            yield from struct.iter_unpack(layout, self._data[start:stop])

    def _follow(self, position: int) -> int:
        return position + self._read("<I", position)

    def _read(self, layout: str, position: int) -> int:
        return int(struct.unpack_from(layout, self._data, position)[0])
