import io
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from service.harness import LINE, PENGUINS, answer, refusal

FRAME = pl.DataFrame({"size": [1.5, None, 3.25], "town": ["Albi", "Sète", None]})


def written(method, **options):
    buffer = io.BytesIO()
    getattr(FRAME, method)(buffer, **options)
    return buffer.getvalue()


def rows_of(api, dataset):
    return answer(api.get(f"/v1/datasets/{dataset}/rows"))["items"]


def test_an_upload_is_described_and_located(api):
    response = api.post("/v1/datasets?name=birds", content=PENGUINS.read_bytes())
    dataset = answer(response, 201)
    assert (dataset["name"], dataset["n_rows"]) == ("birds", 344)
    assert {"name": "sex", "type": "category", "n_missing": 11} in dataset["columns"]
    assert {"name": "body_mass_g", "type": "number", "n_missing": 2} in dataset["columns"]
    assert answer(api.get(response.headers["location"])) == dataset


@pytest.mark.parametrize("multipart", [False, True])
@pytest.mark.parametrize(
    "method", ["write_csv", "write_parquet", "write_ipc", "write_json", "write_ndjson"]
)
def test_every_format_gives_the_same_rows(api, method, multipart):
    data = written(method)
    form_label = {"content-type": "application/x-www-form-urlencoded"}
    body = {"files": {"file": data}} if multipart else {"content": data, "headers": form_label}
    dataset = answer(api.post("/v1/datasets", **body), 201)
    assert rows_of(api, dataset["id"]) == FRAME.to_dicts()


@pytest.mark.parametrize(
    ("accept", "read"),
    [
        ("text/csv", pl.read_csv),
        ("application/json;q=0.1, */*, text/csv", pl.read_csv),
        ("application/vnd.apache.parquet", pl.read_parquet),
        ("application/vnd.apache.arrow.file", pl.read_ipc),
    ],
)
def test_rows_come_back_whole_in_the_accepted_format(api, accept, read):
    dataset = api.upload(written("write_csv"))
    response = api.get(f"/v1/datasets/{dataset}/rows?limit=1", headers={"accept": accept})
    assert response.headers["content-type"].split(";")[0] in accept
    assert read(response.content).to_dicts() == FRAME.to_dicts()


def test_a_format_that_is_not_offered_is_refused(api, penguins):
    response = api.get(f"/v1/datasets/{penguins}/rows", headers={"accept": "image/png"})
    assert "text/csv" in refusal(response, 406, "not_acceptable")


def test_rows_are_paged(api):
    path = f"/v1/datasets/{api.upload(LINE)}/rows"
    first = answer(api.get(path, params={"limit": 2}))
    second = answer(api.get(path, params={"limit": 2, "cursor": first["next"]}))
    assert [row["x"] for row in first["items"] + second["items"]] == LINE["x"]
    assert second["next"] is None


@pytest.mark.parametrize(("start", "n_shown"), [(16_380, 10), (39_995, 5), (40_000, 0)])
def test_a_page_of_rows_may_span_the_files_row_groups(api, start, n_shown):
    path = f"/v1/datasets/{api.upload({'n': list(range(40_000))})}/rows"
    page = answer(api.get(path, params={"limit": 10, "cursor": start}))
    assert [row["n"] for row in page["items"]] == list(range(start, start + n_shown))
    assert page["next"] == (str(start + 10) if n_shown == 10 else None)


def test_a_name_is_only_text(api):
    dataset = api.upload(LINE, name="../../up\0\r\n")
    assert answer(api.get(f"/v1/datasets/{dataset}"))["name"].startswith("../../up")
    refusal(api.get("/v1/datasets/ds_%00"), 404, "not_found")


def test_pages_of_datasets_hold_still_while_others_arrive(api):
    ids = [api.upload(LINE) for _ in range(4)]
    first = answer(api.get("/v1/datasets?limit=2"))
    api.upload(LINE)
    second = answer(api.get("/v1/datasets", params={"limit": 2, "cursor": first["next"]}))
    assert [item["id"] for item in first["items"] + second["items"]] == ids[::-1]


def test_concat_joins_datasets_by_column_name(api):
    parts = [api.upload({"a": [1], "b": ["u"]}), api.upload({"b": ["v"], "a": [2.5]})]
    joined = answer(api.post("/v1/datasets", json={"concat": parts}), 201)
    assert rows_of(api, joined["id"]) == [{"a": 1, "b": "u"}, {"a": 2.5, "b": "v"}]


def test_a_parameter_settles_an_ambiguous_file(api):
    data = b"day,y\n03/04/2024,1\n05/06/2024,2\n"
    assert "date_order" in refusal(api.post("/v1/datasets", content=data), 422, "invalid_table")
    assert rows_of(api, api.upload(data, date_order="dmy"))[0]["day"].startswith("2024-04-03")


@pytest.mark.parametrize(
    ("request_parts", "code", "words"),
    [
        ({"content": b""}, "invalid_table", ""),
        ({"content": b"a,b\n"}, "invalid_table", "row"),
        ({"content": b"a,b\n1,2\n3,inf\n"}, "invalid_table", "'b'"),
        ({"json": {"columns": {"a": [1, 2], "b": [3]}}}, "invalid_table", "'b'"),
        ({"json": {"dataset": "ds_0"}}, "invalid_request", "concat"),
        ({"json": {"concat": ["ds_0"]}}, "invalid_request", "ds_0"),
        ({"files": {"file": (None, b"table.csv")}}, "invalid_request", "file=@"),
        ({"files": {"table": b"a\n1\n"}}, "invalid_request", "`file`"),
        ({"content": b"a\n1\n", "params": {"seperator": ";"}}, "invalid_request", "seperator"),
        (
            {"content": b"a", "headers": {"content-type": "multipart/form-data"}},
            "invalid_request",
            "boundary",
        ),
    ],
)
def test_a_bad_upload_is_refused_and_stores_nothing(server, api, request_parts, code, words):
    before = server.files(), api.get("/v1/datasets").json()
    assert words in refusal(api.post("/v1/datasets", **request_parts), 422, code)
    assert (server.files(), api.get("/v1/datasets").json()) == before


@pytest.mark.parametrize("streamed", [False, True])
def test_a_body_above_the_limit_is_refused(api, streamed):
    chunks = [b"1\n" * 500_000] * 5
    response = api.post("/v1/datasets", content=iter(chunks) if streamed else b"".join(chunks))
    assert "VOISIN_MAX_BODY_SIZE" in refusal(response, 413, "too_large")


def test_repeats_with_one_idempotency_key_make_one_dataset(server, api, name):
    def upload(columns):
        return api.post(
            "/v1/datasets", json={"columns": columns}, headers={"idempotency-key": name}
        )

    n_files = len(server.files())
    with ThreadPoolExecutor(4) as pool:
        ids = {answer(response, 201)["id"] for response in pool.map(upload, [LINE] * 4)}
    assert (len(ids), len(server.files())) == (1, n_files + 1)
    assert ids.pop() in refusal(upload({"x": [1]}), 422, "idempotency_key_reused")


def test_deleting_a_dataset_removes_its_record_and_its_file(server, api):
    before = server.files()
    path = f"/v1/datasets/{api.upload(LINE)}"
    assert api.delete(path).status_code == 204
    refusal(api.get(path), 404, "not_found")
    assert server.files() == before


@pytest.mark.parametrize(
    "change",
    [lambda data: b"PAR1", lambda data: b"", lambda data: data.replace(b"\xf8?", b"\xf9?", 1)],
    ids=["cut", "empty", "one bit of a number"],
)
def test_a_damaged_dataset_fails_alone(server, api, penguins, change):
    dataset = api.upload(LINE)
    server.damage(dataset, change)
    assert dataset in refusal(api.get(f"/v1/datasets/{dataset}/rows"), 500, "damaged_file")
    assert len(rows_of(api, penguins)) == 100


def test_vectors_are_stored_described_paged_and_joined(api):
    vectors = [[0.5, 2.0], None, [3.0, 0.25]]
    part = api.upload({"v": vectors})
    joined = answer(api.post("/v1/datasets", json={"concat": [part, part]}), 201)
    assert joined["columns"] == [{"name": "v", "type": "vector", "n_missing": 2, "length": 2}]
    page = answer(api.get(f"/v1/datasets/{joined['id']}/rows", params={"cursor": 1, "limit": 3}))
    assert [row["v"] for row in page["items"]] == [*vectors[1:], vectors[0]]
    assert api.frame(joined["id"])["v"].to_list() == 2 * vectors


def test_a_batch_keeps_a_vector(api):
    vectors = [[0.5, 2.0], None, [3.0, 0.25]]
    dataset = api.upload({"v": vectors, "y": [1.5, 2.5, 3.5]})
    batch = answer(api.request_batch(api.fit(dataset), dataset, keep="v", wait=120), 201)
    scored = api.frame(batch["result"])
    assert (scored["v"].to_list(), scored["warnings"][1]) == (vectors, "v: missing")
