"""Opens the encoder that a user names, quantising it the first time."""

from pathlib import Path

import xxhash
from filelock import FileLock
from platformdirs import user_cache_path

from modelserver.bundle import CARD, FORMAT, Bundle

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def cache_folder() -> Path:
    """Apart from the data folder, which a questionnaire study never opens."""
    return user_cache_path("stresswatch") / "encoders"


def open_encoder(name: str) -> Bundle:
    """A bundle's folder, a Transformers folder, or a name on the model hub."""
    source = Path(name)
    if (source / CARD).is_file():
        return Bundle.load(source)
    digest = xxhash.xxh3_64(f"{FORMAT} {name}".encode(errors="replace"))
    for path in sorted(filter(Path.is_file, source.glob("*"))):  # A folder may be written again.
        digest.update(f"{path.resolve()} {path.stat().st_mtime_ns}".encode(errors="replace"))
    folder = cache_folder() / digest.hexdigest()
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            from trainer.topics.pretrained import quantised

            quantised(name).save(folder)
    return Bundle.load(folder)
