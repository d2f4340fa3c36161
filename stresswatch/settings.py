"""Every setting, in one validated object. Flags win over the environment, and that over the TOML file."""

import os
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import Field, FilePath, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, InitSettingsSource, SettingsConfigDict, SettingsError

from streams.delivery.routes import Route
from streams.errors import InputError
from stresswatch.extras import needing
from warehouse.server import Address
from warehouse.store import Store

if TYPE_CHECKING:
    from modelserver.bundle import Bundle
    from modelserver.tagger import Tagger
    from streams.detection.rises import Sensitivity
    from streams.kafka_cluster import Cluster

DEFAULT_FILE = Path("stresswatch.toml")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="STRESSWATCH_", env_ignore_empty=True, extra="forbid", frozen=True
    )

    data: Path = Field(default_factory=lambda: user_data_path("stresswatch"))
    model: str = "fast"
    language_models: list[Path] = []
    media_model: Path | None = None
    images: Path | None = None
    threads: int | None = Field(None, ge=1)
    device: Literal["cpu", "cuda"] = "cpu"
    floor: int = Field(3, ge=3)
    false_alerts_per_year: float = Field(6, gt=0, le=365)
    clinical: bool = False
    routes: list[Route] = []
    console_password: SecretStr | None = None
    trainer: bool = True
    author_key: SecretStr | None = Field(None, min_length=32, max_length=64)

    clickhouse_url: str | None = Field(None, pattern=r"^https?://[^@/]+(/[^@?]*)?$")
    clickhouse_database: str = Field("stresswatch", pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    clickhouse_user: str = "stresswatch"
    clickhouse_password: SecretStr = SecretStr("")
    clickhouse_analyst_password: SecretStr | None = Field(None, min_length=12)
    clickhouse_ca_file: FilePath | None = None
    clickhouse_lease_seconds: float = Field(15, ge=2)

    triton_url: str | None = Field(None, pattern=r"^[^/]+:\d+$")
    triton_timeout_seconds: float = Field(60, gt=0)
    triton_tls: bool = False
    triton_ca_file: FilePath | None = None

    kafka_brokers: str | None = Field(None, pattern=r"^[^/,]+:\d+(,[^/,]+:\d+)*$")
    kafka_topic: str = Field("stresswatch-posts", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    kafka_group: str = Field("stresswatch", min_length=1)
    kafka_tls: bool = False
    kafka_ca_file: FilePath | None = None
    kafka_certificate_file: FilePath | None = None
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    kafka_user: str = ""
    kafka_password: SecretStr = SecretStr("")
    kafka_api_version: str | None = Field(None, pattern=r"^\d+\.\d+$")
    kafka_manage_topics: bool = True
    kafka_partitions: int = Field(12, ge=1)
    kafka_replicas: int = Field(1, ge=1)
    kafka_retention_days: int = Field(7, ge=1, le=29)
    kafka_session_seconds: float = Field(30, ge=2)
    kafka_idle_seconds: float = Field(30, gt=0)

    metrics_host: str = "127.0.0.1"
    metrics_port: int = Field(9464, ge=0, le=65535)
    log_format: Literal["json", "text"] = "json"

    @field_validator("data")
    @classmethod
    def _expand_home(cls, data: Path) -> Path:
        return data.expanduser()

    @field_validator("model")
    @classmethod
    def _known_in_any_case(cls, model: str) -> str:
        return model.lower() if model.lower() in ("fast", "accurate") else model

    @field_validator("author_key")
    @classmethod
    def _is_ascii(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not key.get_secret_value().isascii():
            raise ValueError("it must be ASCII")
        return key

    @model_validator(mode="after")
    def _logins_are_whole(self) -> Self:
        """Half a login would quietly be none."""
        if (self.kafka_ca_file or self.kafka_certificate_file) and not self.kafka_tls:
            raise ValueError("kafka_ca_file and kafka_certificate_file need kafka_tls")
        if self.triton_ca_file and not self.triton_tls:
            raise ValueError("triton_ca_file needs triton_tls")
        if len({bool(self.kafka_sasl_mechanism), bool(self.kafka_user), bool(self.kafka_password)}) > 1:
            raise ValueError("kafka_sasl_mechanism, kafka_user and kafka_password go together")
        return self

    def sensitivity(self) -> "Sensitivity":
        from streams.detection.rises import Sensitivity

        return Sensitivity(self.false_alerts_per_year, self.floor)

    def has_store(self) -> bool:
        return bool(self.clickhouse_url) or Store.exists(self.data)

    def open_store(self, *, create: bool = True, restoring: bytes | None = None) -> Store:
        """`restoring` is the author key of a backup that is about to be restored."""
        key = self.author_key.get_secret_value().encode() if self.author_key else None
        if restoring and key and key != restoring:
            raise InputError(
                "The backup was made under another author key. Set STRESSWATCH_AUTHOR_KEY to the content of "
                "author.key in the backup, which is a zip file."
            )
        server = None
        if self.clickhouse_url:
            server = Address(
                self.clickhouse_url,
                self.clickhouse_database,
                self.clickhouse_user,
                self.clickhouse_password.get_secret_value(),
                str(self.clickhouse_ca_file) if self.clickhouse_ca_file else None,
                self.clickhouse_lease_seconds,
            )
        return Store(self.data, create=create, server=server, key=key or restoring, restoring=bool(restoring))

    def open_tagger(self, bundle: "Bundle") -> "Tagger":
        from modelserver.tagger import Tagger

        if not self.triton_url:
            return Tagger(bundle, self.threads, checks=self.data / "int8-checks", device=self.device)
        with needing("stack"):
            from modelserver.triton_client import Triton, TritonRuntime
        server = Triton(self.triton_url, self.triton_timeout_seconds, self.triton_tls, self.triton_ca_file)
        return Tagger(bundle, runtime=TritonRuntime(server, bundle.model_id))

    def cluster(self) -> "Cluster":
        if not self.kafka_brokers:
            raise InputError("No Kafka broker is set. Give --kafka-brokers HOST:PORT.")
        with needing("stack"):
            from streams.kafka_cluster import Cluster
        values = {name.removeprefix("kafka_"): value for name, value in self if name.startswith("kafka_")}
        values["brokers"] = [broker.strip() for broker in self.kafka_brokers.split(",")]
        values["password"] = self.kafka_password.get_secret_value()
        return Cluster(**values)


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """`config` is the TOML file: by default STRESSWATCH_CONFIG, or stresswatch.toml if there is one."""
    named = config or os.environ.get("STRESSWATCH_CONFIG")
    path = Path(named or DEFAULT_FILE)
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig")) if named or path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from error
    from_file = {name.lower().replace("-", "_"): value for name, value in written.items()}

    class Layered(Settings):
        @classmethod
        def settings_customise_sources(cls, *_: Any, **sources: Any) -> Any:
            return sources["init_settings"], sources["env_settings"], InitSettingsSource(cls, from_file)

    try:
        return Layered(**{name: value for name, value in flags.items() if value not in (None, ())})
    except SettingsError as error:
        raise InputError(f"A STRESSWATCH_ variable cannot be read: {error}. Write a list as JSON.") from None
    except ValidationError as error:
        # Never the values, which may be secrets.
        faults = "; ".join(
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
            for fault in error.errors()
        )
        raise InputError(f"A setting is wrong. {faults}. docs/settings.md lists them.") from None
