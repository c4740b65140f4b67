"""What an operator can set, as `VOISIN_*` environment variables, or files of those names."""

import os
from pathlib import Path
from typing import Annotated, Any

from platformdirs import user_data_path
from pydantic import (
    AliasChoices,
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

Size = Annotated[ByteSize, Field(gt=0)]


def _or_aws(name: str, aws_name: str, default: str | None = None) -> Any:
    return Field(default, validation_alias=AliasChoices(f"VOISIN_{name}", f"AWS_{aws_name}"))


class ServiceSettings(BaseSettings):
    """The service's settings. Sizes take units, as in `VOISIN_MAX_BODY_SIZE=200MB`."""

    model_config = SettingsConfigDict(
        env_prefix="VOISIN_",
        env_ignore_empty=True,
        frozen=True,
        secrets_dir=os.environ.get("VOISIN_SECRETS_DIR"),
    )

    data_dir: Path = Field(default_factory=lambda: user_data_path("voisin", appauthor=False))
    access_log: bool = False
    model_cache_size: Size = ByteSize(2**31)
    # Two, so that a small fit does not wait behind a large one.
    fit_slots: PositiveInt = 2
    max_tries: PositiveInt = 3
    lease_seconds: float = Field(default=30, ge=5)

    max_body_size: Size = ByteSize(2**30)
    max_queue_length: PositiveInt = 1000
    max_fit_seconds: PositiveFloat = 6 * 3600
    # None stands for half the memory of whichever machine runs the fit.
    max_fit_memory: Size | None = None

    database_url: SecretStr | None = None
    storage_endpoint: str = _or_aws("STORAGE_ENDPOINT", "ENDPOINT_URL", "http://127.0.0.1:8333")
    storage_region: str = _or_aws("STORAGE_REGION", "REGION", "us-east-1")
    storage_access_key: str | None = _or_aws("STORAGE_ACCESS_KEY", "ACCESS_KEY_ID")
    storage_secret_key: SecretStr | None = _or_aws("STORAGE_SECRET_KEY", "SECRET_ACCESS_KEY")
    storage_url: str | None = None
    dask_address: str | None = None

    @property
    def is_one_machine(self) -> bool:
        """Whether every process that works on the records holds the data folder's lock."""
        return self.database_url is None and self.dask_address is None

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
