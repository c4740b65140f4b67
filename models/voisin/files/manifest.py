"""A file's list of objects, as an upgrade rewrites it."""

from collections.abc import Iterator
from typing import Any

Fields = dict[str, Any]
Reference = dict[str, int]
Objects = list[dict[str, Any]]


class Rewriting:
    """Copies the objects in order, while new ones are put in between."""

    def __init__(self, old: Objects) -> None:
        self._old, self._moved = old, list[Reference]()
        self.objects: Objects = []

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Each old object, to be changed in place. It is added after any that it now refers to."""
        for entry in self._old:
            fields = {name: self._renumbered(value) for name, value in entry["fields"].items()}
            entry = {"type": entry["type"], "fields": fields}
            yield entry
            self._moved.append(self.add(entry["type"], entry["fields"]))

    def add(self, tag: str, fields: Fields) -> Reference:
        self.objects.append({"type": tag, "fields": fields})
        return {"object": len(self.objects) - 1}

    def fields(self, reference: Reference, *path: str) -> Fields:
        """Those of an object, or of the one that it reaches through these fields."""
        fields: Fields = self.objects[reference["object"]]["fields"]
        return self.fields(fields[path[0]], *path[1:]) if path else fields

    def _renumbered(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._renumbered, value))
        if isinstance(value, dict) and "map" in value:
            return {"map": {key: self._renumbered(item) for key, item in value["map"].items()}}
        is_reference = isinstance(value, dict) and "object" in value
        return self._moved[value["object"]] if is_reference else value
