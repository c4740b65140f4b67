"""The Python client, against a real service."""

from typing import is_typeddict

import pandas as pd
import polars as pl
import pytest

from service.harness import LINE, NEAREST, PENGUINS, SLOW, answer, random_table
from voisin_service.client import Client, FitFailed, Refused, answers


@pytest.fixture
def client(server):
    with Client(f"http://{server.address}") as connected:
        yield connected


def test_every_form_of_a_table_gets_the_same_answer(client, mass_model, penguins):
    frame = pl.read_csv(PENGUINS)
    expected = client.predict(mass_model["id"], PENGUINS)
    assert len(expected["predictions"]) == 344
    forms = [str(PENGUINS), PENGUINS.read_bytes(), penguins, frame, pd.read_csv(PENGUINS)]
    for table in (*forms, frame.to_dicts(), frame.to_dict(as_series=False)):
        assert client.predict(mass_model["id"], table) == expected


def test_a_data_frame_is_fitted_without_its_index(client, name):
    frame, seen = pd.DataFrame(LINE, index=[7, 3, 5, 1]), []
    model = client.fit(frame, "y", name=name, method=NEAREST, on_progress=seen.append)
    assert (model["features"], seen[-1]) == (["x"], model)
    assert client.predict(name, [[19]])["predictions"] == [4.5]
    assert client.risk(name, frame)["squared"] == 0
    assert client.explain(name, [[19]], top=1)[0]["neighbors"][0]["row"] == 2
    assert client.import_model(client.export_model(name), name=name)["version"] == 2


def test_models_are_listed_across_pages(client, name):
    file = client.export_model(client.fit(LINE, "y", method=NEAREST)["id"])
    for _ in range(101):
        client.import_model(file, name=name)
    assert [model["version"] for model in client.models(name)] == list(range(101, 0, -1))


def test_a_refused_fit_leaves_no_dataset(api, client, name):
    with pytest.raises(Refused, match="no column 'z'") as refused:
        client.fit(LINE, "z", read={"name": name})
    assert (refused.value.status, refused.value.code) == (422, "invalid_request")
    assert name not in api.get("/v1/datasets").text


def test_an_interrupt_cancels_the_fit_and_a_cancelled_fit_raises(api, client, name):
    dataset, slow = api.upload(random_table(40_000)), SLOW | {"name": name}

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.fit(dataset, "y", on_progress=interrupt, **slow)
    assert client.model(name)["status"] == "cancelled"

    def cancel(model):
        client.request("POST", f"/v1/models/{model['id']}/cancel")

    with pytest.raises(FitFailed, match="was cancelled"):
        client.fit(dataset, "y", on_progress=cancel, **slow)


@pytest.mark.parametrize(
    "name", [name for name, kind in vars(answers).items() if is_typeddict(kind)]
)
def test_the_clients_types_have_the_fields_of_the_openapi_document(api, name):
    schema = answer(api.get("/openapi.json"))["components"]["schemas"][name]
    assert getattr(answers, name).__annotations__.keys() == schema["properties"].keys()


def test_a_datasets_name_works_wherever_its_id_does(client, name):
    older = client.upload({"x": [1], "y": [0.5]}, name=name)
    line = client.upload(LINE, name=name)
    assert client.dataset(name) == line
    assert client.download(name) == pl.DataFrame(LINE).write_csv().encode()
    assert list(client.rows(name)) == pl.DataFrame(LINE).to_dicts()
    assert client.concat([name, older["id"]], name=f"{name} joined.csv")["n_rows"] == 5
    validation = {"kind": "dataset", "dataset": f"{name} joined.csv"}
    model = client.fit(name, "y", method=NEAREST, validation=validation)
    assert (model["request"]["dataset"], model["risk"]["held_out"]["n"]) == (line["id"], 5)
    assert client.predict(model["id"], name)["predictions"] == LINE["y"]
    assert client.risk(model["id"], {"dataset": f"{name} joined.csv"})["n"] == 5
    assert len(client.explain(model["id"], name)) == client.run_batch(model["id"], name)["n_rows"]
    with pytest.raises(Refused, match="Several datasets are named"):
        client.delete_dataset(name)
    client.delete_model(model["id"])
    client.delete_dataset(f"{name} joined.csv")
    with pytest.raises(Refused, match="no dataset"):
        client.dataset(f"{name} joined.csv")


def test_an_absent_file_is_not_taken_for_an_upload_of_its_name(client, mass_model, name):
    client.upload(PENGUINS, name=f"{name}.csv")
    with pytest.raises(FileNotFoundError):
        client.predict(mass_model["id"], f"{name}.csv")


def test_options_are_given_as_to_read_table(client):
    dataset = client.upload(b"zip,c\n1,NA\n", types={"zip": "category"}, missing=[])
    assert (dataset["columns"][0]["type"], dataset["read_as"]["missing"]) == ("category", [])
    with pytest.raises(Refused, match="read already"):
        client.fit(dataset["id"], "c", read={"decimal": ","})


def test_a_step_up_the_path_deletes_nothing(client, name):
    client.fit(LINE, "y", name=name, method=NEAREST)
    with pytest.raises(Refused):
        client.remove_alias(f"{name}@1", "..")
    assert client.model(name)["status"] == "ready"
