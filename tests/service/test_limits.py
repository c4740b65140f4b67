"""No request takes the service from the others: not by its size, its time, or by stalling."""

import gzip
import io
import json
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPResponse

import numpy as np
import polars as pl
import psutil
import pytest

from service.harness import LINE, Server, answer, has_ended, random_table, refusal, until

MEMORY, ANSWER = 2**27, 2**25
UNVALIDATED = {"validation": {"kind": "none"}}
PARQUET = "application/vnd.apache.parquet"


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    limits = {"max_request_memory": MEMORY, "max_answer_size": ANSWER, "stall_seconds": 3}
    with Server(tmp_path_factory.mktemp("tight"), **limits) as server:
        api = server.api
        classes = {"x": list(range(2000)), "y": [f"c{row // 2}" for row in range(2000)]}
        api.fit(classes, name="classes", task="classification", **UNVALIDATED)
        api.fit({"x": LINE["x"], "y": ["a" * 9000, "b" * 9000] * 2}, name="labels", **UNVALIDATED)
        api.fit({"x" * 200: LINE["x"], "y": LINE["y"]}, name="header", **UNVALIDATED)
        api.fit(LINE, name="line", **UNVALIDATED)
        kernel = {"kind": "kernel", "bandwidth": 1.0}
        api.fit(random_table(60_000, 8), kernel, name="slow", **UNVALIDATED)
        yield server
    assert "Traceback" not in server.log.read_text()


def parquet(columns):
    pl.DataFrame(columns).write_parquet(file := io.BytesIO())
    return file.getvalue()


@contextmanager
def posting(server, path, length, start=b"", request_id="raw"):
    """A connection on which a request has begun."""
    host, port = server.address.split(":")
    with socket.create_connection((host, int(port)), timeout=120) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: {server.address}\r\nContent-Length: {length}\r\n"
        connection.sendall(f"{head}X-Request-Id: {request_id}\r\n\r\n".encode() + start)
        yield connection


def problem_on(connection):
    with closing(HTTPResponse(connection)) as response:
        response.begin()
        return response.status, json.load(response)["code"], response.getheader("retry-after")


def is_answered(connection):
    return bool(select.select([connection], [], [], 0)[0])


def logged_status(server, request_id):
    def statuses():
        return [e["status"] for e in server.entries() if e.get("request_id") == request_id]

    return until(statuses)[0]


def has_all_its_memory(server):
    """Reading this takes over half of it."""
    return server.api.post("/v1/datasets", content=b"x\n" + b"1\n" * 1_500_000).status_code == 201


@pytest.mark.parametrize(
    ("route", "accept", "column"),
    [
        ("classes/predict", "application/json", "x"),
        ("classes/predict", PARQUET, "x"),
        ("classes/explain?top=1", "application/json", "x"),
        ("labels/predict", "text/csv", "x"),
        ("header/predict", "text/csv", "x" * 200),
    ],
    ids=["classes", "compressed", "explain", "long labels", "a warning in each row"],
)
def test_a_small_file_with_a_huge_answer_is_sent_to_batches(tight, route, accept, column):
    body, process = parquet({column: np.full(10**6, 1e6)}), psutil.Process(tight.process.pid)
    assert len(body) < 10_000
    before = peak = process.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        path, headers = f"/v1/models/{route}", {"accept": accept}
        asked = pool.submit(tight.api.post, path, content=body, headers=headers)
        while not asked.done():
            peak = max(peak, process.memory_info().rss)
    detail = refusal(asked.result(), 413, "too_large")
    assert "VOISIN_MAX_ANSWER_SIZE" in detail
    assert "/batches" in detail
    assert peak - before < 2 * MEMORY


def test_an_answer_of_many_chunks_is_that_of_its_rows(tight):
    x = np.arange(3000.0)
    x[[5, 2990]] = np.nan
    body = parquet({"x": x, "row": np.arange(3000)})
    whole = answer(tight.api.post("/v1/models/classes/predict?keep=row", content=body))
    assert whole["predictions"][6:2000] == [f"c{row // 2}" for row in range(6, 2000)]
    assert whole["kept"] == {"row": list(range(3000))}
    assert np.argmax(whole["probabilities"][1999]) == whole["classes"].index("c999")
    assert {"column": "x", "reason": "missing", "rows": [5, 2990]} in whole["warnings"]
    table = tight.api.post("/v1/models/classes/predict", content=body, headers={"accept": PARQUET})
    assert pl.read_parquet(table.content)["prediction"].to_list() == whole["predictions"]


def test_a_body_that_could_never_fit_in_memory_is_refused(tight):
    response = tight.api.post("/v1/datasets", content=b"x\n" + b"1\n" * 5_000_000)
    assert "VOISIN_MAX_REQUEST_MEMORY" in refusal(response, 413, "too_large")


def test_a_stalled_body_times_out_and_a_large_request_waits_for_its_memory(tight):
    with posting(tight, "/v1/datasets", MEMORY, b"1" * (MEMORY * 7 // 8)) as stalled:
        assert tight.api.predict("line", LINE)["predictions"] == LINE["y"]
        assert has_all_its_memory(tight)
        assert is_answered(stalled)
        assert problem_on(stalled) == (408, "stalled", None)


def test_of_two_bodies_that_would_wait_for_each_other_one_is_told_to_retry(tight):
    with ExitStack() as stack:
        both = [stack.enter_context(posting(tight, "/v1/datasets", MEMORY)) for _ in range(2)]
        for connection in both * (MEMORY * 3 // 4 // 2**18):
            connection.sendall(b"1" * 2**18)
        assert sorted(map(problem_on, both)) == [(408, "stalled", None), (503, "busy", "5")]
    assert has_all_its_memory(tight)


def test_a_client_that_does_not_read_its_answer_is_dropped(tight):
    body = parquet({"x": np.zeros(7000)})
    with posting(tight, "/v1/models/classes/predict", len(body), body) as connection:
        ends = connection.getsockname()

        def is_open():
            return ends in [c.raddr for c in psutil.Process(tight.process.pid).net_connections()]

        until(lambda: is_answered(connection))
        until(lambda: not is_open())


@pytest.mark.parametrize("route", ["predict", "risk", "explain?top=1"])
def test_small_requests_pass_a_long_one_which_ends_when_its_client_leaves(tight, route):
    body, request_id = random_table(80_000, 8), route.partition("?")[0]
    with posting(tight, f"/v1/models/slow/{route}", len(body), body, request_id) as long:
        process = psutil.Process(tight.process.pid)
        started = process.cpu_times().user
        until(lambda: process.cpu_times().user > started + 0.5)
        for n_rows in (1, 257):
            assert tight.api.predict("line", {"x": [9] * n_rows})["predictions"] == [2.5] * n_rows
        answer(tight.api.get("/health/ready"))
        assert not is_answered(long)
    # Work that had run to its end would be logged as 200, or not at all.
    assert logged_status(tight, request_id) == 499
    assert has_all_its_memory(tight)


@pytest.fixture(scope="module")
def parsed_apart(tight):
    """Send a body and return the answer, having seen another process work on it."""
    workers = tight.workers()

    def seconds():
        return sum(child.cpu_times().user for child in set(tight.workers()) - set(workers))

    def post(path, body):
        before, response = seconds(), tight.api.post(path, content=body)
        assert seconds() > before
        return response

    return post


def test_large_json_and_workbooks_are_parsed_in_another_process(tight, parsed_apart):
    frame = pl.DataFrame({"x": np.arange(200_000.0) % 30})
    expected = tight.api.post("/v1/models/line/predict", content=parquet(frame)).content
    for body in (text := frame.write_json().encode(), gzip.compress(text)):
        assert parsed_apart("/v1/models/line/predict", body).content == expected
    frame[:60_000].write_excel(workbook := io.BytesIO())
    dataset = answer(parsed_apart("/v1/datasets", workbook.getvalue()), 201)
    assert tight.api.frame(dataset["id"])["x"].to_list() == frame["x"][:60_000].to_list()
    tensor = {"name": "x", "datatype": "FP64", "shape": [600_000], "data": [9.0] * 600_000}
    inferred = answer(parsed_apart("/v2/models/line/infer", json.dumps({"inputs": [tensor]})))
    assert inferred["outputs"][0]["data"] == [2.5] * 600_000


def test_that_process_refuses_as_this_one_would_and_is_replaced_if_it_dies(tight, parsed_apart):
    rows = [{"x": 1.5}] * 250_000
    cut = json.dumps(rows)[:-1]
    assert "not valid" in refusal(parsed_apart("/v1/datasets", cut), 422, "invalid_table")
    wrong = parsed_apart("/v2/models/line/infer", json.dumps({"inputs": [{"data": rows}]}))
    assert "inputs.0.name is required" in refusal(wrong, 422, "invalid_request")
    # Few bytes for many cells, so that it is the other process that asks for too much.
    sparse = [{f"c{row % 500}": "text"} for row in range(120_000)]
    response = tight.api.post("/v1/datasets", content=json.dumps(sparse))
    assert "VOISIN_MAX_REQUEST_MEMORY" in refusal(response, 413, "too_large")
    assert answer(tight.api.post("/v1/datasets", json=rows), 201)["n_rows"] == len(rows)
    (parser := max(tight.workers(), key=psutil.Process.create_time)).kill()
    until(lambda: has_ended(parser))
    assert answer(tight.api.post("/v1/datasets", json=rows), 201)["n_rows"] == len(rows)
