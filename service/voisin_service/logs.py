"""The log: one JSON object a line, on standard error, with none of the clients' rows."""

import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from logging.config import dictConfig
from typing import Any

import orjson

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

# On an error that comes from another process: its traceback there.
FRAMES_ELSEWHERE = "frames_elsewhere"
FIELDS = ("method", "path", "status", "ms", "job", "try")
CONFIG: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": f"{__name__}.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"uvicorn": {"level": "INFO"}, "voisin_service": {"level": "INFO"}},
}


def configure() -> None:
    dictConfig(CONFIG)
    logging.captureWarnings(True)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info and record.exc_info[1]
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage().encode(errors="replace").decode(),
            "request_id": request_id.get(),
            **{name: getattr(record, name, None) for name in FIELDS},
            "exception": _without_messages(error) if error else None,
        }
        return orjson.dumps({k: v for k, v in fields.items() if v is not None}).decode()


def _without_messages(error: BaseException) -> str:
    """A traceback with its causes. Libraries quote the values that they choke on, so no message."""
    cause = error.__cause__ or error.__context__
    frames = "".join(
        traceback.format_tb(error.__traceback__) + getattr(error, FRAMES_ELSEWHERE, [])
    )
    own = f"Traceback (most recent call last):\n{frames}{type(error).__qualname__}"
    return f"{_without_messages(cause)}\n{own}" if cause else own
