import re
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection

import httpx
import pytest

from service.harness import LINE, Server, answer, bearer, refusal, until

OPEN_TO_PREDICT_KEYS = {"predict", "predict_by_stream", "get_model"}


def operations(api):
    """Each route under /v1, with its parameters filled in."""
    for path, methods in answer(api.get("/openapi.json"))["paths"].items():
        for method, operation in methods.items():
            if path.startswith("/v1"):
                yield operation["operationId"], method, re.sub(r"{\w+}", "line", path)


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "shop.example"},
        {"host": "localhost.shop.example"},
        {"host": "[::1"},
        {"origin": "https://shop.example"},
        {"origin": "http://localhost:1"},
        {"origin": "null"},
    ],
)
def test_with_no_key_other_sites_are_refused(api, headers):
    [value] = headers.values()
    assert value in refusal(api.get("/v1/datasets", headers=headers), 403, "forbidden")


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:8000"])
def test_with_no_key_the_services_own_pages_are_let_in(api, host):
    response = api.get("/v1/datasets", headers={"host": host, "origin": f"http://{host}"})
    assert response.status_code == 200


def test_with_no_key_the_service_listens_on_loopback_only(tmp_path):
    result = Server(tmp_path).command("serve", "--host", "0.0.0.0", "--port", "0")
    assert result.returncode == 1
    assert "voisin keys create" in result.stderr


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"fit_slots": "many"}, "VOISIN_FIT_SLOTS"),
        ({"database_url": "mysql://me:secret@127.0.0.1/db"}, "VOISIN_DATABASE_URL"),
        ({"root_path": "/v1"}, "VOISIN_ROOT_PATH"),
        ({"allowed_origins": "app.example/page"}, "VOISIN_ALLOWED_ORIGINS"),
        ({"database_schema": "voisin"}, "VOISIN_DATABASE_SCHEMA"),
        ({"storage_url": "s3://voisin"}, "VOISIN_STORAGE_ACCESS_KEY"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, settings, words):
    result = Server(tmp_path, **settings).command("serve", "--port", "0")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert words in result.stderr
    assert "secret@" not in result.stderr


def test_secrets_may_come_from_files(tmp_path):
    (tmp_path / "VOISIN_STORAGE_SECRET_KEY").write_text("drawn\n")
    (tmp_path / "VOISIN_DATABASE_URL").write_text("postgresql://me:drawn@127.0.0.1/db\n")
    show = "print(*(v.get_secret_value() for _, v in S() if hasattr(v, 'get_secret_value')))"
    command = [
        sys.executable,
        "-c",
        f"from voisin_service.settings import ServiceSettings as S; {show}",
    ]
    environment = Server(tmp_path, secrets_dir=tmp_path).environment
    shown = subprocess.check_output(command, env=environment, text=True)
    assert shown.split() == ["postgresql://me:drawn@127.0.0.1/db", "drawn"]


def test_keys_from_the_first_to_the_last(tmp_path):
    with Server(tmp_path, "--first-key") as server:
        api = server.api
        admin = server.first_key()
        routes = list(operations(api))
        for _, method, path in routes:
            refusal(api.request(method, path), 401, "unauthorized")
        assert api.get("/v1/models", headers=bearer("no")).headers["www-authenticate"] == "Bearer"
        refusal(api.get("/metrics"), 401, "unauthorized")
        for path in ("/health/live", "/health/ready", "/docs", "/docs/static/swagger-ui.css"):
            assert api.get(path).status_code == 200

        api.headers = bearer(admin) | {"host": "voisin.example"}
        dataset = api.upload(LINE)
        api.fit(dataset, name="line")

        [limited] = server.command("keys", "create", "--role", "predict").stdout.splitlines()
        api.headers = bearer(limited)
        assert api.predict("line", LINE)["predictions"] == LINE["y"]
        assert api.model("line")["inputs"][0]["name"] == "x"
        refusal(api.post("/v1/models/line/predict", json={"dataset": dataset}), 403, "forbidden")
        for operation, method, path in routes:
            if operation not in OPEN_TO_PREDICT_KEYS:
                refusal(api.request(method, path), 403, "forbidden")

        stored = b"".join(path.read_bytes() for path in server.data_dir.glob("voisin.db*"))
        assert admin.encode() not in stored
        admin_id, role, *_ = server.command("keys", "list").stdout.split()
        assert role == "admin"
        for key in (admin_id, limited):
            assert server.command("keys", "revoke", key).returncode == 0
        until(lambda: api.get("/v1/models/line").status_code == 401, seconds=10)
        for headers in (bearer(admin), {}):
            api.headers = headers
            refusal(api.get("/v1/models"), 401, "unauthorized")


def test_a_locked_service_logs_no_key_and_lets_nobody_in(tmp_path):
    with Server(tmp_path, "--locked") as server:
        refusal(server.api.get("/v1/models"), 401, "unauthorized")
        assert not re.search(r"voisin_[\w-]{43}", server.log.read_text())
        answer(server.api.get("/v1/models", headers=bearer(server.new_key("admin"))))


def test_with_no_key_only_origins_that_are_named_are_let_in(tmp_path):
    with Server(tmp_path, allowed_origins="*, https://App.example:443/") as server:
        answer(server.api.get("/v1/models", headers={"origin": "https://app.example"}))
        other = server.api.get("/v1/models", headers={"origin": "https://shop.example"})
        refusal(other, 403, "forbidden")


def test_an_idle_connection_outlasts_httpxs_use_of_it(server):
    with closing(HTTPConnection(server.address)) as connection:
        for pause in (httpx.Limits().keepalive_expiry + 0.5, 0):
            connection.request("GET", "/health/live")
            with connection.getresponse() as response:
                response.read()
            assert response.status == 200
            time.sleep(pause)
