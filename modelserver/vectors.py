"""An encoder's last hidden states, from the runtime that serves its heads."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from modelserver.agreement import checked_runtime
from modelserver.bundle import Bundle, Floats
from modelserver.heads import POST_COLUMNS
from modelserver.tagger import parts

STATE_COLUMNS = slice(POST_COLUMNS.stop, None)


def with_states(bundle: Bundle) -> Bundle:
    """The bundle, putting out the hidden state in STATE_COLUMNS after the logits."""
    weight, bias = bundle.weights["heads.weight"], bundle.weights["heads.bias"]
    width = weight.shape[1]
    heads = {
        "heads.weight": np.vstack([weight, np.eye(width, dtype=np.float32)]),
        "heads.bias": np.concatenate([bias, np.zeros(width, np.float32)]),
    }
    return replace(bundle, weights={**bundle.weights, **heads})


class WordStates:
    def __init__(self, bundle: Bundle, threads: int | None = None) -> None:
        self._splitter = bundle.splitter()
        self._runtime = checked_runtime(with_states(bundle), self._splitter, threads, None)

    def read(self, texts: Sequence[str]) -> Iterator[Floats]:
        """For each text, a row for each of its words: the logits, and then the state."""
        for part in parts(texts):
            posts = self._splitter.encode(part)
            ends = np.cumsum([len(post.words) for post in posts], dtype=int)
            yield from np.split(self._runtime.logits(posts), ends)[:-1]
