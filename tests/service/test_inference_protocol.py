"""The Open Inference Protocol, through Triton's own client and as plain JSON."""

import json

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from service.harness import Server, answer, refusal, until
from voisin_service.client import Client

TABLE = {"a": [0, 0, 9, 9], "b": [0, 9, 0, 9], "y": [1.5, 2.5, 3.5, 4.5]}
QUERIES = [[1, 8], [8, 1], [9, 9]]
PENGUINS = {
    "island": ["Dream", "Atlantis"],
    "bill_length_mm": [50.1, 38.0],
    "bill_depth_mm": [17.9, 18.0],
    "flipper_length_mm": [190, 185],
    "body_mass_g": [3400.0, None],
    "sex": ["female", "male"],
    "year": [2009, 2008],
}


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.address) as connected:
        yield connected


@pytest.fixture(scope="module")
def square(api):
    return api.fit(TABLE)["id"]


def tensor(name, array, binary=True):
    result = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return result.set_data_from_numpy(array, binary_data=binary)


def matrix(**changes):
    return {"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [1, 8]} | changes


def test_the_server_describes_itself(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    metadata = client.get_server_metadata()
    assert (metadata["name"], metadata["extensions"]) == ("voisin", ["binary_tensor_data"])


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.int8, np.uint16])
def test_a_matrix_of_any_name_is_predicted(client, square, dtype, binary):
    result = client.infer(square, [tensor("INPUT__0", np.array(QUERIES, dtype), binary)])
    assert result.get_response()["outputs"][0]["name"] == "predictions"
    assert result.as_numpy("predictions").tolist() == [2.5, 3.5, 4.5]


def test_half_floats_and_columns_of_width_one_are_read(client, square):
    a, b = np.array(QUERIES, np.float16).T
    result = client.infer(square, [tensor("b", b[:, None]), tensor("a", a)])
    assert result.as_numpy("predictions").tolist() == [2.5, 3.5, 4.5]


def test_tensors_built_from_the_metadata_get_the_answers_of_predict(api, client, species_model):
    metadata, types = client.get_model_metadata(species_model["id"]), {"BYTES": object}
    inputs = [
        tensor(item["name"], np.array(PENGUINS[item["name"]], types.get(item["datatype"], float)))
        for item in metadata["inputs"]
    ]
    result = client.infer(species_model["id"], inputs, request_id="42")
    expected, response = api.predict(species_model, PENGUINS), result.get_response()
    assert [label.decode() for label in result.as_numpy("predictions")] == expected["predictions"]
    assert [label.decode() for label in result.as_numpy("classes")] == expected["classes"]
    assert result.as_numpy("probabilities").tolist() == expected["probabilities"]
    assert response["id"] == "42"
    assert "island: unseen in rows [1]" in response["parameters"]["warnings"]
    for promised, given in zip(metadata["outputs"], response["outputs"], strict=True):
        shape = [2 if size == -1 else size for size in promised["shape"]]
        assert promised | {"shape": shape} == {key: given[key] for key in promised}
    with_sets = client.infer(species_model["id"], inputs, parameters={"coverage": 0.9})
    sets = [np.array(expected["classes"])[row].tolist() for row in with_sets.as_numpy("sets")]
    assert sets == api.predict(species_model, PENGUINS, coverage=0.9)["sets"]


def test_outputs_are_chosen_one_by_one(client, square):
    outputs = [
        triton.InferRequestedOutput("empty"),
        triton.InferRequestedOutput("predictions", binary_data=False),
    ]
    result = client.infer(square, [tensor("x", np.array(QUERIES))], outputs=outputs)
    assert result.as_numpy("empty").tolist() == [False] * 3
    assert result.get_output("predictions")["data"] == [2.5, 3.5, 4.5]


def test_nan_and_the_uploads_marker_are_missing_values(api, client, square):
    marked = api.fit(api.upload(TABLE, missing="-999"))["id"]
    for model, hole in ((square, np.nan), (marked, np.nan), (marked, -999)):
        result = client.infer(model, [tensor("x", np.array([[hole, 9.0]]))])
        assert result.get_response()["parameters"]["warnings"] == "a: missing in rows [0]"
        assert result.as_numpy("predictions").tolist() == [3.5]


def test_a_large_request_keeps_its_order(client, square):
    queries = np.tile(np.array(QUERIES, float), (2000, 1))
    predictions = client.infer(square, [tensor("x", queries)]).as_numpy("predictions")
    assert predictions.tolist() == [2.5, 3.5, 4.5] * 2000


def test_versions_and_aliases_choose_the_model(api, client, name):
    api.fit(TABLE, name=name)
    api.fit(TABLE | {"y": [False, True, False, True]}, name=name)
    answer(api.put(f"/v1/models/{name}@1/aliases/live"))
    assert client.get_model_metadata(name)["versions"] == ["1", "2"]
    assert client.get_model_metadata(name, "2")["outputs"][0]["datatype"] == "BOOL"
    assert [client.is_model_ready(name, v) for v in ("", "1", "3")] == [True, True, False]
    for asked, version, expected in (("", "2", True), ("1", "1", 2.5), ("live", "1", 2.5)):
        result = client.infer(name, [tensor("x", np.array(QUERIES))], model_version=asked)
        assert result.as_numpy("predictions")[0] == expected
        assert result.get_response()["model_version"] == version


def test_the_client_shows_the_reason_of_a_refusal(client):
    with pytest.raises(InferenceServerException, match=r"^\[404\] There is no model 'nobody'"):
        client.infer("nobody", [tensor("x", np.array(QUERIES))])


@pytest.mark.parametrize("data", [[1, 8], [[1, 8]]])
def test_plain_json_gets_plain_json(api, square, data):
    response = api.post(f"/v2/models/{square}/infer", json={"inputs": [matrix(data=data)]})
    assert answer(response) == {
        "model_name": square,
        "parameters": {"model": square},
        "outputs": [
            {"name": "predictions", "shape": [1], "datatype": "FP64", "data": [2.5]},
            {"name": "empty", "shape": [1], "datatype": "BOOL", "data": [False]},
        ],
    }


def as_bytes(size, **changes):
    return matrix(data=None, parameters={"binary_data_size": size}, **changes)


A, B = matrix(name="a", shape=[2]), matrix(name="b", shape=[2])


@pytest.mark.parametrize(
    ("inputs", "tail", "reason"),
    [
        ([], b"", "inputs"),
        ([matrix(datatype="FP128")], b"", "datatype"),
        ([matrix(shape=[2, 2])], b"", "2 values, and the shape [2, 2]"),
        ([matrix(shape=[2, 1])], b"", "send [rows, 2]"),
        ([matrix(shape=[0, 2], data=[])], b"", "no rows"),
        ([matrix(data=[1, "8"])], b"", "'8' is not FP64"),
        ([matrix(data=[[1], 8])], b"", "lists of one length"),
        ([matrix(datatype="UINT8", data=[1, -8])], b"", "cannot be read"),
        ([matrix(datatype="BYTES", data=["1", "eight"])], b"", "'eight'"),
        ([matrix(data=None)], b"", "either data or"),
        ([A], b"", "'b'"),
        ([A, A, B], b"", "Two inputs are named 'a'"),
        ([A, matrix(name="b", shape=[1], data=[1])], b"", "same number of rows"),
        ([as_bytes(16)], bytes(8), "16 bytes where 8 are left"),
        ([as_bytes(16)], bytes(17), "1 bytes after the JSON"),
        ([as_bytes(15)], bytes(15), "cannot be read"),
        ([as_bytes(16)], np.array([1, np.inf]).tobytes(), "inf"),
        ([as_bytes(5, datatype="BYTES")], b"\xff\xff\xff\xffa", "where 1 are left"),
        ([as_bytes(5, datatype="BYTES")], b"\x01\0\0\0\xff", "utf-8"),
    ],
)
def test_bad_inputs_are_refused_in_the_field_error(api, square, inputs, tail, reason):
    head = json.dumps({"inputs": inputs}).encode()
    headers = {"Inference-Header-Content-Length": str(len(head))}
    response = api.post(f"/v2/models/{square}/infer", content=head + tail, headers=headers)
    assert reason in answer(response, 422)["error"]


def test_an_unknown_output_or_a_broken_body_is_refused(api, square):
    path, body = f"/v2/models/{square}/infer", {"inputs": [matrix()], "outputs": [{"name": "y"}]}
    assert "'predictions'" in answer(api.post(path, json=body), 422)["error"]
    assert "not JSON" in answer(api.post(path, content=b"\x00\x01"), 422)["error"]
    assert "cannot be unpacked" in answer(api.post(path, content=b"\x1f\x8b"), 422)["error"]


def test_a_predict_key_infers_and_sees_no_stored_row(tmp_path):
    with Server(tmp_path) as server:
        model = server.api.fit(TABLE)["id"]
        key = server.command("keys", "create", "--role", "predict").stdout.strip()
        until(lambda: server.api.get("/v2").status_code == 401)
        assert "key" in answer(server.api.get(f"/v2/models/{model}"), 401)["error"]
        for probe in ("live", "ready"):
            assert answer(server.api.get(f"/v2/health/{probe}"))[probe]
        server.api.headers["Authorization"] = f"Bearer {key}"
        assert answer(server.api.get(f"/v2/models/{model}"))["platform"] == "voisin"
        answer(server.api.post(f"/v2/models/{model}/infer", json={"inputs": [matrix()]}))
        for route in ("report", "export"):
            refusal(server.api.get(f"/v1/models/{model}/{route}"), 403, "forbidden")
        refusal(server.api.post("/v1/models/import", content=b"x"), 403, "forbidden")
        with Client(f"http://{server.address}", key) as own_client:
            assert own_client.predict(model, QUERIES)["predictions"] == [2.5, 3.5, 4.5]


def test_a_vector_is_a_row_of_a_matrix(api):
    vectors, y = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]], [1.5, 2.5, 3.5]
    alone = f"/v2/models/{api.fit({'v': vectors, 'y': y})['id']}"
    beside = f"/v2/models/{api.fit({'v': vectors, 'x': [0, 0.1, 0.2], 'y': y})['id']}"
    v = {"name": "v", "shape": [2, 3], "datatype": "FP32", "data": [0, 0, 0.9, 0, 1.1, 0]}
    x = {"name": "x", "shape": [2], "datatype": "FP64", "data": [0, 0]}
    assert [tensor["shape"] for tensor in answer(api.get(beside))["inputs"]] == [[-1, 3], [-1]]
    for path, inputs in [(alone, [v | {"name": "input-0"}]), (beside, [x, v])]:
        reply = answer(api.post(f"{path}/infer", json={"inputs": inputs}))
        assert reply["outputs"][0]["data"] == [3.5, 2.5]
    missing = v | {"shape": [1, 3], "data": [None] * 3}
    reply = answer(api.post(f"{alone}/infer", json={"inputs": [missing]}))
    assert reply["parameters"]["warnings"] == "v: missing in rows [0]"
    for wrong in ({"shape": [3, 2]}, {"shape": [6]}, {"shape": [0, 3], "data": []}):
        assert answer(api.post(f"{alone}/infer", json={"inputs": [v | wrong]}), 422)["error"]
