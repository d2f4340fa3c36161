"""Opens the model that a user names, building `accurate` the first time."""

from pathlib import Path

from filelock import FileLock

from modelserver.bundle import SHIPPED, Bundle, locate
from modelserver.errors import ModelError
from modelserver.tagger import Tagger


def open_tagger(model: str, data: Path, threads: int | None = None) -> Tagger:
    """Load `fast`, `accurate` or the bundle in a folder, to run on `threads` cores (by default all)."""
    return Tagger(open_bundle(model, data), threads, checks=data / "int8-checks")


def open_bundle(model: str, data: Path) -> Bundle:
    folder = locate(model, data)
    if not folder.exists():
        _build_accurate(folder, data)
    return Bundle.load(folder)


def _build_accurate(folder: Path, data: Path) -> None:
    try:
        from trainer.export import build_from_adapter
    except ModuleNotFoundError as error:
        raise ModelError(
            f"The accurate model is built on first use, which needs {error.name}. "
            "Install the training extra (pip install '.[train]'), or use --model fast."
        ) from error
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):  # Of workers that start together, one builds.
        if not folder.exists():
            build_from_adapter(SHIPPED / "accurate", folder)
