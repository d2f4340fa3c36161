"""A new stressor's other wordings, found in unlabelled posts: ten labels seldom hold them all."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from modelserver.bioes import OUTSIDE
from modelserver.lexicon import split
from modelserver.phrases import PhraseVectors
from trainer import fit
from trainer.network import Network

_FEWEST_POSTS = 4
_LEAST_SHARE = 0.01  # Of the posts. A word that is rarer than this has not taken hold.
_LEAST_SUSPICION = 0.6  # Beside that of the labelled words.
_MOST_WORDS = 12
_POSTS_A_WORD = 16


def kindred(network: Network, labelled: Collection[str], texts: Sequence[str]) -> dict[str, int]:
    """Words that were rare and are now common, and that read as much like a stressor as the `labelled` ones.

    Each comes with the number of posts that use it. There are none unless a labelled word is such a word.
    """
    lexicon = PhraseVectors().lexicon
    users = defaultdict(list)
    for text in texts:
        for word in dict.fromkeys(split(text)):
            if lexicon.rows.get(word, lexicon.familiar) >= lexicon.familiar:
                users[word].append(text)
    least = max(_FEWEST_POSTS, _LEAST_SHARE * len(texts))
    common = Counter({word: len(posts) for word, posts in users.items() if len(posts) >= least})
    if not (known := [word for word in common if word in labelled]):
        return {}
    draw = random.Random(0)
    suspicion = {
        word: _suspicion(network, word, draw.sample(users[word], min(common[word], _POSTS_A_WORD)))
        for word in dict.fromkeys([*known, *dict(common.most_common(_MOST_WORDS))])
    }
    bar = _LEAST_SUSPICION * np.mean([suspicion[word] for word in known])
    return {word: common[word] for word, chance in suspicion.items() if chance >= bar}


def _suspicion(network: Network, word: str, texts: Sequence[str]) -> float:
    """The mean chance, by the word's own emissions, that it is in a span."""
    posts = fit.encode(network, texts)
    chances = [
        1 - float(output.emissions[place].softmax(-1)[OUTSIDE])
        for text, post, output in zip(texts, posts, fit.predict(network, posts), strict=True)
        for place, (start, end) in enumerate(post.words.tolist())
        if split(text[start:end]) == [word]
    ]
    return float(np.mean(chances or [0]))
