"""Streams in the client, on the command line, and in the manual."""

import json
import re
import subprocess

import pytest

from service.harness import ROOT, VOISIN
from service.streaming import sales
from voisin_service.client import Client, Refused


def test_the_forecasts_page_runs_as_written(run_page):
    printed, page = run_page("docs/forecasts.md"), (ROOT / "docs" / "forecasts.md").read_text()
    assert re.findall(r"```text\n(.*?)```", page, re.DOTALL)[0] in printed
    january, february, alone = printed.splitlines()[-3:]
    made, lower, upper = (
        json.loads(january)[name][0] for name in ("predictions", "lower", "upper")
    )
    assert f"It answers {made:.1f}, between {lower:.0f} and {upper:.0f}." in page
    assert 391 < float(february.split()[0]) < 448
    assert f" {float(alone.split()[0]):.4g}\n" in page


def test_the_client_follows_a_stream(server, name):
    with Client(f"http://{server.address}") as client:
        streams, table = client.streams, sales(1200)
        streams.create(name, "y", "t", series="s", rule="mlpol")
        answer = streams.observe(name, table.to_pandas(), keep=["t"])
        assert answer["kept"] == {"t": table["t"].to_list()}
        rows = list(streams.history(name))
        assert [row["prediction"] for row in rows[:400]] == answer["predictions"][::3]
        assert len(rows) == streams.history_csv(name).count(b"\n") - 1 == 1200
        weight = streams.summary(name, series="b")["members"][0]["weight"]
        unit = {"s": ["b"], "a": [1], "b": [0], "c": [0]}
        assert streams.predict(name, unit)["predictions"] == [weight]
        assert name in [stream["name"] for stream in streams]
        streams.delete(name)
        with pytest.raises(Refused, match="no stream"):
            streams.report(name)


def test_the_commands_follow_a_stream(server, name):
    def voisin(*arguments, rows=None):
        command = [VOISIN, "streams", *arguments, "--url", f"http://{server.address}"]
        result = subprocess.run(
            command, input=rows, env=server.environment, capture_output=True, text=True
        )
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    options = ["--columns", "a,b", "--loss", "pinball", "--level", "0.9", "--series", "s"]
    made = json.loads(voisin("create", name, "--target", "y", "--time", "t", *options, "--json"))
    assert ([member["name"] for member in made["members"]], made["level"]) == (["a", "b"], 0.9)
    assert "none scored yet" in voisin("summary", name)
    assert voisin("observe", name, "-", rows=sales(30).write_csv()).count("\n") == 31
    answer = voisin("predict", name, "-", "--keep", "s", rows="s,a,b\nnew,1,3\n")
    assert answer == "s,prediction,lower,upper,warnings\nnew,2.0,,,\n"
    assert voisin("history", name, "--series", "b", "--since", "5").count("\n") == 6
    assert re.search(rf"{name} +y +auto +3 +30", voisin("list"))
    assert "pinball loss" in voisin("report", name)
    assert voisin("delete", name) == ""
