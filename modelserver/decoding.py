"""Logits to readings: spans with their categories and scores, and the post-level heads."""

import re
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from modelserver.bundle import Floats
from modelserver.crf import Crf
from modelserver.heads import CATEGORY_COLUMNS, POST_COLUMNS, POST_HEADS, TAG_COLUMNS, log_odds, sigmoid
from modelserver.readings import CATEGORIES, SEVERITIES, WELLNESS, Clinical, Reading, Span
from modelserver.tokens import Encoded, Ints

_DIGITS = 4
# BERT drops control characters, loose accents and the like. As words, they get the next word's logits.
_VISIBLE = re.compile(
    r"[^\s\x00-\x1f\x7f-\x9f\xad\u0300-\u036f\u200b-\u200f\u202a-\u202e\u2060-\u206f\ud800-\uf8ff"
    r"\ufe00-\ufe0f\ufeff\ufffd]"
)


class Decoder:
    def __init__(self, weights: Mapping[str, Floats]) -> None:
        """Take the `crf.*`, `calibration` and `heads.weight` tensors of a bundle's weights."""
        heads = weights["heads.weight"][POST_COLUMNS]
        self._silent = {name for name, rows in POST_HEADS.items() if not heads[rows].any()}
        self._crf = Crf(*(weights[f"crf.{part}"] for part in ("start", "transitions", "end")))
        self._slope, self._intercept = weights["calibration"].tolist()

    def decode(self, texts: Sequence[str], posts: Sequence[Encoded], logits: Floats) -> list[Reading]:
        """Read posts of at least one word each, whose words' logits lie end to end."""
        if not posts:
            return []
        lengths = np.array([len(post.words) for post in posts])
        firsts = np.cumsum(lengths) - lengths
        decoded = self._crf.decode(logits[:, TAG_COLUMNS], lengths)
        first, last = decoded.ranges.T
        words = np.concatenate([post.words for post in posts])
        scores = sigmoid(self._slope * log_odds(decoded.probabilities) + self._intercept)

        spans: list[list[Span]] = [[] for _ in posts]
        for post, start, end, category, score in zip(
            (firsts.searchsorted(first, side="right") - 1).tolist(),
            words[first, 0].tolist(),
            words[last, 1].tolist(),
            _span_categories(logits, decoded.ranges),
            scores.round(_DIGITS).tolist(),
            strict=True,
        ):
            if visible := _VISIBLE.search(texts[post], start, end):
                start = visible.start()
                spans[post].append(Span(start, end, texts[post][start:end], category, score))
        return _post_readings(logits, lengths, spans, self._silent)


def _span_categories(logits: Floats, ranges: Ints) -> list[str]:
    """For each span, the category with the highest mean logit over its words."""
    categories = logits[:, CATEGORY_COLUMNS]
    return [CATEGORIES[categories[first : last + 1].sum(axis=0).argmax()] for first, last in ranges.tolist()]


def _post_readings(logits: Floats, lengths: Ints, spans: list[list[Span]], silent: set[str]) -> list[Reading]:
    """Join each post's spans with its post-level heads. A `silent` one has no weights, and no answer."""
    totals = np.add.reduceat(logits[:, POST_COLUMNS], np.cumsum(lengths) - lengths, dtype=float)
    means = totals / lengths[:, None]
    chances = sigmoid(means).round(_DIGITS)
    stress, depression, ideation = (
        [None] * len(lengths) if head in silent else chances[:, POST_HEADS[head].start].tolist()
        for head in ("stress", "depression", "suicidal_ideation")
    )
    wellness = (means[:, POST_HEADS["wellness"]] > 0).tolist()
    levels = means[:, POST_HEADS["severity"]].argmax(axis=1).tolist()
    severity = [None if "severity" in silent else SEVERITIES[level] for level in levels]
    clinical = not silent >= {"depression", "severity", "suicidal_ideation"}
    return [
        Reading(
            spans=tuple(spans[post]),
            stress=stress[post],
            wellness=tuple(compress(WELLNESS, wellness[post])),
            clinical=Clinical(depression[post], severity[post], ideation[post]) if clinical else None,
        )
        for post in range(len(lengths))
    ]
