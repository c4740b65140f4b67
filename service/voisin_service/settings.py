"""What an operator can set, as `VOISIN_*` environment variables."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import ByteSize, Field, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    """The service's settings. Sizes take units, as in `VOISIN_MAX_BODY_SIZE=200MB`."""

    model_config = SettingsConfigDict(env_prefix="VOISIN_", env_ignore_empty=True)

    data_dir: Path = Field(default_factory=lambda: user_data_path("voisin", appauthor=False))
    max_body_size: ByteSize = Field(default=ByteSize(2**30), gt=0)
    model_cache_size: ByteSize = Field(default=ByteSize(2**31), gt=0)
    # Two, so that a small fit does not wait behind a large one.
    fit_slots: PositiveInt = 2
    max_tries: PositiveInt = 3
