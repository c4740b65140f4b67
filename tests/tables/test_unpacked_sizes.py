"""Small files that unpack to too much are refused before they are unpacked."""

import io
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from voisin.reading import TableError, TableTooLarge, limits, read_body

SIZE = 200_000_000
# Reads each file with a limit of a tenth of SIZE, and prints how much its peak memory grew.
PROBE = f"""
import pathlib, resource, sys
from voisin.reading import TableTooLarge, limits, read_body
limits.MAX_UNPACKED_BYTES = {SIZE // 10}
peak = lambda: 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
before = peak()
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        read_body(path.read_bytes())
    except TableTooLarge:
        print(path.name, peak() - before)
"""


def parquet(column, **options):
    buffer = io.BytesIO()
    pq.write_table(pa.table({"a": column}), buffer, **{"compression": "zstd"} | options)
    return buffer.getvalue()


def arrow(column, new, compression="zstd"):
    buffer, table = io.BytesIO(), pa.table({"a": column})
    with new(buffer, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as file:
        file.write_table(table)
    return buffer.getvalue()


def workbook(text, n_rows):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        book.add_worksheet().write_column(0, 0, ["a", *[text] * n_rows])
    return buffer.getvalue()


def varint(number, n_bytes):
    zigzag = 2 * number
    return bytes(zigzag >> 7 * i & 127 | 128 * (i < n_bytes - 1) for i in range(n_bytes))


def with_a_modest_footer(data):
    """The same Parquet file, with a footer that says that it unpacks to 100 bytes."""
    size = pq.read_metadata(io.BytesIO(data)).row_group(0).total_byte_size
    start = len(data) - 8 - struct.unpack("<i", data[-8:-4])[0]
    data = data[:start] + data[start:].replace(varint(size, 5), varint(100, 5))
    assert pq.read_metadata(io.BytesIO(data)).row_group(0).total_byte_size == 100
    return data


def test_files_that_unpack_to_too_much_are_refused_in_little_memory(tmp_path):
    text = pa.array(["x" * SIZE])
    repeated = pa.DictionaryArray.from_arrays(np.zeros(2000, "i4"), ["x" * (SIZE // 2000)])
    files = {
        "parquet-footer": with_a_modest_footer(parquet(text, use_dictionary=False)),
        "parquet-repeats": parquet(repeated),
        "parquet-wide": parquet(repeated.cast(pa.string()).cast(pa.binary(SIZE // 2000))),
        "arrow-file": arrow(text, pa.ipc.new_file),
        "arrow-stream": arrow(text, pa.ipc.new_stream),
        "arrow-dictionary": arrow(pa.DictionaryArray.from_arrays([0], text), pa.ipc.new_file),
        "xlsx-repeats": workbook("x" * 32_000, SIZE // 32_000),
    }
    for name, data in files.items():
        assert len(data) < SIZE / 1000
        (tmp_path / name).write_bytes(data)
    # A shell stands between, because a process inherits the peak of the one that starts it.
    command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", PROBE, tmp_path]
    lines = subprocess.check_output(command, text=True, timeout=120).splitlines()
    growth = {name: int(n_bytes) for name, n_bytes in map(str.split, lines)}
    assert growth.keys() == files.keys()
    assert max(growth.values()) < SIZE / 2, growth


def test_a_workbook_whose_part_is_larger_than_it_says_is_refused():
    buffer = io.BytesIO(workbook("x", 2))
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr("xl/more.xml", " " * 1000, zipfile.ZIP_DEFLATED)
        member = archive.getinfo("xl/more.xml")
        member.file_size, member.CRC = 10, zipfile.crc32(b" " * 10)
    with pytest.raises(TableError, match="not an xlsx workbook that can be read"):
        read_body(buffer.getvalue())


@pytest.mark.parametrize(
    "write",
    [
        lambda column: parquet(column, data_page_size=500, write_page_checksum=True),
        lambda column: parquet(column, data_page_version="2.0", row_group_size=300),
        lambda column: parquet(column, compression="none", use_dictionary=False),
        lambda column: arrow(column, pa.ipc.new_file, "lz4"),
        lambda column: arrow(column, pa.ipc.new_stream, None),
    ],
)
def test_the_size_that_counts_is_close_to_the_true_one(write, monkeypatch):
    data = write(np.arange(10_000.0))
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 110_000)
    assert read_body(data).frame.height == 10_000
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 79_999)
    with pytest.raises(TableTooLarge):
        read_body(data)


def test_metadata_that_would_abort_pyarrow_is_refused():
    data = parquet(pa.array([1, None]))
    # The column's schema: INT64, then OPTIONAL, which becomes REQUIRED against its statistics.
    optional = b"\x15\x04\x25\x02\x18\x01a"
    assert data.count(optional) == 1
    with pytest.raises(TableError, match="histogram size mismatch"):
        read_body(data.replace(optional, b"\x15\x04\x25\x00\x18\x01a"))
    with pytest.raises(TableError, match="no rows"):
        read_body(pd.DataFrame(index=range(3)).to_parquet())
