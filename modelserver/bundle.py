"""A model on disk: a folder with a card, a tokenizer and int8 weights. docs/serving.md gives the format."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self

import msgspec
import numpy as np
import safetensors.numpy
import xxhash
from numpy.typing import NDArray
from tokenizers import Tokenizer

from modelserver.errors import ModelError
from modelserver.tokens import Splitter

FORMAT = 1
SHIPPED = Path(__file__).parent / "bundles"
CARD = "card.json"
_TOKENIZER = "tokenizer.json"
_WEIGHTS = "weights.safetensors"

Floats = NDArray[np.float32]


class Card(msgspec.Struct, frozen=True, kw_only=True):
    """What a user should know about a model. It may be rewritten without changing the model's id."""

    format: int = FORMAT
    name: str
    parent: str
    """The hub name or the id of the model that training started from."""
    data: tuple[str, ...] = ()
    terms: str = ""
    languages: tuple[str, ...] = ("en",)
    """What the model can read, as CLD2's language codes."""
    scores: dict[str, float] = {}
    known_failures: tuple[str, ...] = ()

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / CARD
        try:
            content = path.read_bytes()
            # The version is read alone: the other fields of a later format may mean something else.
            if (version := msgspec.json.decode(content, type=_Version).format) > FORMAT:
                raise ModelError(
                    f"{folder} is a bundle of format {version}, and this release opens up to {FORMAT}. "
                    "Upgrade stresswatch."
                )
            return msgspec.json.decode(content, type=cls)
        except (OSError, msgspec.DecodeError) as error:
            raise _damaged(path, error) from error

    def write(self, folder: Path) -> None:
        (folder / CARD).write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


class _Version(msgspec.Struct):
    format: int


class Architecture(msgspec.Struct, frozen=True):
    """What the shapes of the weights do not say about a BERT-like encoder."""

    layers: int
    heads: int
    activation: Literal["gelu", "relu"]
    epsilon: float
    window: int
    overlap: int


@dataclass(frozen=True)
class Bundle:
    card: Card
    architecture: Architecture
    tokenizer: str
    """In the JSON of the tokenizers library."""
    weights: Mapping[str, NDArray[Any]]

    @classmethod
    def load(cls, folder: Path) -> Self:
        card = Card.read(folder)
        path = folder / _TOKENIZER
        try:
            tokenizer = path.read_text("utf-8")
            path = folder / _WEIGHTS
            with safetensors.safe_open(path, "np") as file:
                architecture = msgspec.json.decode(
                    (file.metadata() or {}).get("architecture", "{}"), type=Architecture
                )
                weights = {name: file.get_tensor(name) for name in file.offset_keys()}
        except (OSError, UnicodeError, msgspec.DecodeError, safetensors.SafetensorError) as error:
            raise _damaged(path, error) from error
        return cls(card, architecture, tokenizer, weights)

    def save(self, folder: Path) -> None:
        with new_folder(folder) as staged:
            self.card.write(staged)
            (staged / _TOKENIZER).write_text(self.tokenizer, "utf-8")
            metadata = {"architecture": msgspec.json.encode(self.architecture).decode()}
            (staged / _WEIGHTS).write_bytes(safetensors.numpy.save(dict(self.weights), metadata))

    @cached_property
    def model_id(self) -> str:
        """Twelve hex digits, the same wherever the same model lies."""
        digest = xxhash.xxh3_64(
            msgspec.json.encode([msgspec.structs.astuple(self.architecture), self.tokenizer])
        )
        for name in sorted(self.weights):
            digest.update(self.weights[name].tobytes())
        return digest.hexdigest()[:12]

    def splitter(self) -> Splitter:
        try:
            tokenizer = Tokenizer.from_str(self.tokenizer)
        except Exception as error:  # The library raises nothing narrower.
            raise _damaged(Path(_TOKENIZER), error) from error
        return Splitter(tokenizer, self.architecture.window, self.architecture.overlap)

    def matrix(self, name: str) -> Floats:
        """The float values of an int8 matrix, shape (outputs, inputs)."""
        rows = self.weights[f"{name}.weight"] * self.weights[f"{name}.scale"][:, None]
        return rows * self.weights.get(f"{name}.gain", np.float32(1))


def require_free(folder: Path) -> None:
    """Refuse a folder before any work is spent on it. Readings name their model, so none is overwritten."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ModelError(f"{folder} already exists, and a model is never overwritten. Name a new folder.")
    nearest = next(parent for parent in folder.resolve().parents if parent.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise ModelError(f"{folder} cannot be made, as {nearest} is not a folder that you may write in.")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A place to write in, which becomes `folder` whole or not at all."""
    require_free(folder)
    folder = folder.resolve()  # It may be a link to an empty folder.
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        staged = Path(scratch, "model")
        staged.mkdir()
        yield staged
        staged.replace(folder)


def locate(model: str, data: Path) -> Path:
    """The folder of `fast`, of `accurate` or of any other bundle. That of `accurate` may not be built yet."""
    if model == "accurate":
        # Named after what it is built from, so that a release with a new adapter builds a new bundle.
        digest = xxhash.xxh3_64()
        for path in sorted((SHIPPED / model).glob("*.safetensors")):
            digest.update(path.read_bytes())
        return data / "models" / f"accurate-{digest.hexdigest()[:12]}"
    folder = SHIPPED / model if model == "fast" else Path(model).expanduser()
    if not (folder / CARD).is_file():
        raise ModelError(
            f"No model at {folder}: it has no {CARD}. Give --model fast, accurate or a bundle's folder."
        )
    return folder


def _damaged(path: Path, error: Exception) -> ModelError:
    return ModelError(f"The bundle's {path} cannot be read ({error}). Copy or build the bundle again.")
