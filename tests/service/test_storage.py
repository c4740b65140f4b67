"""The rules of the queue and the store, at moments that HTTP cannot pick."""

import shutil
from contextlib import closing
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from voisin_service.errors import StorageUnavailable
from voisin_service.operations import jobs
from voisin_service.operations.recent import Recent
from voisin_service.operations.sweeping import sweep
from voisin_service.storage import Store
from voisin_service.storage.migrations import VERSION_TABLE, migrate
from voisin_service.storage.pairing import pair
from voisin_service.storage.records import DatasetRecord, JobRecord, Record
from voisin_service.storage.tenancy import occupying


@pytest.fixture
def store(tmp_path):
    store = Store.open(tmp_path)
    with closing(store.database):
        migrate(store.database)
        with store.database.writing() as session:
            session.add(JobRecord(id="job", status="queued"))
        yield store


def job(store):
    with store.database.reading() as session:
        return session.get(JobRecord, "job")


def finish(store, job_try):
    with store.files.adding(f"results/{job_try.number}", b"result"), jobs.finishing(store, job_try):
        pass


def test_the_migrations_give_the_schema_of_the_records(store):
    with store.database.reading() as session:
        context = MigrationContext.configure(
            session.connection(), opts={"version_table": VERSION_TABLE}
        )
        assert compare_metadata(context, Record.metadata) == []


def test_a_database_from_a_newer_version_is_refused(store):
    with store.database.writing() as session:
        session.execute(text("UPDATE voisin_version SET version_num = '9999'"))
    with pytest.raises(StorageUnavailable, match="newer version"):
        migrate(store.database)


def test_only_the_current_try_commits(store, tmp_path):
    stale = jobs.claim(store)
    assert jobs.claim(store) is None
    jobs.expire_leases(store)
    current = jobs.claim(store)
    with pytest.raises(jobs.Superseded):
        finish(store, stale)
    assert job(store).status == "running"
    finish(store, current)
    assert job(store).status == "ready"
    assert [path.name for path in (tmp_path / "files" / "results").iterdir()] == ["2"]


def test_a_renewed_lease_keeps_the_job(store):
    job_try = jobs.claim(store)
    jobs.expire_leases(store)
    jobs.renew(store, job_try)
    assert jobs.claim(store) is None


def test_a_job_that_is_always_interrupted_ends(store):
    while job_try := jobs.claim(store):
        jobs.begin(store, job_try)
        jobs.expire_leases(store)
    assert (job(store).status, job(store).tries) == ("failed", jobs.MAX_INTERRUPTIONS)


def test_restarts_that_come_before_a_worker_begins_never_end_a_job(store):
    for _ in range(2 * jobs.MAX_INTERRUPTIONS):
        assert jobs.claim(store)
        jobs.expire_leases(store)


def test_a_file_that_cannot_be_written_commits_no_record(store, tmp_path):
    (tmp_path / "files" / "results").write_text("A file stands where the folder should be.")
    with pytest.raises(StorageUnavailable, match="could not write"):
        finish(store, jobs.claim(store))
    assert job(store).status == "running"


def test_a_nearly_full_disk_takes_no_file_and_keeps_room_for_the_records(store, monkeypatch):
    nearly_full = shutil.disk_usage(".")._replace(total=10**9, free=10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    with pytest.raises(StorageUnavailable, match="disk may be full"):
        store.files.write("models/small", b"small")
    assert store.files.written("models") == {}


def test_a_file_stays_when_its_commit_may_have_held(store):
    with pytest.raises(StorageUnavailable), store.files.adding("models/kept", b"model"):
        raise StorageUnavailable("The connection was lost.")
    assert store.files.read("models/kept") == b"model"


def test_restarts_do_not_use_up_the_tries_that_a_dying_worker_has(store):
    for _ in range(3):
        jobs.release(store, jobs.claim(store))
    for status in ("queued", "failed"):
        jobs.fail(store, jobs.claim(store), "It died.", max_tries=2)
        assert job(store).status == status


def test_the_sweep_takes_only_old_files_that_nothing_needs(store):
    with store.database.writing() as session:
        session.add(DatasetRecord(id="ds_1", n_rows=1, columns=[], read_as={}))
    jobs.release(store, jobs.claim(store))
    jobs.claim(store)
    needed = {"datasets/ds_1.parquet", "parts/job-2-0.parquet"}
    spare = {"datasets/ds_2.parquet", "parts/job-1-0.parquet"}
    for key in needed | spare:
        store.files.write(key, b"rows")
    for options, left in [({}, needed | spare), ({"grace": timedelta(0)}, needed)]:
        sweep(store, **options)
        assert {*store.files.written("datasets"), *store.files.written("parts")} == left


def test_files_are_refused_to_a_database_that_would_sweep_them_all(store, tmp_path):
    pair(store)
    pair(store)
    other = Store(Store.open(tmp_path / "other").database, store.files)
    with closing(other.database):
        migrate(other.database)
        with pytest.raises(StorageUnavailable, match="another database"):
            pair(other)


def test_only_a_process_that_starts_alone_takes_over_the_folder(tmp_path):
    alone = []
    with occupying(tmp_path, lambda: alone.append(1)), occupying(tmp_path, lambda: alone.append(2)):
        pass
    with occupying(tmp_path, lambda: alone.append(3)):
        assert alone == [1, 3]


def test_a_look_up_that_a_change_overtakes_is_not_remembered():
    def look_up(key):
        recent.forget()
        return "stale"

    recent = Recent(look_up)
    assert (recent.get("key"), recent.peek("key")) == ("stale", None)
