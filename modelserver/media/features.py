"""Everything that is read from a post's words and image, before the network sees it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from modelserver.bundle import Bundle, Floats
from modelserver.language import readable
from modelserver.media import linguistic, social, visual
from modelserver.media.encoders import ImageEncoder, text_blocks
from modelserver.media.images import ImageError, ImageFolder
from modelserver.media.lexicon import Lexicon
from modelserver.runtime import cores
from modelserver.vectors import WordStates

MODALITIES = {
    "text": ("linguistic", "text_vector", "text_cues"),
    "image": ("visual", "image_vector"),
    "counts": ("social",),
}
"""Each modality's blocks of features. The first is the paper's attributes, and encoders give the others."""

Blocks = dict[str, Floats]
"""A post's features. The blocks of a missing modality are left out."""


@dataclass(frozen=True)
class Parts:
    """What features are made with. With neither encoder, they are the paper's."""

    lexicon: Lexicon
    languages: tuple[str, ...] = ("en",)
    """A text in another language counts as missing. Empty where the lexicon's language is not known."""
    text_encoder: Bundle | None = None
    image_encoder: bytes | None = None


class Features(NamedTuple):
    blocks: Blocks
    image_fault: str | None


class Extractor:
    """Threads may share it, and a post's features never depend on its batch."""

    def __init__(self, parts: Parts, images: ImageFolder | None, threads: int | None = None) -> None:
        """With no folder of `images`, posts are read without theirs."""
        self.images = images
        self._parts = parts
        self._text = WordStates(parts.text_encoder, threads) if parts.text_encoder else None
        self._image = ImageEncoder(parts.image_encoder) if images and parts.image_encoder else None
        self._workers = ThreadPoolExecutor(threads or cores(), "images")

    def extract(self, texts: Sequence[str], images: Sequence[str]) -> list[Features]:
        """`images` has a file's name for each text, or an empty string."""
        seen = self._workers.map(self._see, images)
        return [
            Features(words | image.blocks, image.image_fault)
            for words, image in zip(self._read(texts), seen, strict=True)
        ]

    def _read(self, texts: Sequence[str]) -> list[Blocks]:
        languages, lexicon = self._parts.languages, self._parts.lexicon
        blocks = {
            text: {"linguistic": social.signed_log(linguistic.attributes(text, lexicon))}
            for text in dict.fromkeys(texts)
            if text.strip() and (not languages or readable(text, languages))
        }
        if self._text:
            states = zip(blocks, self._text.read(list(blocks)), strict=True)
            blocks = {text: blocks[text] | text_blocks(words) for text, words in states if len(words)}
        return [blocks.get(text, {}) for text in texts]

    def _see(self, name: str) -> Features:
        if not (name and self.images):
            return Features({}, None)
        try:
            image = self.images.open(name)
        except ImageError as error:
            return Features({}, str(error))
        vector = {"image_vector": self._image.encode(image)} if self._image else {}
        return Features({"visual": visual.attributes(image)} | vector, None)
