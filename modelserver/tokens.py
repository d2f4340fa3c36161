"""Text to words, tokens and overlapping windows, the same in training and in serving."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, pre_tokenizers

from modelserver.scripts import MARKS, SIGN, UNSPACED

Ints = NDArray[np.int64]

_WORD = re.compile(rf"(?:[^\W{UNSPACED}]+|[{MARKS}]+)+|{SIGN}|[^\w\s]+")  # Each unspaced sign is a word.
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Window:
    """One input of the encoder, with the tokenizer's opening and closing token.

    `ids[keep]` are the tokens that this window answers for; the rest is context. The kept tokens of a
    post's windows, in order, are all its tokens, each once.
    """

    ids: Ints
    keep: slice


@dataclass(frozen=True, slots=True)
class Encoded:
    """A post as the model sees it. A post with no tokens has no words and no windows."""

    words: Ints
    """Start and end of each word in code points, shape (words, 2). The same for every tokenizer."""
    first_token: Ints
    """For each word, the place of its first token among the kept tokens."""
    windows: tuple[Window, ...]


class Splitter:
    """Encodes posts of any length. `window` counts the opening and closing token."""

    def __init__(self, tokenizer: Tokenizer, window: int, overlap: int) -> None:
        """Take over `tokenizer`, switching off its truncation and padding."""
        if not 0 <= overlap < window - 2:
            raise ValueError(f"a window of {window} tokens cannot overlap by {overlap}")
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # A literal "<mask>" or "[SEP]" in a post is only text.
        if isinstance(tokenizer.pre_tokenizer, pre_tokenizers.BertPreTokenizer):
            # BERT would read "rent😭" as one unknown word, and so lose "rent".
            emoji = pre_tokenizers.Split(Regex(r"[\p{So}\p{Sk}]+"), "isolated")
            tokenizer.pre_tokenizer = pre_tokenizers.Sequence([emoji, tokenizer.pre_tokenizer])
        self.tokenizer = tokenizer
        self.window = window
        self.overlap = overlap
        self._open, self._close = tokenizer.encode("").ids

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        # Half of a cut emoji cannot be passed to the tokenizer. Its stand-in is one code point too.
        texts = [text if text.isascii() else _SURROGATE.sub("\ufffd", text) for text in texts]
        encodings = self.tokenizer.encode_batch(texts, add_special_tokens=False)
        return [self._encode(text, e.ids, e.offsets) for text, e in zip(texts, encodings, strict=True)]

    def _encode(self, text: str, ids: list[int], offsets: list[tuple[int, int]]) -> Encoded:
        words = _pairs([match.span() for match in _WORD.finditer(text)] if ids else [])
        # Only the ends of tokens are used: tokenizers disagree on whether a token starts at its space.
        first_token = np.searchsorted(_pairs(offsets)[:-1, 1], words[:, 0], side="right")
        return Encoded(words, first_token, self._windows(ids) if len(words) else ())

    def _windows(self, ids: list[int]) -> tuple[Window, ...]:
        """Cut into the fewest windows, of equal length, each answering up to the middle of an overlap."""
        stride = len(ids) - self.overlap
        count = max(1, -(-stride // (self.window - 2 - self.overlap)))
        before = self.overlap // 2
        edges = [0, *(before + stride * i // count for i in range(1, count)), len(ids)]
        windows = []
        for start, end in pairwise(edges):
            first = max(0, start - before)
            tokens = [self._open, *ids[first : end + self.overlap - before], self._close]
            windows.append(Window(np.array(tokens, np.int64), slice(1 + start - first, 1 + end - first)))
        return tuple(windows)


def _pairs(pairs: list[tuple[int, int]]) -> Ints:
    return np.fromiter(chain.from_iterable(pairs), np.int64, 2 * len(pairs)).reshape(-1, 2)
