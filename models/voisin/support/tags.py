"""The tags under which types are written in a model file."""

from collections.abc import Callable
from typing import TypeVar

Kind = TypeVar("Kind", bound=type)

TYPES: dict[str, type] = {}
TAGS: dict[type, str] = {}
NOT_STORED = {"stored": False}  # the metadata of a dataclass's field that a file leaves out


def stored(tag: str) -> Callable[[Kind], Kind]:
    """Let a dataclass or a pydantic model into files. The class may be renamed; its tag may not."""

    def register(kind: Kind) -> Kind:
        assert tag not in TYPES, f"two types have the tag {tag}"
        TYPES[tag], TAGS[kind] = kind, tag
        return kind

    return register
