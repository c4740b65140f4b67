"""What reading a body comes to, for holding two parsers to the same."""

from polars.testing import assert_frame_equal

from voisin.reading import TableError, read_table


def outcome(data, expected):
    try:
        return read_table(data, expected=expected)
    except TableError as error:
        return str(error)


def assert_same_outcome(quick, slow):
    if isinstance(slow, str):
        assert quick == slow
    else:
        assert_frame_equal(quick.frame, slow.frame, check_exact=True)
        assert quick.read_as == slow.read_as
