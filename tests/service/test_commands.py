"""The commands that call a service, as real processes."""

import csv
import json
import os
import pty
import re
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from service.harness import PENGUINS, VOISIN, answer

FIT = ("fit", PENGUINS, "--target", "body_mass_g")
QUICK = ("--method", "knn", "--scaling", "standard")


@pytest.fixture
def environment(server):
    return server.environment | {"VOISIN_URL": f"http://{server.address}", "TERM": "xterm"}


@pytest.fixture
def voisin(environment):
    def run(*arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.run([VOISIN, *arguments], env=environment, text=True, **options)

    return run


def output(result):
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def error(result):
    assert result.returncode != 0
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line


def test_fit_prints_a_summary_and_models_lists_it(api, voisin, name):
    summary = output(voisin(*FIT, *QUICK, "--name", name))
    model = api.model(name)
    assert f"{name}@1 ({model['id']})" in summary
    risk = model["risk"]["held_out"]
    assert f"RMSE {risk['rmse']:.4g} ± {risk['squared_se'] / (2 * risk['rmse']):.0f}\n" in summary
    page = api.get(re.search(r"Report +(\S+)", summary)[1]).text
    assert output(voisin("report", name)) == page
    heading, row = output(voisin("models", "--name", name)).splitlines()
    assert heading.startswith("MODEL")
    assert row.split()[:4] == [f"{name}@1", model["id"], "ready", "knn"]
    assert json.loads(output(voisin("models", "--name", name, "--json"))) == [model]


@pytest.mark.parametrize(
    ("options", "fitted"),
    [
        ("--method knn --n-neighbors 3 --scaling none", {"n_neighbors": 3, "scaling": "none"}),
        (
            "--method kernel --kernel tricube --bandwidth 2.5 --degree 1 --ridge 1e-3",
            {"kernel": "tricube", "bandwidth": 2.5, "degree": 1, "ridge": 0.001},
        ),
        (
            '--method partition --edges {"year":[2008]} --on-empty zero',
            {"edges": {"year": [2008]}, "on_empty": "zero"},
        ),
        ('--method {"kind":"partition"} --cells grid --cell-width 4', {"cell_width": 4}),
        (
            '--dictionary [{"kind":"linear"}] --solver greedy --n-draws 2',
            {"solver": "greedy", "n_draws": 2},
        ),
    ],
)
def test_options_reach_every_method(voisin, options, fitted):
    common = ("--features", "year,sex", "--validation", "none", "--random-state", "5", "--json")
    model = json.loads(output(voisin(*FIT, *common, *options.split())))
    assert fitted.items() <= model["fitted"].items()
    assert (model["features"], model["risk"]["held_out"]) == (["year", "sex"], None)
    assert model["request"]["random_state"] == 5


def test_a_terminal_gets_a_progress_bar(environment):
    (ours, theirs), drawn = pty.openpty(), b""
    command = [VOISIN, *FIT, *QUICK]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=theirs) as fit:
        os.close(theirs)
        # Linux ends a terminal's output with an error.
        with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while chunk := terminal.read(4096):
                drawn += chunk
        assert fit.stdout.read().startswith(b"Model")
    assert re.search(rb"Uploading.*Fitting.*100%", drawn, re.DOTALL)


def test_predict_reads_a_pipe_and_writes_csv_or_json(api, voisin, mass_model):
    path = f"/v1/models/{mass_model['id']}/predict?coverage=0.8&keep=island"
    expected = answer(api.post(path, content=PENGUINS.read_bytes()))
    command = ("predict", mass_model["id"], "--coverage", "0.8", "--keep", "island")
    text = output(voisin(*command, "-", input=PENGUINS.read_text()))
    rows = list(csv.DictReader(text.splitlines()))
    assert [float(row["upper"]) for row in rows] == expected["upper"]
    assert [row["island"] for row in rows] == expected["kept"]["island"]
    assert json.loads(output(voisin(*command, PENGUINS, "--json"))) == expected


def test_a_reader_that_left_is_no_error_to_report(voisin, mass_model):
    reader, writer = os.pipe()
    os.close(reader)
    result = voisin("predict", mass_model["id"], PENGUINS, stdout=writer)
    os.close(writer)
    assert result.stderr == ""


def test_read_settles_a_file_and_no_name_drives_the_terminal(voisin):
    table = json.dumps([{"x\x1b[2J": 1, "y": "1,500"}, {"x\x1b[2J": 2, "y": "2,500"}])
    command = ("fit", "-", "--target", "y", *QUICK, "--read", "decimal=,")
    summary = output(voisin(*command, input=table))
    assert "regression" in summary
    assert "x [2J" in summary


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("fit", PENGUINS), "--target"),
        (("fit", PENGUINS, "--target", "mass"), "no column 'mass'"),
        (("fit", "absent.csv", "--target", "y"), "absent.csv"),
        ((*FIT, "--n-neighbors", "3"), "n_neighbors is not a known field"),
        ((*FIT, "--method", "kernel", "--bandwidth", "NaN"), "bandwidth"),
        ((*FIT, "--dictionary", "[{"), "is not JSON"),
        ((*FIT, "--read", "decimal"), "NAME=VALUE"),
        ((*FIT, "--read", "table=1"), "table is not a known field"),
        (("predict", "nobody", PENGUINS), "no model 'nobody'"),
        (("models", "--url", "http://127.0.0.1:port"), "is not a URL"),
    ],
)
def test_an_error_is_one_line(voisin, arguments, reason):
    assert reason in error(voisin(*arguments))


def test_no_service_is_one_line_too(voisin):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}"
        assert error(voisin("models", "--url", url)).startswith(f"No service answered at {url}")


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"], ["models", "--name", "a"]])
def test_the_commands_import_nothing_heavy(environment, arguments):
    command = [sys.executable, "-X", "importtime", VOISIN, *arguments]
    result = subprocess.run(command, env=environment, text=True, capture_output=True, check=True)
    imported = set(re.findall(r"\| +(\w+)$", result.stderr, re.MULTILINE))
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "fastapi", "sklearn", "sqlalchemy", "matplotlib"}
