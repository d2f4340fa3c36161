"""The stored history with one planting's posts laid over it. Nothing is written."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

import numpy as np
from xxhash import xxh3_64_intdigest

from streams.detection.history import History, Witness
from streams.detection.scales import DAILY, Scale
from streams.detection.series import BUCKET, TERM, Ints
from warehouse.records import Tagged


class Overlay(History):
    """Offers the detector only the planting's own `phrases` and the stressors of spans that hold them.

    Each planted post has an author and a text of its own.
    """

    def __init__(
        self, history: History, posts: Sequence[Tagged], phrases: set[int], stressors: set[int]
    ) -> None:
        self.store, self.catalogue = history.store, history.catalogue
        self._phrases, self._stressors = phrases, stressors
        self._witnesses = [self._witness(number, post) for number, post in enumerate(posts)]
        places = [
            (_community_id(w.community), int(w.time.timestamp()) // DAILY.step) for w in self._witnesses
        ]
        self._places = places
        self._phrase_counts = _table(
            (term, *place, 1, 1, 1, term in witness.cued)
            for witness, place in zip(self._witnesses, places, strict=True)
            for term in witness.phrases
        )
        self._stressor_counts = _table(
            (term, *place, 1, 1, 1, 1)
            for witness, place in zip(self._witnesses, places, strict=True)
            for term in set(witness.stressors)
        )

    def totals(self, scale: Scale, start: int, end: int) -> list[tuple[int, int, int, int]]:
        stored = super().totals(scale, start, end)
        models = {bucket: model for _, bucket, _, model in stored}
        usual = models[max(models)] if models else 0
        return stored + [(c, day, 1, models.get(day, usual)) for c, day in self._places if start <= day < end]

    def stressors(self, scale: Scale, start: int, end: int, only: Collection[int] | None = None) -> Ints:
        only = self._stressors if only is None else only
        return _joined(super().stressors(scale, start, end, only), self._stressor_counts, start, end, only)

    def phrases(self, scale: Scale, start: int, end: int, only: Collection[int]) -> Ints:
        return _joined(super().phrases(scale, start, end, only), self._phrase_counts, start, end, only)

    def cued_phrases(self, scale: Scale, start: int, end: int, least: int) -> Ints:
        return self.phrases(scale, start - max(scale.windows) - scale.recent, end, self._phrases)

    def witnesses(self, term: int, start: datetime, end: datetime, community: int | None) -> list[Witness]:
        planted = [
            witness
            for witness in self._witnesses
            if start <= witness.time < end
            and (term in witness.phrases or term in witness.stressors)
            and community in (None, _community_id(witness.community))
        ]
        return sorted(super().witnesses(term, start, end, community) + planted, key=lambda w: w.time)

    def _witness(self, number: int, tagged: Tagged) -> Witness:
        post, mentions = tagged.post, tagged.mentions
        assert post.time is not None
        return Witness(
            post.time,
            number,
            post.community,
            post.text,
            frozenset(tagged.phrases),
            frozenset(tagged.cued),
            [self.catalogue.head(mention.stressor) for mention in mentions],
            [mention.wording for mention in mentions],
            [mention.name for mention in mentions],
            [mention.category for mention in mentions],
        )


def _community_id(name: str) -> int:
    """As `History` computes it in SQL."""
    return int(np.uint64(xxh3_64_intdigest(name.encode())).astype(np.int64))


def _table(rows: Iterable[tuple[int, ...]]) -> Ints:
    return np.array(list(rows), np.int64).reshape(-1, 7)


def _joined(stored: Ints, planted: Ints, start: int, end: int, terms: Collection[int]) -> Ints:
    wanted = (
        (planted[:, BUCKET] >= start) & (planted[:, BUCKET] < end) & np.isin(planted[:, TERM], list(terms))
    )
    return np.concatenate([stored, planted[wanted]])
