"""Long JSON tensors take another parser, which must never give other values."""

import json

import pytest
from fastapi.exceptions import RequestValidationError

from voisin_service.errors import InvalidRequest
from voisin_service.routes import tensors

N_VALUES = 6000


def message(datatype, values, **fields):
    data = values * (N_VALUES // len(values))
    tensor = {"name": "data", "shape": [N_VALUES], "datatype": datatype, "data": data}
    return json.dumps({"id": '"data": [', "inputs": [tensor | fields]}).encode()


def outcome(body):
    try:
        request, values = tensors.read_request(body, None)
    except InvalidRequest as error:
        return str(error)
    except RequestValidationError as error:
        return error.errors()
    fields = request.model_dump(exclude={"inputs": {"__all__": {"data"}}})
    return fields, [(column.dtype, column.to_list()) for column in values]


def assert_both_parsers_agree(body, monkeypatch):
    quick = outcome(body)
    monkeypatch.setattr(tensors, "_parse_large", lambda header: None)
    assert quick == outcome(body)


@pytest.mark.parametrize(
    "body",
    [
        message("FP64", [0.1, 1, -2e-300]),
        message("FP32", [1, 2]),
        message("FP64", [0.1, None]),
        message("FP64", [None]),
        message("INT64", [2**62 + 1, -1]),
        message("UINT8", [1, None]),
        message("BOOL", [True, False, None]),
        message("BYTES", ["a, b", 'é"]', None, ""]),
        message("FP64", [[0.5, 1], [2, 3]], shape=[N_VALUES, 2]),
        message("BYTES", [["a", None]], shape=[N_VALUES, 2]),
    ],
    ids=lambda body: body[60:110].decode(),
)
def test_usual_tensors_make_no_python_objects(body, monkeypatch):
    assert tensors.read_request(body, None)[0].inputs[0].data == []
    assert_both_parsers_agree(body, monkeypatch)


@pytest.mark.parametrize(
    "body",
    [
        message("INT64", [1, 2.5]),
        message("INT64", [1, 2.0]),
        message("UINT8", [1, -1]),
        message("UINT64", [2**64 - 1]),
        message("FP64", [1, 10**30]),
        message("FP64", [True]),
        message("FP64", [1, "2"]),
        message("FP64", [1, float("nan")]),
        message("FP64", [[1], [2, 3]]),
        message("FP64", [[[1]]]),
        message("FP64", [[]]),
        message("FP64", [0, {}]),
        message("BYTES", [1]),
        message("FP128", [1]),
        message(["FP64"], [1]),
        message("FP64", [1], shape=[5]),
        message("FP64", [1], parameters={"binary_data_size": 8}),
        message("FP64", [1], parameters={"data": [2] * N_VALUES}),
        message("FP64", [1], name={"data": [2] * N_VALUES}),
        message("FP64", [1])[:-1],
    ],
    ids=lambda body: body[60:110].decode(),
)
def test_an_odd_tensor(body, monkeypatch):
    assert_both_parsers_agree(body, monkeypatch)
