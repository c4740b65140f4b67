"""Run the main job on an installed `voisin`, through the client generated from the OpenAPI file.

.ci/installs runs this outside the checkout, in an environment that does not hold Voisin.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from generated import Client
from generated.api.datasets import upload_dataset
from generated.api.models import fit_model
from generated.api.predictions import get_report, predict
from generated.models import KNN, FitRequest, Problem, TableOfRows
from generated.types import File

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
GENTOO = ["Gentoo", "Biscoe", 47.5, 15.0, 217, "female", 2008]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("VOISIN_")}


@contextmanager
def serving(voisin, folder):
    log = folder / "service.log"
    command = [voisin, "serve", "--port", "0", "--data-dir", folder / "data"]
    with log.open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, env=ENVIRONMENT)
    try:
        deadline = time.monotonic() + 600
        while not (found := re.search(r"running on (http://[\d.:]+)", log.read_text())):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield found[1]
    finally:
        process.terminate()
        process.wait(60)


def run_main_job(client):
    with PENGUINS.open("rb") as file:
        dataset = upload_dataset.sync(client=client, body=File(file))
    assert dataset.n_rows == 344
    for name, method in (("default", {}), ("knn", {"method": KNN(n_neighbors=10)})):
        request = FitRequest(dataset=dataset.id, target="body_mass_g", name=name, **method)
        model = fit_model.sync(client=client, body=request, wait=300)
        assert model.risk.held_out.squared < model.risk.baseline.squared / 4
        answer = predict.sync(name, client=client, body=TableOfRows([GENTOO]), coverage=0.9)
        assert 4000 < answer.lower[0] < answer.predictions[0] < answer.upper[0] < 6000
        assert "<svg" in get_report.sync(name, client=client)
    refusal = predict.sync("nobody", client=client, body=TableOfRows([GENTOO]))
    assert isinstance(refusal, Problem)
    assert refusal.code == "not_found"


def check_docs_page(http):
    assets = re.findall(r'(?:src|href)="(?!data:)([^"]+)"', http.get("/docs").text)
    assert {http.get(asset).status_code for asset in assets} == {200}


def main(voisin, kserve_python):
    with tempfile.TemporaryDirectory() as folder, serving(voisin, Path(folder)) as url:
        with Client(
            url, raise_on_unexpected_status=True, httpx_args={"trust_env": False}
        ) as client:
            run_main_job(client)
            check_docs_page(client.get_httpx_client())
        command = [voisin, "predict", "knn", PENGUINS, "--url", url]
        assert len(subprocess.check_output(command, env=ENVIRONMENT).splitlines()) == 1 + 344
        script = Path(__file__).with_name("kserve_client.py")
        subprocess.run([kserve_python, script, url, "knn"], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
