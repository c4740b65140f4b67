"""Takes a table out of a compressed file, or out of a zip archive that holds nothing else."""

import io
import re
import zipfile
from pathlib import PurePosixPath
from typing import IO

import pyarrow as pa

from voisin.support.errors import quote_all

from . import limits
from .errors import DAMAGE, TableError, unreadable

# Each group is named after its codec. pyarrow's gzip also reads HTTP's `deflate`.
_START = re.compile(
    rb"(?P<gzip>\x1f\x8b|\x78[\x01\x9c\xda])|(?P<bz2>BZh[1-9]1AY&SY)|(?P<zstd>\x28\xb5\x2f\xfd)"
    rb"|(?P<zip>PK\x03\x04)"
)
_DAMAGE = (*DAMAGE, RuntimeError, pa.ArrowException)


def unpack(data: bytes) -> bytes:
    """What a compressed file holds. A workbook, like anything else, is returned as it is."""
    start = _START.match(data)
    if start is None or (start["zip"] and b"xl/workbook.xml" in data):
        return data
    content, codec = io.BytesIO(), str(start.lastgroup)
    what, remedy = f"The {codec} file cannot be unpacked", "send it whole, or uncompressed"
    with unreadable(what, remedy, *_DAMAGE), _open(data, codec) as stream:
        while part := stream.read(1 << 20):
            content.write(part)
            limits.check_unpacked(content.tell())
    return content.getvalue()


def _open(data: bytes, codec: str) -> IO[bytes]:
    if codec != "zip":
        return pa.input_stream(pa.py_buffer(data), compression=codec)
    archive = zipfile.ZipFile(io.BytesIO(data))
    # macOS adds hidden files of its own.
    names = [n for n in archive.namelist() if n[-1:] != "/" and PurePosixPath(n).name[:1] != "."]
    if len(names) != 1:
        raise TableError(
            f"The zip file holds {quote_all(names) or 'no file'}; send one table alone, "
            "and save a spreadsheet as xlsx or CSV."
        )
    return archive.open(names[0])
