"""What happens to fits when the service, a worker or the client gives up."""

from concurrent.futures import ThreadPoolExecutor

import psutil
from prometheus_client.parser import text_string_to_metric_families

from service.harness import (
    LINE,
    PENGUINS,
    SLOW,
    Server,
    answer,
    has_ended,
    random_table,
    refusal,
    until,
)


def upload_large(api):
    return api.upload(random_table(40_000, 8))


def start_fit(api, dataset, **fields):
    model_id = answer(api.request_fit(dataset, wait=0, **fields), 202)["id"]
    until(lambda: api.model(model_id)["status"] == "running")
    return model_id


def hold_a_fit(server, dataset, **fields):
    """Start a fit that stays running, because the one worker is paused."""
    [worker] = server.workers()
    until(lambda: worker.status() == psutil.STATUS_SLEEPING)
    worker.suspend()
    return start_fit(server.api, dataset, **fields), worker


def upload_across_a_stop(server):
    """Send the rest of a body only once the service has begun to stop."""

    def body():
        yield b"x\n1\n"
        server.api.get("/health/live")  # by this answer, the earlier request is in hand
        server.process.terminate()
        until(lambda: "Shutting down" in server.log.read_text())
        yield b"2\n"

    dataset = answer(server.api.post("/v1/datasets", content=body()), 201)
    server.process.wait(60)
    server.stop()
    return dataset


def test_models_and_interrupted_fits_survive_a_kill_and_a_stop(tmp_path):
    fit = {"method": {"kind": "knn"}, "target": "body_mass_g", "name": "mass"}
    with Server(tmp_path, fit_slots=1, model_cache_size="1KB") as server:
        rows = {"dataset": server.api.upload(PENGUINS.read_bytes())}
        first = server.api.fit(rows["dataset"], **fit)
        expected = answer(server.api.post("/v1/models/mass/predict", json=rows))["predictions"]

        killed, worker = hold_a_fit(server, rows["dataset"], **fit)
        server.stop(kill=True)
        worker.resume()
        until(lambda: has_ended(worker))
        half_written = server.data_dir / "files" / "models" / f"{killed}-0.safetensors#1"
        half_written.write_bytes(b"half")
        assert server.start().api.model(killed, wait=20)["risk"] == first["risk"]
        assert not half_written.exists()

        stopped, worker = hold_a_fit(server, rows["dataset"], **fit)
        assert upload_across_a_stop(server)["n_rows"] == 2
        assert has_ended(worker)
        assert server.start().api.model(stopped, wait=20)["risk"] == first["risk"]

        assert server.api.model("mass@1") == first
        for ref in ("mass@1", "mass@2", "mass@3", "mass@1"):
            response = server.api.post(f"/v1/models/{ref}/predict", json=rows)
            assert answer(response)["predictions"] == expected


def test_a_worker_that_dies_or_is_cancelled_takes_no_other_fit_with_it(tmp_path):
    with Server(tmp_path, fit_slots=1, max_tries=2, max_queue_length=1) as server:
        api = server.api
        line = api.fit(LINE, name="line")
        large = upload_large(api)

        cancelled = start_fit(api, large, name="line", **SLOW)
        [worker] = server.workers()
        assert until(lambda: api.model(cancelled)["progress"]) < 1
        assert api.predict("line", LINE)["predictions"] == LINE["y"]
        assert "running" in refusal(api.ask(cancelled, "predict", LINE), 409, "not_ready")
        assert answer(api.post("/v1/models/line@2/cancel"))["status"] == "cancelled"
        until(lambda: has_ended(worker), seconds=10)

        doomed = start_fit(api, large, **SLOW)
        waiting = answer(api.request_fit(LINE, wait=0), 202)["id"]
        full = api.request_fit(LINE)
        assert "VOISIN_MAX_QUEUE_LENGTH" in refusal(full, 429, "queue_full")
        assert int(full.headers["retry-after"]) > 0
        refusal(api.request_batch(line, line["request"]["dataset"]), 429, "queue_full")
        for number in (1, 2):
            until(lambda number=number: server.tries(doomed) == number)
            [worker] = until(server.workers)
            worker.kill()
        assert "worker died" in api.model(doomed, wait=60)["error"]
        assert api.model(waiting, wait=60)["status"] == "ready"
        assert api.model(cancelled)["status"] == "cancelled"


def test_a_fit_past_its_time_fails_alone(tmp_path):
    with Server(tmp_path, max_fit_seconds=1) as server:
        response = server.api.request_fit(upload_large(server.api), **SLOW)
        reason = refusal(response, 422, "fit_failed")
        model = server.api.model(response.json()["model"])
        assert "VOISIN_MAX_FIT_SECONDS" in reason
        assert (model["status"], model["error"]) == ("failed", reason)
        assert reason in refusal(server.api.ask(model, "predict", LINE), 409, "not_ready")
        assert server.tries(response.json()["model"]) == 1


def test_a_fit_past_its_memory_fails_alone(tmp_path):
    wide = {"kind": "aggregate", "dictionary": [{"kind": "halfspaces", "count": 5000}]}
    with Server(tmp_path, max_fit_memory="700MB") as server:
        response = server.api.request_fit(upload_large(server.api), wide)
        assert "VOISIN_MAX_FIT_MEMORY" in refusal(response, 422, "fit_failed")
        assert server.api.predict(server.api.fit(LINE), LINE)["predictions"] == LINE["y"]


def test_two_api_processes_share_versions_aliases_and_the_queue(tmp_path):
    with Server(tmp_path, "--workers", "2", fit_slots=1) as server:
        api = server.api
        until(lambda: server.log.read_text().count("startup complete") == 2)
        dataset = api.upload(LINE)
        with ThreadPoolExecutor(6) as pool:
            models = list(pool.map(lambda _: api.fit(dataset, name="line"), range(6)))
        assert sorted(model["version"] for model in models) == [1, 2, 3, 4, 5, 6]
        assert [server.tries(model["id"]) for model in models] == [1] * 6

        def served():
            with ThreadPoolExecutor(6) as pool:
                return set(pool.map(lambda _: api.predict("line@live", LINE)["model"], range(12)))

        for model in models[:2]:
            answer(api.put(f"/v1/models/{model['id']}/aliases/live"))
            until(lambda model=model: served() == {model["id"]}, seconds=10)

        families = text_string_to_metric_families(api.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        fits = {"operation": "fit_model", "status": "201"}
        assert [s.value for s in samples if s.name.endswith("_count") and s.labels == fits] == [6]

        descendants = psutil.Process(server.process.pid).children(recursive=True)
        server.stop(kill=True)
        until(lambda: all(map(has_ended, descendants)), seconds=10)
