"""What happens to jobs when the parts of a cluster die. `make test-cluster` runs this."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest
from polars.testing import assert_frame_equal
from sqlalchemy import text

from service.harness import LINE, SLOW, Server, answer, has_ended, random_table, refusal, until
from service.streaming import write_at_once

KNN = {"kind": "knn", "scaling": "standard"}


@pytest.fixture(scope="module")
def calm(cluster):
    """A fit and a batch of 25 chunks that nothing disturbed."""
    api = cluster.servers[0].api
    model = api.fit(random_table(3000), KNN)
    return model, answer(api.request_batch(model, api.upload(random_table(400_000)), wait=170), 201)


def each(processes, action):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            action(process)


def pause_between_writes(cluster):
    """Pause the workers, unless one may be next in line for the writers' lock and would keep it."""
    with cluster.servers[0].store() as store, store.database.writing() as session:
        each(paused := cluster.task_processes(), psutil.Process.suspend)
        time.sleep(0.2)
        if session.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted")) == 0:
            return paused
        each(paused, psutil.Process.resume)
    return None


def catch_a_batch(cluster, model, dataset):
    """Pause the workers with a batch partly done. Gives nothing if the batch was too quick."""
    api = cluster.servers[0].api
    batch = answer(api.request_batch(model, dataset), 202)["id"]
    until(lambda: api.batch(batch)["progress"] > 0)
    paused = until(lambda: pause_between_writes(cluster))
    if api.batch(batch)["progress"] < 0.8:
        return batch, paused
    each(paused, psutil.Process.resume)
    api.batch(batch, wait=120)
    return None


@contextmanager
def in_mid_job(cluster, calm):
    """Run the block while a fit and a batch are under way; then each must end once, and right."""
    model, undisturbed = calm
    first = cluster.servers[0]
    batch, paused = until(lambda: catch_a_batch(cluster, model, undisturbed["dataset"]), 300)
    try:
        datasets = {dataset["id"] for dataset in first.api.every("datasets")}
        fit = answer(first.api.request_fit(model["request"]["dataset"], KNN, wait=0), 202)["id"]
        until(lambda: first.api.model(fit)["status"] != "queued")
        yield batch
    finally:
        each(paused, psutil.Process.resume)
    api = first.api
    assert api.model(fit, wait=170)["risk"] == model["risk"]
    query = {"x0": [0.0, 1.0], "x1": [0.5, -2.0]}
    assert api.predict(fit, query)["predictions"] == api.predict(model, query)["predictions"]
    result = api.batch(batch, wait=170)["result"]
    assert {dataset["id"] for dataset in api.every("datasets")} - datasets == {result}
    assert_frame_equal(api.frame(result), api.frame(undisturbed["result"]), check_exact=True)


def test_two_api_processes_share_names_keys_of_requests_and_aliases(cluster):
    apis = [server.api for server in cluster.servers]
    dataset = apis[0].upload(LINE)

    def fit(n):
        return apis[n % 2].fit(dataset, name="line", headers={"idempotency-key": str(n // 2)})

    with ThreadPoolExecutor(12) as pool:
        models = list(pool.map(fit, range(12)))
    assert models[::2] == models[1::2]
    assert sorted(model["version"] for model in models[::2]) == [1, 2, 3, 4, 5, 6]
    for model in (models[0], models[2]):
        answer(apis[0].put(f"/v1/models/{model['id']}/aliases/live"))
        until(lambda model=model: apis[1].predict("line@live", LINE)["model"] == model["id"], 10)
    assert apis[0].delete(f"/v1/models/{models[0]['id']}").status_code == 204
    until(lambda: apis[1].ask(models[0], "predict", LINE).status_code == 404, 10)


def test_writers_of_a_stream_on_two_servers_end_as_one_would(cluster, name):
    write_at_once([server.api for server in cluster.servers] * 2, name)


def test_cancel_through_one_process_stops_the_fit_of_another(cluster, calm):
    first, second = (server.api for server in cluster.servers)
    fit = answer(first.request_fit(random_table(40_000, 8), wait=0, **SLOW), 202)["id"]
    until(lambda: first.model(fit)["progress"] > 0, 120)
    processes = cluster.task_processes()
    answer(second.post(f"/v1/models/{fit}/cancel"))
    until(lambda: any(map(has_ended, processes)), 10)


def test_a_worker_is_killed(cluster, calm):
    with in_mid_job(cluster, calm):
        cluster.dask_processes()[0].kill()


def test_an_api_process_is_killed(cluster, calm):
    with in_mid_job(cluster, calm) as batch:
        owner = next(server for server in cluster.servers if batch in server.log.read_text())
        owner.stop(kill=True)
        [survivor] = set(cluster.servers) - {owner}
        until(lambda: survivor.tries(batch) > 1)
        owner.start()


def test_the_scheduler_is_killed(cluster, calm):
    parts = (cluster.scheduler, *cluster.workers)
    with in_mid_job(cluster, calm) as batch:
        cluster.scheduler.stop()
        api = cluster.servers[0].api
        until(lambda: api.batch(batch)["status"] == "queued")
        assert len(api.predict(calm[0], {"x0": [0], "x1": [0]})["predictions"]) == 1
        # Dask's workers do not join a new scheduler, so they are restarted, as Compose does.
        for part in parts:
            part.stop()
            part.start().wait()


def test_the_database_is_restarted(cluster, calm):
    with in_mid_job(cluster, calm):
        cluster.database.stop(signal.SIGQUIT)
        api = cluster.servers[0].api
        refusal(api.get("/v1/models"), 503, "storage_unavailable")
        refusal(api.get("/health/ready"), 503, "storage_unavailable")
        answer(api.get("/health/live"))
        cluster.database.start().wait()


def test_a_backup_of_the_cluster_serves_on_one_machine(cluster, calm, tmp_path):
    first, query = cluster.servers[0], {"x0": [0.3], "x1": [0.1]}
    assert first.command("backup", tmp_path / "data").returncode == 0
    with Server(tmp_path) as copy:
        assert list(copy.api.every("models")) == list(first.api.every("models"))
        assert copy.api.predict(calm[0], query) == first.api.predict(calm[0], query)


def test_a_data_folder_moves_into_the_cluster(cluster, tmp_path):
    with Server(tmp_path / "old") as old:
        model = old.api.fit(LINE, name="line")
    url = cluster.create_database("moved")
    places = {"database_url": url, "storage_url": "s3://voisin/moved"}
    new = Server(tmp_path / "new", **cluster.settings | places)
    assert new.command("restore", old.data_dir).returncode == 0
    with new:
        assert new.api.model("line") == model
        assert new.api.predict("line", LINE)["predictions"] == LINE["y"]
