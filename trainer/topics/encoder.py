"""Posts to vectors: the mean of an encoder's token vectors, on the int8 runtime that serves the tagger."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
from tqdm import tqdm

from modelserver.agreement import checked_runtime
from modelserver.bundle import Bundle, Floats
from modelserver.tokens import Encoded, Ints, Splitter, Window
from modelserver.vectors import STATE_COLUMNS, with_states
from trainer.topics.opening import cache_folder

_CHARACTERS_PER_TOKEN = 12  # More than any real text has, so that nothing that would be read is cut off.
_POSTS_AT_ONCE = 256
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


class Encoder:
    """A post's vector is the same whatever it is read with."""

    def __init__(self, bundle: Bundle, threads: int | None = None) -> None:
        self._width = bundle.weights["words.weight"].shape[1]
        self._splitter = bundle.splitter()
        self._runtime = checked_runtime(
            with_states(bundle), self._splitter, threads, cache_folder() / "checks"
        )

    def embed(self, texts: Sequence[str]) -> Floats:
        """A unit vector for each text, or zeros for an empty one. A terminal is shown the progress."""
        distinct = sorted(set(texts) - {""}, key=len)  # Only posts of one length share a call.
        vectors = {"": np.zeros(self._width, np.float32)}
        with tqdm(total=len(distinct), desc="Encoding", unit=" posts", delay=2, disable=None) as progress:
            for start in range(0, len(distinct), _POSTS_AT_ONCE):
                some = distinct[start : start + _POSTS_AT_ONCE]
                ids = openings(self._splitter, some)
                states = self._runtime.logits(list(map(_every_token, ids)))[:, STATE_COLUMNS]
                posts = np.split(states, np.cumsum(list(map(len, ids)))[:-1])
                vectors.update(zip(some, (post.mean(axis=0) for post in posts), strict=True))
                progress.update(len(some))
        return unit(np.stack([vectors[text] for text in texts]))


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def _every_token(ids: Ints) -> Encoded:
    """The runtime answers for each word. A sentence encoder's mean is over all tokens, so each is one."""
    return Encoded(np.zeros((len(ids), 2), np.int64), np.arange(len(ids)), (Window(ids, slice(0, len(ids))),))
