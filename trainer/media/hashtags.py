"""The paper's labelling: a post's hashtags say whether its author is stressed, and by what."""

import re
from collections.abc import Iterator

from modelserver.media.lexicon import NONE, Lexicon

# A link, which is kept, or Weibo's #话题#, or the usual #tag.
_HASHTAG = re.compile(
    r"(?P<link>https?://\S+)"
    r"|[#＃](?=[^#＃\s]{0,40}[\u3400-\u9fff])(?P<closed>[^#＃\n]{1,40}(?<!\s))[#＃]"
    r"|(?<!&)[#＃](?!\d+\b)(?P<open>\w+)(?:[#＃](?!\w))?"
)
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\d)(?=[A-Za-z])")
_SHORTEST_PART = 4  # Of a hashtag that runs two words together. Shorter ones are found by chance.
_LONGEST_PAIR = 40


def label(text: str, lexicon: Lexicon, *, needs_feeling: bool = True) -> str | None:
    """A category, `none`, or None where the hashtags are missing or do not settle it.

    In the paper a hashtag of one category is enough. With `needs_feeling`, one must also be a negative
    word: #work alone says no more than where the author is.
    """
    tags = [tag for match in _HASHTAG.finditer(text) if (tag := match["closed"] or match["open"])]
    if not tags:
        return None
    found = [list(_words(tag, lexicon)) for tag in tags]
    denied = [words for words in found if any(map(lexicon.negates, words))]
    if any(lexicon.category(word) or lexicon.emotion(word) for words in denied for word in words):
        return None  # #NoStress and #NotHappy point opposite ways.
    categories = {category for words in found for word in words if (category := lexicon.category(word))}
    upset = any(lexicon.emotion(word) < 0 for words in found for word in words)
    if not categories:
        return "others" if upset else NONE
    return categories.pop() if len(categories) == 1 and (upset or not needs_feeling) else None


def without_hashtags(text: str) -> str:
    """A model that saw them would learn only to read the label."""
    return re.sub(r"[ \t]{2,}", " ", _HASHTAG.sub(lambda match: match["link"] or " ", text)).strip()


def _words(tag: str, lexicon: Lexicon) -> Iterator[str]:
    """The words of #ExamStress, #exam_stress or #examstress."""
    for word in lexicon.tokens(_CAMEL.sub(" ", tag)):
        cuts = range(_SHORTEST_PART, len(word) - _SHORTEST_PART + 1) if len(word) <= _LONGEST_PAIR else ()
        pairs = ((word[:cut], word[cut:]) for cut in cuts if not lexicon.knows(word))
        yield from next((pair for pair in pairs if all(map(lexicon.knows, pair))), (word,))
