"""Where the compiled loops are kept between runs.

numba's own cache notices a change only in a loop's own file, although the code of every step that
it calls is compiled into it. Here the folder is named after all their sources.
"""

import hashlib
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

from numba.core import caching, config

from voisin.support import arrays

# A test keeps the loops from importing any other module of ours.
SOURCES = (*sorted(Path(__file__).parent.glob("*.py")), Path(arrays.__file__))
_PREFIX = "loops-"


@cache
def _digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in SOURCES)).hexdigest()[:16]


@cache
def _folder() -> Path:
    """In the first of numba's usual places that can be written, or else that is filled already."""
    kinds = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
    if config.CACHE_DIR:
        kinds.insert(0, caching.UserProvidedCacheLocator)
    places = [kind(_folder.__wrapped__, __file__) for kind in kinds]
    folders = [Path(place.get_cache_path(), _PREFIX + _digest()) for place in places]
    for place, folder in zip(places, folders, strict=True):
        with suppress(OSError):
            place.ensure_cache_path()
            for stale in set(folder.parent.glob(f"{_PREFIX}*")) - {folder}:
                shutil.rmtree(stale, ignore_errors=True)
            return folder
    for folder in folders:
        with suppress(OSError):
            folder.stat()
            return folder
    return folders[0]


class _Locator(caching.InTreeCacheLocator):
    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self:
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(_folder())

    def get_source_stamp(self) -> str:
        return _digest()


class _Entries(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class LoopCache(caching.FunctionCache):
    """One loop's cache. Where the disk is read-only or full, each process compiles for itself."""

    _impl_class = _Entries

    def _guard_against_spurious_io_errors(self) -> AbstractContextManager[None]:
        return suppress(OSError)
