"""Posts to vectors: the mean of an encoder's token vectors, on the int8 runtime that serves the tagger."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
from tqdm import tqdm

from modelserver.bundle import Bundle, Floats
from modelserver.runtime import Runtime
from modelserver.tokens import Ints, Splitter

_TOKENS_PER_CALL = 512
_CHARACTERS_PER_TOKEN = 12  # More than any real text has, so that nothing that would be read is cut off.
_POSTS_AT_ONCE = 1024
_TOKENS_IN_ALL = 800_000
FEWEST_TOKENS = 32


def shortened(bundle: Bundle, posts: int, tokens: int | None = None) -> Bundle:
    """The same encoder, reading only a post's first `tokens`: by default fewer, the more posts there are."""
    window = min(bundle.architecture.window, tokens or max(FEWEST_TOKENS, _TOKENS_IN_ALL // posts))
    return replace(
        bundle, architecture=msgspec.structs.replace(bundle.architecture, window=window, overlap=0)
    )


def openings(splitter: Splitter, texts: Sequence[str]) -> list[Ints]:
    """The token ids of each text's beginning: as many as one window holds."""
    opening, closing = splitter.tokenizer.encode("").ids
    longest = splitter.window * _CHARACTERS_PER_TOKEN
    cut = [text[:longest].encode(errors="replace").decode() for text in texts]
    encodings = splitter.tokenizer.encode_batch_fast(cut, add_special_tokens=False)
    return [np.array([opening, *one.ids[: splitter.window - 2], closing], np.int64) for one in encodings]


class Encoder(Runtime):
    """A bundle without its heads. A post's vector is the same whatever it is read with."""

    def __init__(self, bundle: Bundle, threads: int | None = None) -> None:
        self.width = bundle.weights["words.weight"].shape[1]
        self._splitter = bundle.splitter()
        headless = {
            "heads.weight": np.eye(self.width, dtype=np.float32),
            "heads.bias": np.zeros(self.width, np.float32),
        }
        super().__init__(replace(bundle, weights={**bundle.weights, **headless}), "int8", threads)

    def embed(self, texts: Sequence[str]) -> Floats:
        """A unit vector for each text, or zeros for an empty one. A terminal is shown the progress."""
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        distinct = list(places)
        vectors = np.empty((len(distinct), self.width), np.float32)
        with tqdm(total=len(distinct), desc="Encoding", unit=" posts", delay=2, disable=None) as progress:
            for start in range(0, len(distinct), _POSTS_AT_ONCE):
                ids = openings(self._splitter, distinct[start : start + _POSTS_AT_ONCE])
                batches = _batches(ids)
                stacks = (np.stack([ids[member] for member in batch]) for batch in batches)
                for batch, means in zip(batches, self._workers.map(self._means, stacks), strict=True):
                    vectors[start + np.array(batch)] = means
                    progress.update(len(batch))
        if "" in places:
            vectors[places[""]] = 0
        return unit(vectors)[[places[text] for text in texts]]

    def _means(self, ids: Ints) -> Floats:
        (tokens,) = self._session.run(None, {"ids": ids, "rows": np.arange(ids.size)})
        return tokens.reshape(*ids.shape, -1).mean(axis=1)


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def _batches(ids: Sequence[Ints]) -> list[list[int]]:
    """Posts of the very same length, which need no padding."""
    by_length = defaultdict(list)
    for place, one in enumerate(ids):
        by_length[len(one)].append(place)
    return [
        places[start : start + size]
        for length, places in by_length.items()
        for size in [max(1, _TOKENS_PER_CALL // length)]
        for start in range(0, len(places), size)
    ]
