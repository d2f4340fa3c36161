"""A cross-media model on disk: a folder that holds all it needs. docs/media.md gives the format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
import safetensors.numpy
import xxhash

from modelserver.bundle import Bundle, new_folder
from modelserver.errors import ModelError
from modelserver.media.features import Parts
from modelserver.media.lexicon import Lexicon
from modelserver.media.network import Network

FORMAT = 1
_CARD = "media.json"
_LEXICON = "lexicon.json"
_NETWORK = "network.safetensors"
_TEXT_ENCODER = "text_encoder"
_IMAGE_ENCODER = "image_encoder.onnx"


class Card(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    labels: dict[str, int]
    """The classes in the network's order, each with the number of posts that it was learnt from."""
    languages: tuple[str, ...]
    lexicon: str
    text_encoder: str | None
    image_encoder: str | None
    data: tuple[str, ...] = ()
    terms: str = ""


class _Seal(msgspec.Struct):
    """Also in the card's file. It is read alone, since a later format's other fields may differ."""

    format: int
    id: str = ""


@dataclass(frozen=True)
class MediaModel:
    card: Card
    parts: Parts
    network: Network

    def model_id(self) -> str:
        """Twelve hex digits, which change with anything that a reading depends on."""
        parts = self.parts
        encoder = parts.text_encoder and parts.text_encoder.model_id
        described = [list(self.card.labels), parts.languages, parts.lexicon, encoder]
        digest = xxhash.xxh3_64(msgspec.json.encode(described, order="sorted"))
        digest.update(parts.image_encoder or b"")
        for _, weights in sorted(self.network.weights.items()):
            digest.update(weights.tobytes())
        return digest.hexdigest()[:12]

    @classmethod
    def load(cls, folder: Path) -> Self:
        folder = folder.expanduser()
        if not (folder / _CARD).is_file():
            raise ModelError(
                f"No cross-media model at {folder}: it has no {_CARD}. `stresswatch train --media` makes one."
            )
        try:
            content = (folder / _CARD).read_bytes()
            if (seal := msgspec.json.decode(content, type=_Seal)).format > FORMAT:
                raise ModelError(f"A later release wrote the model at {folder}. Upgrade stresswatch.")
            card = msgspec.json.decode(content, type=Card)
            parts = Parts(
                msgspec.json.decode((folder / _LEXICON).read_bytes(), type=Lexicon),
                card.languages,
                Bundle.load(folder / _TEXT_ENCODER) if card.text_encoder else None,
                (folder / _IMAGE_ENCODER).read_bytes() if card.image_encoder else None,
            )
            model = cls(card, parts, Network(safetensors.numpy.load_file(folder / _NETWORK)))
            if model.model_id() != seal.id:
                raise ValueError("its files are not those that it was saved with")
        except (OSError, KeyError, ValueError, msgspec.DecodeError, safetensors.SafetensorError) as error:
            raise ModelError(
                f"The cross-media model at {folder} cannot be read ({error}). Copy or train it again."
            ) from error
        return model

    def save(self, folder: Path) -> None:
        with new_folder(folder) as staged:
            card = msgspec.json.encode({"id": self.model_id()} | msgspec.structs.asdict(self.card))
            (staged / _CARD).write_bytes(msgspec.json.format(card) + b"\n")
            (staged / _LEXICON).write_bytes(msgspec.json.encode(self.parts.lexicon, order="sorted"))
            (staged / _NETWORK).write_bytes(safetensors.numpy.save(dict(self.network.weights)))
            if self.parts.text_encoder:
                self.parts.text_encoder.save(staged / _TEXT_ENCODER)
            if self.parts.image_encoder:
                (staged / _IMAGE_ENCODER).write_bytes(self.parts.image_encoder)
