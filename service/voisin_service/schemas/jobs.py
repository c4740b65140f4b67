"""The states of background work."""

from enum import StrEnum, auto


class Status(StrEnum):
    """Work is `queued`, then `running`, and ends `ready`, `failed` or `cancelled`."""

    QUEUED = auto()
    RUNNING = auto()
    READY = auto()
    FAILED = auto()
    CANCELLED = auto()


UNFINISHED = (Status.QUEUED, Status.RUNNING)
