"""The chain of upgrades that brings a file of any released format to today's.

A step works on the manifest's plain objects, and imports no stored type, so that it stays right
when those change again.
"""

from collections.abc import Callable

from voisin.files import format_1
from voisin.files.manifest import Objects
from voisin.support.arrays import Array

# The step from format 1 comes first.
_STEPS: list[Callable[[Objects, dict[str, Array]], Objects]] = [format_1.upgrade]
VERSION = len(_STEPS) + 1


def upgraded(objects: Objects, version: int, arrays: dict[str, Array]) -> Objects:
    for step in _STEPS[range(1, VERSION + 1).index(version) :]:
        objects = step(objects, arrays)
    return objects
