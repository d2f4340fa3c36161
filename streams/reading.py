"""From posts to everything that is read from them: spans, their stressors, and phrases."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from modelserver.readings import Reading
from streams.naming import BUILT_IN, EDITION, Namer, Stressor
from streams.words import normal_wording, read_phrases, scrub, term_id
from warehouse.records import Entry, Mention, Post, Tagged

UNSPECIFIED = Stressor.called("unspecified")
"""The stressor of a span that names nothing, such as "everything"."""


class Tagger(Protocol):
    @property
    def model_id(self) -> str: ...

    def tag(self, texts: Sequence[str]) -> list[Reading]: ...


def first_entries() -> list[Entry]:
    """What a new catalogue starts with."""
    named = [Entry(s.id, s.name, s.category, built_in=True) for s in map(Stressor.called, BUILT_IN)]
    return [*named, Entry(UNSPECIFIED.id, UNSPECIFIED.name, "other", built_in=True, muted=True)]


def wording_id(wording: str) -> int:
    return term_id("wording", normal_wording(wording))


def mentions(text: str, reading: Reading, namer: Namer, splits: Mapping[int, int]) -> tuple[Mention, ...]:
    """One mention a span. `splits` are the wordings that analysts have moved to other entries."""
    if not reading.spans:
        return ()
    public = scrub(text)
    stressors = namer.name_spans(public, [(span.start, span.end) for span in reading.spans])
    found = []
    for span, named in zip(reading.spans, stressors, strict=True):
        piece = public[span.start : span.end]
        stressor, wording = named or UNSPECIFIED, wording_id(piece)
        where = (span.start, span.end, normal_wording(piece), wording)
        found.append(
            Mention(*where, splits.get(wording, stressor.id), stressor.name, span.category, span.score)
        )
    return tuple(found)


def tagged(post: Post, reading: Reading, named: tuple[Mention, ...], model: str, *, clinical: bool) -> Tagged:
    text = post.text if reading.readable else ""
    phrases = read_phrases(text, [(mention.start, mention.end) for mention in named])
    scores = reading.clinical if clinical else None
    return Tagged(
        post,
        reading.model or model,
        named,
        *phrases,
        models=f"{model}#{EDITION}",
        readable=reading.readable,
        stress=reading.stress,
        wellness=reading.wellness,
        clinical=(scores.depression, scores.severity, scores.suicidal_ideation) if scores else None,
    )
