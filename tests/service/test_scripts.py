"""What a script does with the commands, which run in this process."""

import json
import re

import numpy as np
import polars as pl
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

from service.harness import PENGUINS, SLOW, answer, random_table
from voisin_service.cli import app
from voisin_service.client import Client

KNN = ("--method", "knn", "--n-neighbors", "5", "--scaling", "standard")


@pytest.fixture
def voisin(server):
    environment = {"VOISIN_URL": f"http://{server.address}", "VOISIN_API_KEY": None}

    def run(*arguments, status=0, input=None):
        words = list(map(str, arguments))
        result = CliRunner().invoke(app, words, input, environment, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in words else result.output

    return run


def lines(summary):
    return dict(re.split(r"  +", line.strip(), maxsplit=1) for line in summary.splitlines())


def test_the_commands_reach_every_route(api, voisin, penguins, name, tmp_path, monkeypatch):
    called, request = set(), Client.request

    def record(self, method, path, **arguments):
        called.add(f"{method.lower()} {path}")
        return request(self, method, path, **arguments)

    monkeypatch.setattr(Client, "request", record)
    data, twice, file = f"{name}-rows", f"{name}-twice", tmp_path / "model"
    assert lines(voisin("upload", PENGUINS, "--name", data))["sex"] == "category, 11 missing"
    assert voisin("concat", data, data, "--name", twice, "--json")["n_rows"] == 688
    assert twice in voisin("datasets")
    assert lines(voisin("datasets", twice))["Rows"] == "688"
    summary = voisin("fit", data, "--target", "body_mass_g", "--name", name, *KNN)
    assert voisin("models", name) == summary
    assert lines(voisin("risk", name))["Held out"] == lines(summary)["Held out"]
    assert lines(voisin("risk", name, twice))["In training"].startswith("684 of them")
    assert len(voisin("explain", name, data, "--top", "5").splitlines()) > 5 * 344
    assert "flipper_length_mm" in voisin("diagnostics", name)
    assert voisin("effects", name, "--column", "island").count("\n") == 1 + 3
    assert voisin("drift", name, twice).count("  no\n") == 7
    cells = ("--method", "partition", "--n-cells", "2", "--features", "bill_length_mm")
    split = voisin("fit", penguins, "--target", "body_mass_g", *cells, "--json")["id"]
    assert (
        len(voisin("cells", split).splitlines()) == 1 + len(voisin("cells", split, "--json")) == 3
    )
    assert voisin("refit", split, data, "--no-retune", "--json")["n_rows"] == 2 * 342
    assert "<html" in voisin("report", name)

    assert "live" in voisin("alias", f"{name}@1", "live")
    batch = lines(voisin("batch", f"{name}@live", twice, "--keep", "island"))
    assert voisin("rows", batch["Result"]) == voisin("predict", name, twice, "--keep", "island")
    assert lines(voisin("batches", batch["Batch"])) == batch
    assert batch["Result"] in voisin("batches")
    assert "ready" in voisin("cancel", batch["Batch"], status=1)
    voisin("alias", name, "live", "--remove")

    voisin("export", name, "-o", file)
    assert lines(voisin("import", file, "--name", name))["Model"].startswith(f"{name}@2")
    slow = answer(api.request_fit(random_table(40_000), wait=0, name=name, **SLOW), 202)
    voisin("cancel", slow["id"])
    assert lines(voisin("models", f"{name}@3"))["Status"] == "cancelled"
    assert "can move" in voisin("delete", name, status=1)
    for each in (batch["Batch"], f"{name}@1", f"{name}@2", slow["id"], data, twice):
        voisin("delete", each)
    assert name not in voisin("models") + voisin("datasets")
    assert voisin("health") == "ok\n"
    assert "# TYPE" in voisin("health", "--metrics")

    paths = answer(api.get("/openapi.json"))["paths"]
    ours = [path for path in paths if re.match("/v1/(models|datasets|batches)", path)]
    for route in (f"{method} {path}" for path in ours for method in paths[path]):
        pattern = re.sub(r"{\w+}", "[^/]+", route)
        assert any(re.fullmatch(pattern, call) for call in called), route


def test_a_rare_class_leads_with_ranking(voisin, name):
    x = np.random.default_rng(0).normal(size=(2, 400))
    table = pl.DataFrame({"x": x[0], "y": np.where(x[0] + x[1] > 2, "bad", "good")}).write_csv()
    summary = lines(voisin("fit", "-", "--target", "y", "--name", name, *KNN, input=table))
    assert summary["Positive"] == "bad"
    assert re.fullmatch(r"AUC .* ± .*, average precision .* ± .*errors", summary["Held out"])
    assert summary["Held out"].split(",")[0] in voisin("models", "--name", name)
    assert "errors, AUC" in lines(voisin("risk", name, "--positive-class", "good"))["Held out"]
    asked = ("--threshold", "0", "--positive-class", "bad", "--json")
    assert voisin("predict", name, "-", *asked, input="x\n3\n")["predictions"] == ["bad"]
    other = voisin("fit", "-", "--target", "y", *KNN, *asked[2:3], "good", "--json", input=table)
    assert other["positive_class"] == "good"


def test_the_risk_on_new_identifiers_is_shown(voisin):
    products = np.arange(200) % 20
    table = pl.DataFrame({"product_id": products, "x": np.arange(200) % 7, "y": products**2 / 3})
    command = ("fit", "-", "--target", "y", "--method", "knn", "--no-non-negative")
    summary = lines(voisin(*command, input=table.write_csv()))
    assert summary["New product_id"].startswith("RMSE")
    model = voisin("models", summary["Model"], "--json")
    assert model["request"]["non_negative"] is False


def test_the_options_of_an_answer_reach_the_service(voisin):
    x = np.random.default_rng(0).random((2, 200))
    table = pl.DataFrame({"x": x[0], "y": 5 * x[0] + x[1] / 10}).write_csv()
    fit = ("fit", "-", "--target", "y", "--method", "kernel", "--degree", "1", "--json")
    model, row = voisin(*fit, input=table)["id"], "x\n0.5\n"
    asked = ("--quantiles", "0.1,0.9", "--confidence", "0.9", "--slopes", "--json")
    given = voisin("predict", model, "-", *asked, input=row)
    [[low, high]] = given["quantiles"]
    assert low < given["mean_lower"][0] < given["mean_upper"][0] < high
    assert given["slopes"]["x"] == pytest.approx([5], abs=0.3)
    assert "column x" in voisin("explain", model, "-", "--contributions", input=row)


def test_an_onnx_model_is_imported_and_scored(voisin, name):
    X = np.array([[0], [1], [5], [6]], np.float32)
    file = to_onnx(LogisticRegression().fit(X, [0, 0, 1, 1]), X).SerializeToString()
    options = ("--name", name, "--target", "y", "--features", "x", "--classes", "no,yes")
    summary = lines(voisin("import", "-", *options, input=file))
    assert (summary["Positive"], summary["Held out"]) == ("yes", "not measured")
    scored = lines(voisin("risk", name, "-", input="x,y\n0,no\n6,yes\n6,no\n"))
    assert scored["3 rows"].startswith("33.3% ± ")


def test_the_risk_on_later_rows_is_shown(voisin):
    table = pl.DataFrame({"day": pl.Series(np.arange(100)).cast(pl.Date), "y": np.arange(100) / 3})
    summary = lines(voisin("fit", "-", "--target", "y", "--method", "knn", input=table.write_csv()))
    later = voisin("risk", summary["Model"], "--json")["later"]
    assert summary["Later day"].startswith(f"RMSE {later['rmse']:.4g} ± ")


@pytest.mark.parametrize(
    "method",
    [
        "knn",
        "kernel",
        "kernel --degree 1",
        "partition",
        "partition --cells grid",
        "partition --cells quantile",
    ],
)
@pytest.mark.parametrize("features", ["bill_length_mm", "bill_length_mm,bill_depth_mm,sex"])
def test_printed_settings_repeat_the_fit(voisin, penguins, method, features):
    fit = ("fit", penguins, "--target", "body_mass_g", "--features", features)
    fit += ("--validation", "none", "--method")
    first = lines(voisin(*fit, *method.split()))
    kind, *settings = re.split(r", (?=\w+=)", first["Method"])
    options = [re.sub(r"^\w+", lambda name: f"--{name[0].replace('_', '-')}", s) for s in settings]
    again = lines(voisin(*fit, kind, *options))
    predictions = [voisin("predict", m["Model"], penguins, "--json") for m in (first, again)]
    assert predictions[1]["predictions"] == pytest.approx(predictions[0]["predictions"], rel=1e-9)
