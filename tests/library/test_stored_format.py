"""What a file and a stored request hold cannot change by accident.

A released format never changes. To change what is stored, add a step to `voisin.files.upgrades`
or to `stored_requests`, and write the new format's snapshot by running this file.
"""

import importlib
import inspect
import json
import pkgutil
from pathlib import Path

import pytest

import voisin
from voisin.aggregation.members.member import Bank
from voisin.columns.maker import Maker
from voisin.data.predictor import Predictor
from voisin.files import archive, format_1
from voisin.files.upgrades import VERSION
from voisin.support.tags import TAGS, TYPES
from voisin_service.schemas import stored_requests
from voisin_service.schemas.models import FitRequest

STORED = Path(__file__).parents[1] / "stored"

for module in pkgutil.walk_packages(voisin.__path__, "voisin."):
    importlib.import_module(module.name)


def snapshots():
    schema = FitRequest.model_json_schema()
    objects = {"request": schema, **schema["$defs"]}
    return {
        STORED / f"model-format-{VERSION}.json": {
            tag: sorted(archive.field_names(kind)) for tag, kind in TYPES.items()
        },
        STORED / f"request-format-{stored_requests.FORMAT}.json": {
            fields["properties"].get("kind", {}).get("const", name): sorted(fields["properties"])
            for name, fields in objects.items()
            if "properties" in fields
        },
    }


@pytest.mark.parametrize(("file", "fields"), snapshots().items(), ids=["models", "requests"])
def test_the_tags_and_fields_are_those_of_the_snapshot(file, fields):
    assert fields == json.loads(file.read_text())


def subclasses(base):
    return [kind for child in base.__subclasses__() for kind in (child, *subclasses(child))]


def test_whatever_a_fit_can_hold_has_a_tag_but_a_foreign_estimator():
    kinds = [kind for base in (Predictor, Bank, Maker) for kind in subclasses(base)]
    own = [kind for kind in kinds if kind.__module__.startswith("voisin.")]
    untagged = [kind.__name__ for kind in own if kind not in TAGS and not inspect.isabstract(kind)]
    assert untagged == ["ForeignPredictor"]


def test_every_class_of_format_1_has_a_type_today():
    assert set(format_1._TAGS.values()) <= TYPES.keys()


def test_a_request_of_format_1_is_upgraded_and_todays_is_not():
    released = {
        "dataset": "ds_1",
        "target": "y",
        "method": {"kind": "kernel", "kernel": "gaussian"},
    }
    assert FitRequest(**stored_requests.upgraded(released)).non_negative is False
    request = FitRequest(**released)
    assert FitRequest(**stored_requests.upgraded(stored_requests.to_store(request))) == request


if __name__ == "__main__":
    for file, fields in snapshots().items():
        lines = (f" {json.dumps(name)}: {json.dumps(fields[name])}" for name in sorted(fields))
        file.write_text("{\n" + ",\n".join(lines) + "\n}\n")
