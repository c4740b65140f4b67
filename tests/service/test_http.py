"""The service speaks HTTP as clients, caches and the router expect."""

import json
import re
import shutil
import subprocess

import pytest
from fastapi.routing import iter_route_contexts

from service.harness import LINE, random_table, refusal
from service.streaming import create, observe, sales
from voisin_service.app import create_app
from voisin_service.routes.pages import MOST_STREAMS
from voisin_service.routes.routers import GUARDS

JAVA = """
import java.net.URI;
import java.net.http.*;
class Post {
    public static void main(String[] a) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(a[0]))
            .POST(HttpRequest.BodyPublishers.ofString(a[1])).build();
        var client = HttpClient.newHttpClient();
        for (int i = 0; i < 2; i++)
            System.out.println(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
"""
TENSOR = {"name": "x", "datatype": "FP64", "shape": [1], "data": [9]}
JSON_LENGTH = "inference-header-content-length"


@pytest.fixture(scope="module")
def line(api):
    """A model's id, which also ends the name of a stream."""
    model_id = api.fit(LINE)["id"]
    create(api, f"s{model_id}", series="s")
    observe(api, f"s{model_id}", sales(30))
    return model_id


@pytest.mark.parametrize("n_rows", [3, 100_000])
@pytest.mark.parametrize("options", [[], ["--header", "Transfer-Encoding: chunked"]])
def test_an_offer_of_http_2_does_not_lose_the_body(server, n_rows, options):
    command = ["curl", "--silent", "--http2", "--data-binary", "@-", *options]
    command.append(f"http://{server.address}/v1/datasets")
    sent = subprocess.check_output(command, input=random_table(n_rows), env=server.environment)
    assert json.loads(sent)["n_rows"] == n_rows


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_javas_default_client_posts(server, line, tmp_path):
    (source := tmp_path / "Post.java").write_text(JAVA)
    url = f"http://{server.address}/v1/models/{line}/predict"
    printed = subprocess.check_output(["java", source, url, '{"rows": [[9]]}'], text=True)
    assert [json.loads(text)["predictions"] for text in printed.splitlines()] == [[2.5], [2.5]]


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/v1/datasets", "GET, HEAD, POST"),
        ("/v1/models/m", "DELETE, GET, HEAD"),
        ("/v1/models/m/risk", "GET, HEAD, POST"),
        ("/v1/models/m/aliases/a", "DELETE, PUT"),
        ("/v2/models/m/infer", "POST"),
        ("/docs/static/swagger-ui.css", "GET, HEAD"),
    ],
)
def test_a_405_lists_every_method(api, path, allowed):
    response = api.patch(path)
    assert allowed in refusal(response, 405, "method_not_allowed")
    assert response.headers["allow"] == allowed


@pytest.mark.parametrize("accept", ["*/*", "text/csv", "application/x-parquet", "image/png"])
def test_negotiated_answers_vary(api, penguins, line, accept):
    headers = {"accept": accept}
    rows = api.get(f"/v1/datasets/{penguins}/rows", headers=headers)
    predicted = api.post(f"/v1/models/{line}/predict", json={"columns": LINE}, headers=headers)
    assert [rows.headers["vary"], predicted.headers["vary"]] == ["Accept", "Accept"]


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/v1/models/{}/predict", {"columns": LINE}, {}, 200),
        ("/v1/models/{}/predict", {"rows": [[None]] * 300}, {}, 200),
        ("/v1/models/{}/predict", {"columns": LINE}, {"accept": "text/csv"}, 200),
        ("/v1/models/{}/predict", {"columns": LINE}, {"accept": "image/png"}, 406),
        ("/v1/models/{}/predict", {"columns": LINE}, {"origin": "https://shop.example"}, 403),
        ("/v1/models/{}/predict", {"columns": {"z": [1]}}, {}, 422),
        ("/v1/models/{}/predict", {"dataset": "ds_0"}, {}, 422),
        ("/v1/models/{}/predict", "no table", {}, 422),
        ("/v1/models/no{}/predict", {"columns": LINE}, {}, 404),
        ("/v1/streams/s{}/predict", [{"s": "a", "a": 1, "b": 2, "c": 3}], {}, 200),
        ("/v1/streams/s{}/predict", "no table", {}, 422),
        ("/v1/streams/no{}/predict", [{"a": 1}], {}, 404),
        ("/v2/models/{}/infer", {"inputs": [TENSOR]}, {}, 200),
        ("/v2/models/{}/infer", {"inputs": [TENSOR]}, {JSON_LENGTH: "5"}, 422),
        ("/v2/models/{}/infer", {"inputs": [TENSOR]}, {JSON_LENGTH: "-1"}, 422),
        ("/v2/models/{}/infer", {"inputs": [TENSOR | {"shape": [2]}]}, {}, 422),
        ("/v2/models/{}/infer", {"input": []}, {}, 422),
        ("/v2/models/no{}/infer", {"inputs": [TENSOR]}, {}, 404),
    ],
)
def test_the_shortcut_answers_and_refuses_as_the_router_does(
    api, line, path, body, headers, status
):
    def seen(content):
        response = api.post(path.format(line), content=content, headers=headers)
        kept = {k: v for k, v in response.headers.items() if k not in ("date", "x-request-id")}
        return response.status_code, kept, response.content

    content = json.dumps(body).encode()
    # A body of unknown length is left to the router.
    short, routed = seen(content), seen(iter([content]))
    assert short == routed
    assert short[0] == status


def test_the_shortcuts_routes_are_guarded_by_nothing_that_it_skips():
    names = ("predict", "predict_by_stream", "infer")
    guards = {
        route.name: tuple(dependency.call for dependency in route.dependant.dependencies)
        for route in iter_route_contexts(create_app().routes)
        if route.name in names
    }
    assert guards == dict.fromkeys(names, GUARDS)


def test_a_model_has_its_reports_address_which_takes_any_query(api, line):
    report = api.get(api.model(line)["report"], params={"utm_source": "mail"})
    assert (report.status_code, report.headers["content-type"][:9]) == (200, "text/html")


def test_the_first_page_leads_to_older_streams(api, name):
    names = [f"{name}-{number}." for number in range(MOST_STREAMS + 1)]
    for one in names:
        create(api, one)
    first = api.get("/?utm_source=mail").text
    [older] = re.findall(r'href="(\?streams=\w+)"', first)
    assert [one for one in names if one not in first] == names[:1]
    assert names[0] in api.get(f"/{older}").text
    for one in names:
        api.delete(f"/v1/streams/{one}").raise_for_status()
