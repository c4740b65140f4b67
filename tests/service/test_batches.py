import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from service.harness import LINE, SLOW, answer, random_table, refusal, until

N_ROWS = 40_000  # three chunks


def predicted(api, model, dataset, **params):
    headers = {"accept": "application/vnd.apache.parquet"}
    path = f"/v1/models/{model['id']}/predict"
    response = api.post(path, json={"dataset": dataset}, params=params, headers=headers)
    return pl.read_parquet(response.raise_for_status().content)


def parquet(columns):
    buffer = io.BytesIO()
    pl.DataFrame(columns).write_parquet(buffer)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def line_model(api):
    return api.fit(LINE)


def test_a_batch_gives_what_predict_gives_in_order_and_leaves_no_part(server, api, line_model):
    # Only the last chunk has a missing value and a note, so the chunks look unlike each other.
    x = [*np.linspace(0, 30, N_ROWS - 1), None]
    note = [None] * (N_ROWS - 1) + ["z"]
    dataset = api.upload(parquet({"x": x, "n": range(N_ROWS), "note": note}))
    response = api.request_batch(line_model, dataset, keep="n,note")
    queued = answer(response, 202)
    assert (queued["status"], queued["result"], queued["n_rows"]) == ("queued", None, N_ROWS)
    batch = answer(api.get(response.headers["location"], params={"wait": 120}))
    assert (batch["status"], batch["progress"], batch["model"]) == ("ready", 1, line_model["id"])
    expected = predicted(api, line_model, dataset, keep="n,note")
    assert_frame_equal(api.frame(batch["result"]), expected)
    result = answer(api.get(f"/v1/datasets/{batch['result']}"))
    assert result["n_rows"] == N_ROWS
    assert {"name": "note", "type": "category", "n_missing": N_ROWS - 1} in result["columns"]
    until(lambda: server.files(["parts"]) == [])


@pytest.mark.parametrize("model", ["mass_model", "species_model"])
def test_a_batch_takes_coverage(api, penguins, model, request):
    model = request.getfixturevalue(model)
    batch = answer(api.request_batch(model, penguins, coverage=0.9, wait=120), 201)
    assert_frame_equal(api.frame(batch["result"]), predicted(api, model, penguins, coverage=0.9))


@pytest.mark.parametrize(
    ("table", "params", "code", "words"),
    [
        ({"z": [1]}, {}, "invalid_table", "'x'"),
        (LINE, {"keep": "ring"}, "invalid_table", "ring"),
        (LINE, {"threshold": 0.4}, "invalid_request", "threshold"),
        (LINE, {"separator": ";"}, "invalid_request", "separator"),
        (None, {}, "invalid_request", "ds_0"),
    ],
)
def test_what_can_be_known_before_a_batch_is_refused(api, line_model, table, params, code, words):
    dataset = api.upload(table) if table else "ds_0"
    assert words in refusal(api.request_batch(line_model, dataset, **params), 422, code)


def test_a_bad_value_in_a_later_chunk_fails_the_batch_and_is_located(server, api, line_model):
    dataset = api.upload(parquet({"x": ["1"] * 16_390 + ["soon"]}))
    before = server.files()
    batch = answer(api.request_batch(line_model, dataset, wait=120), 202)
    assert (batch["status"], batch["result"]) == ("failed", None)
    assert "from row 16384" in batch["error"]
    assert "'soon' in row 6" in batch["error"]
    until(lambda: server.all_files() == before)
    assert "soon" not in server.log.read_text()


def test_repeats_with_one_idempotency_key_make_one_batch(api, line_model, name):
    dataset = api.upload(LINE)

    def request(**params):
        return api.request_batch(line_model, dataset, {"idempotency-key": name}, wait=120, **params)

    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(lambda _: answer(request(), 201), range(4)))
    assert batches == batches[:1] * 4
    refusal(request(keep="y"), 422, "idempotency_key_reused")


def test_a_finished_batch_holds_nothing_and_its_result_outlives_it(api):
    model, dataset = api.fit(LINE), api.upload(LINE)
    batch = answer(api.request_batch(model, dataset, wait=120), 201)
    assert batch in api.every("batches")
    refusal(api.post(f"/v1/batches/{batch['id']}/cancel"), 409, "already_finished")
    for path in (f"models/{model['id']}", f"datasets/{dataset}", f"batches/{batch['id']}"):
        assert api.delete(f"/v1/{path}").status_code == 204
    refusal(api.get(f"/v1/batches/{batch['id']}"), 404, "not_found")
    assert api.frame(batch["result"])["prediction"].to_list() == LINE["y"]


def test_an_unfinished_batch_holds_its_model_and_dataset_until_it_is_cancelled(api):
    model, dataset, large = api.fit(LINE), api.upload(LINE), api.upload(random_table(40_000, 8))
    # These take every worker, so the batch has to wait.
    fits = [answer(api.request_fit(large, wait=0, **SLOW), 202)["id"] for _ in range(4)]
    batch = answer(api.request_batch(model, dataset), 202)["id"]
    paths = (f"/v1/models/{model['id']}", f"/v1/datasets/{dataset}")
    refusals = [api.delete(path) for path in paths]
    cancelled = api.post(f"/v1/batches/{batch}/cancel")
    for fit in reversed(fits):
        answer(api.post(f"/v1/models/{fit}/cancel"))
    assert all(batch in refusal(response, 409, "in_use") for response in refusals)
    assert answer(cancelled)["status"] == "cancelled"
    assert [api.delete(path).status_code for path in paths] == [204, 204]
