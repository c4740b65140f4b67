"""Request ids, the log and the metrics."""

import logging
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from service.harness import LINE, refusal, until
from voisin_service.logs import JsonFormatter


def sample(api, name, **labels):
    families = text_string_to_metric_families(api.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(s.value for s in samples if (s.name, s.labels) == (name, labels))


def test_metrics_count_requests_by_operation_and_jobs_by_status(api):
    def counts():
        requests = "voisin_http_request_duration_seconds_count"
        return [
            sample(api, requests, operation="predict", status="200"),
            sample(api, requests, operation="predict", status="404"),
            sample(api, "voisin_jobs", status="ready"),
        ]

    before = counts()
    model = api.fit(LINE)
    for ref in (model, model, "unheard-of"):
        api.ask(ref, "predict", LINE)
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [2, 1, 1]
    assert "unheard-of" not in api.get("/metrics").text


def test_a_refusal_is_logged_under_its_id_with_none_of_its_rows(server, api):
    model = api.fit(LINE)
    response = api.ask(model, "predict", {"x": ["Hortense"]}, missing="Hortense2")
    assert "Hortense" in refusal(response, 422, "invalid_table")
    request_id = response.headers["x-request-id"]
    [entry] = until(lambda: [e for e in server.entries() if e.get("request_id") == request_id])
    assert (entry["status"], entry["path"]) == (422, f"/v1/models/{model['id']}/predict")
    assert "Hortense" not in server.log.read_text()


def test_a_path_cannot_forge_a_line_of_the_log(server, api):
    api.get('/v1/models/a%0A{"message":"forged"}%0A')
    until(lambda: "forged" in server.log.read_text())
    assert "forged" not in [entry["message"] for entry in server.entries()]


@pytest.mark.parametrize(
    ("sent", "kept"), [("trace-7.a", True), ('a"b', False), ("a" * 129, False)]
)
def test_a_plain_request_id_is_kept_and_any_other_replaced(api, sent, kept):
    answers = [api.get("/health/live", headers={"x-request-id": sent}) for _ in range(2)]
    ids = {response.headers["x-request-id"] for response in answers}
    assert (sent in ids, len(ids)) == (kept, 1 if kept else 2)


def test_an_exception_is_logged_without_the_value_that_it_quotes():
    cell = "Hortense"
    with pytest.raises(ValueError, match=cell) as raised:
        float(cell)
    record = logging.makeLogRecord({"exc_info": (raised.type, raised.value, raised.tb)})
    line = JsonFormatter().format(record)
    assert "ValueError" in line
    assert cell not in line


def test_one_machine_imports_nothing_of_the_cluster():
    check = "import sys, voisin_service.app; print(*{'distributed', 'psycopg'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "\n"
