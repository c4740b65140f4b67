"""JSON tensors, as they are read from a request's body."""

import gzip
import json

import pytest

from voisin_service.errors import InvalidRequest
from voisin_service.routes.tensors import read_request

NAN = float("nan")


def message(datatype, data, **fields):
    tensor = {"name": "x", "shape": [len(data)], "datatype": datatype, "data": data}
    return json.dumps({"inputs": [tensor | fields]}).encode()


@pytest.mark.parametrize(
    ("body", "values"),
    [
        (message("FP64", [0.1, 1, -2e-300, None]), [0.1, 1, -2e-300, None]),
        (message("FP64", [1, 10**30]), [1, 1e30]),
        (message("INT64", [2**62 + 1, -1, NAN]), [2**62 + 1, -1, None]),
        (message("UINT64", [2**64 - 1]), [2**64 - 1]),
        (message("BOOL", [True, None]), [True, None]),
        (message("BYTES", ["a, b", 'é"]', NAN, ""]), ["a, b", 'é"]', None, ""]),
        (message("FP64", [[0.5, 1], [2, 3]], shape=[2, 2]), [0.5, 1, 2, 3]),
        (gzip.compress(message("FP32", [1, 2]), mtime=0), [1, 2]),
    ],
)
def test_values_keep_every_digit(body, values):
    assert read_request(body, None)[1][0].to_list() == values


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (message("INT64", [1, 2.5]), "2.5 is not INT64"),
        (message("UINT8", [1, -1]), "cannot be read"),
        (message("INT64", [10**30]), "cannot be read"),
        (message("FP64", [10**400]), "cannot be read"),
        (message("FP64", [True]), "True is not FP64"),
        (message("FP64", [1, "2"]), "'2' is not FP64"),
        (message("FP64", [[1], [2, 3]]), "one length"),
        (message("FP64", [[[1]]]), "is not FP64"),
        (message("BYTES", [1]), "1 is not BYTES"),
        (message("FP64", [1], shape=[5]), "1 values, and the shape"),
        (message("FP64", [1], parameters={"binary_data_size": 8}), "either data or"),
        (message("FP64", [1])[:-1], "not valid at line 1"),
    ],
)
def test_a_wrong_tensor_is_refused(body, reason):
    with pytest.raises(InvalidRequest, match=reason):
        read_request(body, None)
