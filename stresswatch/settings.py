"""Every setting, in one validated object. Flags win over the environment, and that over the TOML file."""

import os
import tomllib
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, InitSettingsSource, SettingsConfigDict, SettingsError

from streams.delivery.routes import Route
from streams.errors import InputError
from warehouse.store import Store

DEFAULT_FILE = Path("stresswatch.toml")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="STRESSWATCH_", env_ignore_empty=True, extra="forbid", frozen=True
    )

    data: Path = Field(default_factory=lambda: user_data_path("stresswatch"))
    model: str = "fast"
    threads: int | None = Field(None, ge=1)
    floor: int = Field(3, ge=3)
    false_alerts_per_year: float = Field(6, gt=0, le=365)
    clinical: bool = False
    routes: list[Route] = []
    console_password: SecretStr | None = None

    @field_validator("data")
    @classmethod
    def _expand_home(cls, data: Path) -> Path:
        return data.expanduser()

    def open_store(self, *, create: bool = True) -> Store:
        return Store(self.data, create=create)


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
        return Layered(**{name: value for name, value in flags.items() if value is not None})
    except SettingsError as error:
        raise InputError(f"A STRESSWATCH_ variable cannot be read: {error}") from None
    except ValidationError as error:
        # Never the values, which may be secrets.
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise InputError(
            f"A setting is wrong. {faults}. The settings are {', '.join(Settings.model_fields)}."
        ) from None
