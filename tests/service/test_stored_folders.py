"""What an earlier version stored, or a backup holds, still gives the same answers."""

import json
import shutil
from contextlib import closing
from importlib.metadata import version

import pytest
from numpy.testing import assert_allclose

import voisin
from service.harness import LINE, Server, answer
from service.stored_folders import STORED, described, streamed
from voisin_service.errors import InUse
from voisin_service.operations import backups, datasets, keys
from voisin_service.schemas.datasets import UploadQuery
from voisin_service.schemas.pages import PageQuery
from voisin_service.schemas.roles import Role
from voisin_service.storage import Store
from voisin_service.storage.migrations import migrate

ARCHIVES = sorted(STORED.glob("*.zip"))


def assert_still_holds(given, stored, place=""):
    """Later versions may add fields, and differ by rounding."""
    if isinstance(stored, dict):
        for field, value in stored.items():
            assert_still_holds(given[field], value, f"{place}.{field}")
    elif isinstance(stored, list):
        for i, pair in enumerate(zip(given, stored, strict=True)):
            assert_still_holds(*pair, f"{place}[{i}]")
    elif isinstance(stored, float):
        assert given == pytest.approx(stored, rel=1e-9, abs=1e-9), place
    else:
        assert given == stored, place


def check_answers(api, expected):
    for ref, stored in expected["answers"].items():
        assert_still_holds(api.predict(ref, expected["query"], coverage=0.8), stored, ref)
    for ref, stored in expected.get("described", {}).items():
        assert_still_holds(described(api, ref, expected["query"]), stored, ref)
    if "stream" in expected:
        assert_still_holds(streamed(api), expected["stream"], "stream")
        predictions = api.predict("onnx", expected["query"])["predictions"]
        assert_allclose(predictions, expected["onnx"]["predictions"], rtol=1e-5)
    scored = api.frame(api.batch(expected["batch"])["result"])
    assert scored["prediction"].to_list() == expected["scored"]


def test_this_version_has_a_stored_folder():
    assert version("voisin") in [path.stem for path in ARCHIVES], "Run `make stored-folder`."


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)
def test_a_stored_folder_answers_as_it_did_and_so_does_its_backup(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text())
    for file, rows in expected.get("files", {}).items():
        estimator = voisin.load(tmp_path / file)
        for copy in (estimator, voisin.loads(voisin.dumps(estimator), thorough=True)):
            assert_allclose(copy.predict(rows["X"]), rows["y"], rtol=1e-9)
    with Server(tmp_path) as server:
        check_answers(server.api, expected)
        assert server.command("backup", tmp_path / "backup").returncode == 0
        server.api.upload(LINE, name="later")
    restored = Server(tmp_path / "elsewhere")
    assert restored.command("restore", tmp_path / "backup").returncode == 0
    with restored:
        check_answers(restored.api, expected)
        assert "later" not in [dataset["name"] for dataset in restored.api.every("datasets")]
        assert restored.api.fit(LINE, name="knn")["version"] == 2
        answer(restored.api.delete("/v1/models/knn@1"), 409)


@pytest.fixture
def store(tmp_path):
    store = Store.open(tmp_path / "data")
    with closing(store.database):
        migrate(store.database)
        yield store


def upload(store):
    return datasets.upload(store, b"x\n1\n2\n", UploadQuery(), key=None).id


def test_a_backup_holds_one_moment_though_datasets_come_and_go(store, tmp_path, monkeypatch):
    key, doomed, read = keys.create_key(store, Role.PREDICT), [upload(store)], store.files.read

    def read_amid_changes(file):
        while doomed:
            datasets.delete_dataset(store, doomed.pop())
            upload(store)
        return read(file)

    monkeypatch.setattr(store.files, "read", read_amid_changes)
    assert backups.back_up(store, tmp_path / "backup") == []
    copy = Store.open(tmp_path / "backup")
    with closing(copy.database):
        [dataset] = datasets.list_datasets(copy, PageQuery()).items
        assert datasets.read_frame(copy, dataset.id).height == 2
        assert keys.grant_for(copy, key).role is Role.PREDICT


def test_a_backup_names_a_lost_file_and_a_restore_overwrites_nothing(store, tmp_path):
    lost = f"datasets/{upload(store)}.parquet"
    store.files.delete(lost)
    assert backups.back_up(store, tmp_path / "backup") == [lost]
    with pytest.raises(InUse, match="already holds datasets"):
        backups.restore(tmp_path / "backup", store)
    with pytest.raises(InUse, match="exists"):
        backups.back_up(store, tmp_path / "backup")
