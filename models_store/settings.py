"""The service's settings. Each is read from the environment variable `POLYRDM_<NAME>`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, ByteSize, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from polyrdm.memory import usable_memory

Queue = Literal["fast", "medium", "heavy", "reference"]
QUEUES: tuple[Queue, ...] = ("fast", "medium", "heavy", "reference")
EMBEDDED_BROKER = "filesystem://"


def _usable_cores() -> int:
    from joblib import cpu_count  # Unlike os.cpu_count, it knows of affinity and of a container's quota.

    return int(cpu_count())


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="POLYRDM_", env_ignore_empty=True, frozen=True)

    data_dir: Annotated[Path, AfterValidator(Path.absolute)] = Path("polyrdm-data")
    database_url: str | None = Field(None, repr=False)
    broker_url: str = Field(EMBEDDED_BROKER, repr=False)
    api_keys: SecretStr = SecretStr("")
    sqlite_journal: Literal["wal", "delete"] = "wal"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    threads: PositiveInt = Field(default_factory=_usable_cores)
    processes: PositiveInt | None = None
    memory: ByteSize = Field(default_factory=lambda: ByteSize(usable_memory() * 0.8))
    nice: int = Field(10, ge=0, le=19)
    gpu: bool = False

    lease_seconds: PositiveFloat = 30
    max_attempts: PositiveInt = 4
    prediction_days: PositiveFloat = 7
    part_seconds: PositiveFloat = 60

    max_body: ByteSize = ByteSize(32 * 10**6)
    max_import: ByteSize = ByteSize(10**12)
    max_downloads: ByteSize = ByteSize(2 * 10**9)
    max_queued: PositiveInt = 50_000

    @property
    def keys(self) -> list[str]:
        """The API keys, which are given separated by commas."""
        return self.api_keys.get_secret_value().replace(",", " ").split()
