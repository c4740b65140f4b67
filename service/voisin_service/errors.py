"""Why a request is refused. Each error has a stable code, and a message written for the client."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum, auto
from typing import ClassVar


class Code(StrEnum):
    """The kind of a problem. Programs may rely on these values."""

    INVALID_REQUEST = auto()
    INVALID_TABLE = auto()
    FIT_FAILED = auto()
    IDEMPOTENCY_KEY_REUSED = auto()
    UNAUTHORIZED = auto()
    FORBIDDEN = auto()
    NOT_FOUND = auto()
    METHOD_NOT_ALLOWED = auto()
    NOT_ACCEPTABLE = auto()
    STALLED = auto()
    IN_USE = auto()
    NOT_READY = auto()
    ALREADY_FINISHED = auto()
    TOO_LARGE = auto()
    QUEUE_FULL = auto()
    DAMAGED_FILE = auto()
    STORAGE_UNAVAILABLE = auto()
    BUSY = auto()
    INTERNAL_ERROR = auto()


class ServiceError(Exception):
    """The root of the errors that are shown to the client."""

    code: ClassVar[Code]


class InvalidRequest(ServiceError):
    code = Code.INVALID_REQUEST


class FitFailed(ServiceError):
    code = Code.FIT_FAILED

    def __init__(self, reason: str, model_id: str) -> None:
        super().__init__(reason)
        self.model_id = model_id


class JobDefect(ServiceError):
    """A job failed through a defect in Voisin, which its worker has logged."""

    code = Code.INTERNAL_ERROR
    _WORDS = "The job met an internal error"

    def __init__(self, reason: str, model_id: str | None) -> None:
        super().__init__(reason)
        self.model_id = model_id

    @classmethod
    def reason_for(cls, error: Exception) -> str:
        """What the job's record says. The error's own message could quote rows."""
        return f"{cls._WORDS} ({type(error).__name__}); see the log."

    @classmethod
    def check(cls, reason: str | None, model_id: str | None = None) -> None:
        if reason and reason.startswith(cls._WORDS):
            raise cls(reason, model_id)


class IdempotencyKeyReused(ServiceError):
    code = Code.IDEMPOTENCY_KEY_REUSED


class Unauthorized(ServiceError):
    code = Code.UNAUTHORIZED


class Forbidden(ServiceError):
    code = Code.FORBIDDEN


class NotFound(ServiceError):
    code = Code.NOT_FOUND


class NotAcceptable(ServiceError):
    code = Code.NOT_ACCEPTABLE


class Stalled(ServiceError):
    code = Code.STALLED


class InUse(ServiceError):
    code = Code.IN_USE


class NotReady(ServiceError):
    code = Code.NOT_READY


class AlreadyFinished(ServiceError):
    code = Code.ALREADY_FINISHED


class TooLarge(ServiceError):
    code = Code.TOO_LARGE


class QueueFull(ServiceError):
    code = Code.QUEUE_FULL


class DamagedFile(ServiceError):
    code = Code.DAMAGED_FILE


class StorageUnavailable(ServiceError):
    code = Code.STORAGE_UNAVAILABLE


class Busy(ServiceError):
    code = Code.BUSY


@contextmanager
def named_in_body() -> Iterator[None]:
    """Refuse a body that names something absent as invalid, since a 404 would speak of the path."""
    try:
        yield
    except NotFound as error:
        raise InvalidRequest(str(error)) from error
