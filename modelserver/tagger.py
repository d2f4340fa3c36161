"""Texts in, readings out."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from modelserver.agreement import checked_runtime
from modelserver.bundle import Bundle
from modelserver.decoding import Decoder
from modelserver.graph import Precision
from modelserver.language import readable
from modelserver.readings import Reading
from modelserver.runtime import Device, Runtime

_CHARACTERS_AT_ONCE = 500_000  # Bounds the memory of one call, however many long posts it is given.


class Tagger:
    """A loaded model. Threads may share it, and a post's reading never depends on its batch."""

    def __init__(
        self,
        bundle: Bundle,
        threads: int | None = None,
        *,
        precision: Precision | None = None,
        checks: Path | None = None,
        runtime: Runtime | None = None,
        device: Device = "cpu",
    ) -> None:
        """Run inference on `threads` cores, by default all, or else on a given `runtime`.

        With no `precision` given, it is int8, or float16 on a GPU, where that agrees with float32 on this
        machine. The folder `checks` remembers that it did.
        """
        self.card = bundle.card
        self.model_id = bundle.model_id
        self._splitter = bundle.splitter()
        self._decoder = Decoder(bundle.weights)
        self._runtime = runtime or (
            Runtime(bundle, precision, threads, device)
            if precision
            else checked_runtime(bundle, self._splitter, threads, checks, device)
        )
        self.precision = self._runtime.precision

    def tag(self, texts: Sequence[str]) -> list[Reading]:
        """One reading for each text, in order. A text that occurs twice is read once."""
        readings = {
            text: Reading(readable=readable(text, self.card.languages)) for text in dict.fromkeys(texts)
        }
        for part in parts([text for text, reading in readings.items() if reading.readable]):
            encoded = zip(part, self._splitter.encode(part), strict=True)
            worded = {text: post for text, post in encoded if post.windows}
            posts = list(worded.values())
            decoded = self._decoder.decode(list(worded), posts, self._runtime.logits(posts))
            readings.update(zip(worded, decoded, strict=True))
        return [readings[text] for text in texts]


def parts(texts: Iterable[str]) -> Iterator[list[str]]:
    """The texts in order, in lists that are small enough to encode at once."""
    part: list[str] = []
    size = 0
    for text in texts:
        if part and size + len(text) > _CHARACTERS_AT_ONCE:
            yield part
            part, size = [], 0
        part.append(text)
        size += len(text)
    yield part
