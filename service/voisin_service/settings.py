"""What an operator can set, as `VOISIN_*` environment variables, or files of those names."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from platformdirs import user_data_path
from pydantic import (
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from voisin_service.machine import memory_limit

Size = Annotated[ByteSize, Field(gt=0)]

# What an API process takes before any work.
_LIBRARY_BYTES = 400 * 2**20
_LEAST_SPARE_BYTES = 2**27
_SOURCES = SettingsConfigDict(
    env_ignore_empty=True, frozen=True, secrets_dir=os.environ.get("VOISIN_SECRETS_DIR")
)


class _Aws(BaseSettings):
    """The few of Amazon's variables that stand in for settings that are not given."""

    model_config = _SOURCES | SettingsConfigDict(env_prefix="AWS_")

    endpoint_url_s3: str | None = None
    endpoint_url: str | None = None
    region: str | None = None
    access_key_id: str | None = None
    secret_access_key: str | None = None
    session_token: str | None = None


class ServiceSettings(BaseSettings):
    """The service's settings. Sizes take units, as in `VOISIN_MAX_BODY_SIZE=200MB`."""

    model_config = _SOURCES | SettingsConfigDict(env_prefix="VOISIN_")

    data_dir: Path = Field(default_factory=lambda: user_data_path("voisin", appauthor=False))
    root_path: str = ""
    allowed_origins: Annotated[tuple[str, ...], NoDecode] = ()
    access_log: bool = False
    workers: PositiveInt = 1
    # Two, so that a small fit does not wait behind a large one.
    fit_slots: PositiveInt = 2
    max_tries: PositiveInt = 3
    lease_seconds: float = Field(default=30, ge=5)

    max_body_size: Size = ByteSize(2**30)
    max_queue_length: PositiveInt = 1000
    max_fit_seconds: PositiveFloat = 6 * 3600
    max_answer_size: Size = ByteSize(2**29)
    stall_seconds: PositiveFloat = 30
    # None follows the memory of whichever machine does the work; see the properties below.
    model_cache_size: Size | None = None
    max_request_memory: Size | None = None
    max_fit_memory: Size | None = None

    database_url: SecretStr | None = None
    database_schema: str | None = None
    storage_endpoint: str = "http://127.0.0.1:8333"
    storage_region: str = "us-east-1"
    storage_access_key: str | None = None
    storage_secret_key: SecretStr | None = None
    storage_session_token: SecretStr | None = None
    storage_url: str | None = None
    dask_address: str | None = None

    @property
    def is_one_machine(self) -> bool:
        """Whether every process that works on the records holds the data folder's lock."""
        return self.database_url is None and self.dask_address is None

    @property
    def fit_bytes(self) -> int:
        return self.max_fit_memory or memory_limit() // 2

    @property
    def cache_bytes(self) -> int:
        return self.model_cache_size or min(self._spare_bytes // 4, 2**31)

    @property
    def request_bytes(self) -> int:
        spare = self._spare_bytes
        return self.max_request_memory or max(spare - self.cache_bytes, spare // 4)

    @property
    def _spare_bytes(self) -> int:
        """One API process's part of the half that is not for fits."""
        return max(memory_limit() // 2 // self.workers - _LIBRARY_BYTES, _LEAST_SPARE_BYTES)

    @model_validator(mode="before")
    @classmethod
    def _fall_back_on_aws(cls, given: dict[str, Any]) -> dict[str, Any]:
        aws = _Aws()
        fallbacks = {
            "storage_endpoint": aws.endpoint_url_s3 or aws.endpoint_url,
            "storage_region": aws.region,
            "storage_access_key": aws.access_key_id,
            "storage_secret_key": aws.secret_access_key,
            # A token belongs to the access key that it was issued with.
            "storage_session_token": None if "storage_access_key" in given else aws.session_token,
        }
        return {name: value for name, value in fallbacks.items() if value} | given

    @field_validator("root_path")
    @classmethod
    def _check_root_path(cls, given: str) -> str:
        path = f"/{given.strip('/')}".rstrip("/")
        if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", path, re.ASCII):
            raise ValueError("use a plain path, such as /voisin")
        if re.fullmatch(r"/(docs|health|metrics|v[12](/(models|datasets|batches|streams))?)", path):
            raise ValueError(f"the service's own paths start with {path}; choose another prefix")
        return path

    @field_validator("allowed_origins", mode="before")
    @classmethod
    def _as_browsers_write_them(cls, given: str | tuple[str, ...]) -> list[str]:
        words = given.replace(",", " ").split() if isinstance(given, str) else given
        origins = [word.lower().rstrip("/") for word in words]
        if not all(re.fullmatch(r"\*|[a-z-]+://[\w.:\[\]-]+", origin) for origin in origins):
            raise ValueError("list origins such as https://app.example.com, with commas between")
        return [re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", one) for one in origins]

    @field_validator("database_schema")
    @classmethod
    def _check_schema(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name and not re.fullmatch(r"[a-z_][a-z0-9_]{0,62}", name):
            raise ValueError("use lower-case letters, digits and underscores")
        if name and not info.data.get("database_url"):
            raise ValueError("only PostgreSQL has schemas; set VOISIN_DATABASE_URL too")
        return name

    @field_validator("database_url")
    @classmethod
    def _check_database(cls, url: SecretStr | None) -> SecretStr | None:
        schemes = ("postgresql://", "postgres://", "postgresql+psycopg://")
        if url and not url.get_secret_value().startswith(schemes):
            raise ValueError("use postgresql://USER:PASSWORD@HOST/NAME, or unset it for SQLite")
        return url

    @field_validator("storage_url")
    @classmethod
    def _check_storage(cls, url: str | None, info: ValidationInfo) -> str | None:
        if url and not url.startswith("s3://"):
            raise ValueError("use s3://BUCKET or s3://BUCKET/PREFIX, or unset it for a folder")
        # With no keys, the S3 client would ask a cloud's metadata address for some.
        if url and not (info.data["storage_access_key"] and info.data["storage_secret_key"]):
            raise ValueError("set VOISIN_STORAGE_ACCESS_KEY and VOISIN_STORAGE_SECRET_KEY too")
        return url
