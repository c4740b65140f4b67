"""A cluster as companies have one: a pooler, a database that others use too, Dask's own limits."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import NullPool, create_engine, insert, inspect, make_url, text

from service.harness import LINE, Server, answer, until
from service.sandbox import READ_ONLY, needs_sandbox
from voisin_service.storage.migrations import VERSION_TABLE
from voisin_service.storage.records import KeyRecord

# Its version has the same name as our first.
ANOTHER_APPLICATION = """
CREATE TABLE alembic_version (version_num text CONSTRAINT alembic_version_pkc PRIMARY KEY);
INSERT INTO alembic_version VALUES ('0001');
"""


@contextmanager
def connected(url):
    engine = create_engine(make_url(url).set(drivername="postgresql+psycopg"), poolclass=NullPool)
    with engine.begin() as connection:
        yield connection


def database(cluster, name, statements):
    with connected(url := cluster.create_database(name)) as connection:
        connection.exec_driver_sql(statements)
    return url


def tables(url, schema):
    with connected(url) as connection:
        return set(inspect(connection).get_table_names(schema))


def test_through_pgbouncer_in_a_schema_of_its_own(cluster, tmp_path):
    url = database(cluster, "pooled", f"{ANOTHER_APPLICATION} CREATE TABLE models (id int);")
    pooled = cluster.pooled(url)
    refused = Server(tmp_path, database_url=pooled).command("keys", "list")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "models; set VOISIN_DATABASE_SCHEMA" in refused.stderr

    with Server(tmp_path, database_url=pooled, database_schema="voisin") as server:
        api = server.api
        with ThreadPoolExecutor(12) as pool:
            datasets = list(pool.map(api.upload, [LINE] * 60))
        model = api.fit(datasets[0], name="line")
        batch = answer(api.request_batch(model, datasets[1], wait=120), 201)
        assert api.frame(batch["result"])["prediction"].to_list() == LINE["y"]
    assert [entry for entry in server.entries() if entry["level"] != "info"] == []
    assert tables(url, "public") == {"alembic_version", "models"}
    assert tables(url, "voisin") > {VERSION_TABLE, "models"}
    # The pooler's connections go on to other applications as they came.
    with connected(pooled) as connection:
        assert connection.scalar(text("SHOW search_path")) == '"$user", public'
        assert connection.scalar(text("SHOW lock_timeout")) == "0"


@pytest.mark.parametrize("schema", ["public", "chosen"])
def test_beside_another_alembic_application_and_by_the_urls_own_options(cluster, tmp_path, schema):
    url = database(cluster, f"beside_{schema}", f"{ANOTHER_APPLICATION} CREATE SCHEMA chosen;")
    server = Server(tmp_path, database_url=f"{url}?options=-csearch_path%3D{schema}")
    assert server.command("keys", "create", "--role", "admin").returncode == 0
    assert "active" in server.command("keys", "list").stdout
    assert VERSION_TABLE in tables(url, schema)
    with connected(url) as connection:
        assert connection.scalar(text("SELECT version_num FROM alembic_version")) == "0001"


def test_a_released_database_migrates_and_gives_up_alembics_table(cluster, tmp_path):
    server = Server(tmp_path, database_url=(url := cluster.create_database("released")))
    with connected(url) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "voisin_service.storage.migrations:.")
        command.upgrade(config, "0001")
        connection.exec_driver_sql(f"DROP TABLE {VERSION_TABLE}; {ANOTHER_APPLICATION}")
        key = {"id": "key_released", "digest": "0", "role": "admin"}
        connection.execute(insert(KeyRecord).values(key))
    assert server.command("keys", "list").stdout.startswith("key_released")
    with connected(url) as connection:
        connection.exec_driver_sql(ANOTHER_APPLICATION)
    assert server.command("keys", "list").stdout.startswith("key_released")


@needs_sandbox
def test_an_api_process_needs_no_disk_and_no_home(cluster, tmp_path):
    places = {"database_url": cluster.create_database("bare"), "storage_url": "s3://voisin/bare"}
    server = Server(tmp_path, **cluster.settings | places | {"dask_address": ""})
    server.launcher[:0] = READ_ONLY
    del server.environment["HOME"]
    with server:
        api, dataset = server.api, server.api.upload(LINE)
        model = api.fit(dataset)
        answer(api.request_batch(model, dataset, wait=120), 201)
        assert "<svg" in api.get(model["report"]).text
    assert not server.data_dir.exists()


def test_a_fit_on_dask_is_not_held_to_one_thread(cluster):
    cluster.servers[0].api.fit(LINE)
    assert {worker.environ()["OMP_NUM_THREADS"] for worker in cluster.dask_processes()} == {"1"}
    for process in until(cluster.task_processes):
        assert [name for name in process.environ() if name.endswith("_NUM_THREADS")] == []
