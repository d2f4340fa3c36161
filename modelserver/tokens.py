"""Text to words, tokens and windows, the same in training and in serving."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, pre_tokenizers

from modelserver.scripts import MARKS, SIGN, UNSPACED

Ints = NDArray[np.int64]

_WORD = re.compile(rf"(?:[^\W{UNSPACED}]+|[{MARKS}]+)+|{SIGN}|[^\w\s]+")  # Each unspaced sign is a word.
_STOP = re.compile(r"[.!?…।][\"'”’)]?(?=\s)|[。！？\n]")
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
        ends = _pairs(offsets)[:-1, 1]
        first_token = ends.searchsorted(words[:, 0], side="right")
        stops = [match.end() for match in _STOP.finditer(text)] if len(ids) > self.window - 2 else []
        sentences = ends.searchsorted(stops, side="right").tolist()
        return Encoded(words, first_token, tuple(self._windows(ids, sentences)) if len(words) else ())

    def _windows(self, ids: list[int], sentences: list[int]) -> Iterator[Window]:
        """Cut into windows of like length, at the tokens that start `sentences`.

        Where none is near, two windows overlap, and each answers up to the middle of what they share.
        """
        room, overlap = self.window - 2, self.overlap
        first = start = 0  # The first token that the window reads, and the first that it answers for.
        while start < len(ids):
            stride = len(ids) - first - overlap
            count = -(-stride // (room - overlap))
            if count <= 1:
                stop = end = following = len(ids)
            else:
                aim = first + overlap - (-stride // count)
                near = slice(bisect(sentences, start + room // 3), bisect(sentences, first + room))
                if sentences[near]:
                    stop = end = following = min(sentences[near], key=lambda at: abs(at - aim))
                else:
                    stop, end, following = aim, aim - overlap + overlap // 2, aim - overlap
            tokens = np.array([self._open, *ids[first:stop], self._close], np.int64)
            yield Window(tokens, slice(1 + start - first, 1 + end - first))
            first, start = following, end


def _pairs(pairs: list[tuple[int, int]]) -> Ints:
    return np.fromiter(chain.from_iterable(pairs), np.int64, 2 * len(pairs)).reshape(-1, 2)
