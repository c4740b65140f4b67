"""The service's paths as clients must write them, which a proxy may have put under a prefix."""

from contextvars import ContextVar

root_path: ContextVar[str] = ContextVar("root_path", default="")


def address(path: str) -> str:
    return root_path.get() + path
