"""The docs page as a client, in a browser that can reach nothing but the service."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from service.harness import PENGUINS

CHROMIUM = shutil.which("chromium")
PATIENCE = 120_000  # milliseconds

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")


@pytest.fixture
def page(server):
    elsewhere = []
    no_internet = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=[no_internet, "--no-proxy-server"]
        )
        opened = browser.new_page(base_url=f"http://{server.address}")
        opened.set_default_timeout(PATIENCE)
        opened.on("request", lambda request: elsewhere.append(request.url))
        yield opened
        browser.close()
    assert [url for url in elsewhere if server.address not in url] == []


def try_out(page, operation):
    block = page.locator(f"[id$='-{operation}'].opblock")
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Try it out").click()
    return block


def execute(block, status):
    block.get_by_role("button", name="Execute").click()
    result = block.locator(".live-responses-table .response")
    expect(result.locator(".response-col_status")).to_have_text(str(status), timeout=PATIENCE)
    return json.loads(result.locator(".highlight-code pre").inner_text())


def test_a_newcomer_uploads_fits_and_predicts_without_typing(page):
    page.goto("/")
    upload = try_out(page, "upload_dataset")
    upload.locator("input[type=file]").set_input_files(PENGUINS)
    dataset = execute(upload, 201)
    assert (dataset["name"], dataset["n_rows"]) == ("penguins", 344)

    fit = try_out(page, "fit_model")
    fit.locator(".examples-select select").select_option("knn")
    model = execute(fit, 201)
    assert (model["fitted"]["kind"], model["n_rows"]) == ("knn", 342)

    prediction = execute(try_out(page, "predict"), 200)
    assert prediction["model"] == model["id"]
    assert 4400 < prediction["predictions"][0] < 5400

    page.goto(page.get_by_role("link", name="the model's report").get_attribute("href"))
    expect(page.get_by_role("heading", name=f"penguins@{model['version']}")).to_be_visible()
