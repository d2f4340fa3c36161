"""Posts in, cross-media readings out."""

from collections.abc import Sequence
from typing import NamedTuple

from modelserver.bundle import Floats
from modelserver.media import social
from modelserver.media.features import MODALITIES, Extractor
from modelserver.media.images import ImageFolder
from modelserver.media.lexicon import NONE
from modelserver.media.model import MediaModel

_DIGITS = 4


class Content(NamedTuple):
    """What a post's words and image give. Counts are judged apart, since an author's past may come later."""

    drive: Floats
    modalities: tuple[str, ...]
    image_fault: str | None = None


class MediaReading(NamedTuple):
    """With neither words nor an image to go by, a post has no category: it does not count as calm."""

    category: str | None
    stress: float | None
    """The chance of any class but `none`, in a model that has that class."""
    scores: dict[str, float]
    modalities: tuple[str, ...]
    image_fault: str | None


class MediaReader:
    """A loaded model. Threads may share it."""

    def __init__(self, model: MediaModel, images: ImageFolder | None, threads: int | None = None) -> None:
        self.model_id = model.model_id()
        self.labels = tuple(model.card.labels)
        self.modalities = model.network.modalities
        self._network = model.network
        self._images = images if "image" in self.modalities else None
        self._extractor = Extractor(model.parts, self._images, threads)

    def version(self, image: str) -> str:
        """Changes when the reading of an unchanged post with this image may."""
        return f"{self.model_id} {self._images.version(image) if image and self._images else ''}"

    def read(self, texts: Sequence[str], images: Sequence[str]) -> list[Content]:
        return [
            Content(
                self._network.drive(blocks),
                tuple(name for name in self.modalities if MODALITIES[name][0] in blocks),
                fault,
            )
            for blocks, fault in self._extractor.extract(texts, images)
        ]

    def judge(
        self, content: Content, counts: social.Counts, earlier: Sequence[social.Counts]
    ) -> MediaReading:
        """`earlier` are the counts of the author's earlier posts."""
        drive, modalities, fault = content
        if not modalities:
            return MediaReading(None, None, {}, (), fault)
        if (attention := social.attributes(counts, earlier, self._network.norm)) is not None:
            drive, modalities = drive + self._network.drive({"social": attention}), (*modalities, "counts")
        chances = dict(zip(self.labels, self._network.probabilities(drive).tolist(), strict=True))
        return MediaReading(
            max(chances, key=chances.__getitem__),
            round(1 - chances[NONE], _DIGITS) if NONE in chances else None,
            {label: round(chance, _DIGITS) for label, chance in chances.items()},
            modalities,
            fault,
        )
