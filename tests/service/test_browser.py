"""In Chromium, as it is deployed: with a key, behind nginx and TLS, and under a path."""

import json
import shutil
from types import SimpleNamespace

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from service.cluster import HOST, free_port
from service.harness import LINE, PENGUINS, Api, Server, answer, bearer, refusal
from service.proxy import certificate, nginx
from service.streaming import create, observe, sales

CHROMIUM = shutil.which("chromium")
PATIENCE = 120_000  # milliseconds
MARKUP = "<script>document.title = 'run'</script>"
LONG_NAME = "a_name_that_is_far_too_long_for_one_line_of_a_small_screen_0123"
FETCH = """([url, options]) => fetch(url, options).then(
    async (response) => [response.status, response.headers.get("location"), await response.text()],
    () => "blocked")"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, port, others = tmp_path_factory.mktemp("site"), free_port(), [free_port(), free_port()]
    listed, unlisted = (f"http://{HOST}:{other}" for other in others)
    url, trust = f"https://{HOST}:{port}/voisin/", certificate(folder)
    with (
        Server(folder, "--first-key", "--root-path", "voisin/", allowed_origins=listed) as service,
        nginx(folder, service, port, others),
        Api(base_url=url, verify=trust, timeout=180, trust_env=False) as api,
    ):
        api.headers = bearer(key := service.first_key())
        api.fit(LINE, name="line")
        api.fit({"x": LINE["x"], MARKUP: LINE["y"]}, name=LONG_NAME, target=MARKUP)
        api.fit(api.upload(PENGUINS.read_bytes()), {"kind": "knn"}, name="birds", target="species")
        create(api, "empty")
        create(api, "sales", series="s")
        observe(api, "sales", sales(90))
        yield SimpleNamespace(
            service=service, url=url, api=api, key=key, listed=listed, unlisted=unlisted
        )
    assert "Traceback" not in service.log.read_text()


@pytest.fixture(scope="module")
def browser():
    no_internet = f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}"
    with sync_playwright() as playwright:
        arguments = [no_internet, "--no-proxy-server"]
        launched = playwright.chromium.launch(executable_path=CHROMIUM, args=arguments)
        yield launched
        launched.close()


@pytest.fixture
def page(request, browser, site):
    viewport, asked = {"width": getattr(request, "param", 1280), "height": 800}, []
    context = browser.new_context(base_url=site.url, viewport=viewport, ignore_https_errors=True)
    context.set_default_timeout(PATIENCE)
    context.on("request", lambda request: asked.append(request.url))
    yield context.new_page()
    context.close()
    assert [url for url in asked if HOST not in url] == []


at_both_widths = pytest.mark.parametrize("page", [1280, 390], indirect=True)


def sign_in(page, key):
    page.get_by_label("Admin key").fill(key)
    with page.expect_navigation():
        page.get_by_role("button", name="Sign in").click()


def authorize(page, key):
    page.goto("docs")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".auth-container input").fill(key)
    with page.expect_response("**/sign-in"):
        page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close").click()


def try_out(page, operation):
    block = page.locator(f"[id$='-{operation}'].opblock")
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Try it out").click()
    return block


def execute(block, status):
    block.get_by_role("button", name="Execute").click()
    result = block.locator(".live-responses-table .response")
    expect(result.locator(".response-col_status")).to_have_text(str(status))
    return result


def shown(result):
    return json.loads(result.locator(".highlight-code pre").inner_text())


def fits_its_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")


@at_both_widths
def test_a_newcomer_uploads_fits_predicts_and_reads_the_report(page, site):
    authorize(page, site.key)
    upload = try_out(page, "upload_dataset")
    upload.locator("input[type=file]").set_input_files(PENGUINS)
    dataset = shown(execute(upload, 201))
    assert (dataset["name"], dataset["n_rows"]) == ("penguins", 344)
    assert dataset["read_as"]["missing"] is None

    fit = try_out(page, "fit_model")
    fit.locator(".examples-select select").select_option("knn")
    model = shown(execute(fit, 201))
    assert (model["fitted"]["kind"], model["n_rows"]) == ("knn", 342)

    prediction = shown(execute(try_out(page, "predict"), 200))
    assert prediction["model"] == model["id"]
    assert 4400 < prediction["predictions"][0] < 5400

    link = page.get_by_role("link", name="the model's report")
    for address in (link.evaluate("link => link.href"), model["report"]):
        page.goto(address)
        expect(page.get_by_role("heading", name=f"penguins@{model['version']}")).to_be_visible()


@at_both_widths
def test_the_docs_page_sends_an_empty_missing_and_saves_whole_tables(page, site):
    authorize(page, site.key)
    upload = try_out(page, "upload_dataset")
    upload.locator("input[type=file]").set_input_files(PENGUINS)
    upload.locator("[data-param-name=missing]").get_by_label("Send empty value").check()
    dataset = shown(execute(upload, 201))
    assert dataset["read_as"]["missing"] == []

    rows = try_out(page, "get_rows")
    rows.locator("[data-param-name=id] input").fill(dataset["id"])
    for kind, name, read in [
        ("parquet", "table.parquet", pl.read_parquet),
        ("arrow.file", "table.arrow", pl.read_ipc),
        ("arrow.stream", "table.arrows", pl.read_ipc_stream),
    ]:
        rows.get_by_label("Media Type").first.select_option(f"application/vnd.apache.{kind}")
        with page.expect_download() as download:
            execute(rows, 200).locator(f"a[download='{name}']").click()
        assert read(download.value.path()).equals(site.api.frame(dataset["id"]))


@at_both_widths
def test_a_link_from_a_mail_asks_once_for_a_key(page, site):
    report = "v1/models/line@1/report?utm_source=mail"
    assert page.goto(report).status == 401
    assert fits_its_width(page)
    for key, words in (("wrong", "wrong"), (site.service.new_key("predict"), "predict key")):
        sign_in(page, key)
        expect(page.get_by_role("alert")).to_contain_text(words)
    sign_in(page, site.key)
    assert page.url == site.url + report
    expect(page.get_by_role("heading", name="line@1")).to_be_visible()

    assert page.goto(".").status == 200
    assert fits_its_width(page)
    wrong = site.api.model("birds")["risk"]["held_out"]["zero_one"]
    expect(page.get_by_role("row", name="birds@1")).to_contain_text(f"ready {wrong:.1%} ± ")
    expect(page.get_by_role("row", name=LONG_NAME)).to_contain_text(MARKUP)
    rmse = answer(site.api.get("/v1/streams/sales"))["risk"]["stream"]["rmse"]
    expect(page.get_by_role("row", name="sales")).to_contain_text(f"90 rows RMSE {rmse:.4g}")
    for name in ("birds@1", "sales", "empty"):
        page.get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", name=name, level=1)).to_be_visible()
        page.goto(".")

    with page.expect_navigation():
        page.get_by_role("button", name="Sign out").click()
    assert page.goto(report).status == 401
    page.get_by_role("link", name="API docs").click()
    expect(page.locator(".opblock").first).to_be_visible()


def test_the_cookie_reads_pages_only_and_ends_with_its_key(page, site):
    page.goto(".")
    sign_in(page, key := site.service.new_key("admin"))
    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["secure"], cookie["path"]) == (True, True, "/voisin")
    assert key not in cookie["value"]

    # The docs page runs scripts, and has the service's own origin.
    page.goto("docs")
    paths = answer(site.api.get("/openapi.json"))["paths"]
    for path, methods in paths.items():
        url = site.url + path[1:].format(ref="line@1", id="x", alias="x", name="x", version=1)
        for method in methods if path.startswith(("/v1", "/v2/models")) else ():
            status = page.evaluate(FETCH, [url, {"method": method}])[0]
            assert (status != 401) == path.endswith("/report"), (method, path)

    assert site.service.command("keys", "revoke", key).returncode == 0
    assert page.goto(".").status == 401


def test_another_site_gets_nothing_from_a_browser_that_is_signed_in(page, site):
    page.goto(".")
    sign_in(page, site.key)
    before = list(site.api.every("datasets"))
    # These differ from the service only in scheme and port.
    for origin in (site.listed, site.unlisted):
        page.goto(origin)
        assert page.evaluate(FETCH, [site.url, {"credentials": "include"}]) == "blocked"
        blind = {"method": "POST", "mode": "no-cors", "credentials": "include", "body": "x\n1\n2\n"}
        for path in ("v1/datasets", "sign-out"):
            page.evaluate(FETCH, [site.url + path, blind])
    assert list(site.api.every("datasets")) == before
    assert page.goto(".").status == 200


def test_only_a_listed_origin_calls_it_with_a_key(page, site):
    headers = bearer(site.key) | {"content-type": "application/json", "idempotency-key": "page"}
    options = {"method": "POST", "headers": headers, "body": json.dumps({"columns": LINE})}
    page.goto(site.unlisted)
    assert page.evaluate(FETCH, [f"{site.url}v1/datasets", options]) == "blocked"
    page.goto(site.listed)
    status, location, body = page.evaluate(FETCH, [f"{site.url}v1/datasets", options])
    assert (status, location) == (201, f"/voisin/v1/datasets/{json.loads(body)['id']}")
    status, _, body = page.evaluate(FETCH, [f"{site.url}v1/models", {}])
    assert (status, json.loads(body)["code"]) == (401, "unauthorized")


def test_a_trailing_slash_needs_no_redirect_and_location_leads_on(site):
    created = site.api.post("/v1/datasets/", json={"columns": LINE})
    followed = site.api.get(created.url.join(created.headers["location"]))
    assert answer(followed) == answer(created, 201)


def test_a_proxy_may_strip_the_prefix(site):
    direct = site.service.api
    created = direct.post("/v1/datasets", json={"columns": LINE}, headers=bearer(site.key))
    assert created.headers["location"].startswith("/voisin/v1/datasets/")
    assert direct.get("/docs/static/swagger-ui.css").status_code == 200
    refusal(direct.get("/voisinage/v1/models", headers=bearer(site.key)), 404, "not_found")


@pytest.mark.parametrize("wanted", ["//shop.example", "https://shop.example/", "/v1/datasets"])
def test_signing_in_leads_only_to_a_page(site, wanted):
    response = site.service.api.post("/sign-in", data={"key": site.key, "next": wanted})
    site.service.api.cookies.clear()
    assert (response.status_code, response.headers["location"]) == (303, "/voisin/")


def test_a_pass_cannot_be_prolonged_nor_a_form_be_large(site):
    direct = site.service.api
    token = direct.post("/sign-in", data={"key": site.key}).cookies["voisin_pass"]
    direct.cookies.clear()
    opened = direct.get("/", headers={"cookie": f"voisin_pass={token}"})
    assert (opened.status_code, opened.headers["cache-control"]) == (200, "no-store")
    for changed in (token.replace(".", ".9", 1), token[:-1], site.key, ""):
        refusal(direct.get("/", headers={"cookie": f"voisin_pass={changed}"}), 401, "unauthorized")
    refusal(direct.post("/sign-in", data={"key": "k" * 20_000}), 413, "too_large")
