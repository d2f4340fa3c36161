"""Builds a lexicon from Empath and VADER, which are MIT-licensed, or from a user's own LIWC dictionary."""

import re
from collections import defaultdict
from pathlib import Path

from empath import Empath
from msgspec.structs import replace
from vaderSentiment.vaderSentiment import NEGATE, SentimentIntensityAnalyzer

from modelserver.errors import ModelError
from modelserver.media.lexicon import Lexicon

# In both, a word of several categories takes the first.
_FROM_EMPATH = {
    "work": ("work", "school", "college"),
    "physiological": ("health", "injury", "sleep"),
    "social": ("friends", "family"),
    "others": ("money", "law"),
    "affection": ("love", "affection", "wedding"),
}
_FROM_LIWC = {
    "work": ("work",),
    "physiological": ("bio", "body", "health", "physical"),
    "social": ("family", "friend"),
    "others": ("money", "home", "death"),
    "affection": ("love", "sexual"),
}
_LOVE_LIFE = (
    "boyfriend breakup cheating dating divorce ex girlfriend husband marriage partner relationship wife"
)
_LIWC_EMOTIONS = {"negemo": -2.0, "emo_neg": -2.0, "posemo": 2.0, "emo_pos": 2.0}
_MOST_WEIGHT = 4.0
_MOST_BYTES = 20_000_000
_WORD = re.compile(r"[a-z]+(?:-[a-z]+)*")


def open_lexicon() -> Lexicon:
    empath, vader = Empath().cats, SentimentIntensityAnalyzer()
    categories = {
        word: category
        for category, names in reversed(_FROM_EMPATH.items())
        for name in names
        for word in empath[name]
        if word not in empath["nervousness"]  # "Stress" and "anxiety" do not say what they are about.
    } | dict.fromkeys(_LOVE_LIFE.split(), "affection")
    emotions = {word: weight for word, weight in vader.lexicon.items() if _WORD.fullmatch(word)}
    emoticons = {
        face.lower(): weight
        for face, weight in vader.lexicon.items()
        if face not in emotions and not face.isalnum()
    }
    for emoji, description in vader.emojis.items():  # VADER, too, weighs an emoji by its name.
        if len(emoji) == 1 and (weight := sum(emotions.get(word, 0) for word in description.split())):
            emoticons[emoji] = round(max(-_MOST_WEIGHT, min(_MOST_WEIGHT, weight)), 1)
    return Lexicon(categories, emotions, emoticons, dict.fromkeys([*NEGATE, "no"], True))


def liwc_lexicon(path: Path) -> Lexicon:
    """The words of a LIWC .dic file. LIWC does not weigh emoticons, so those stay VADER's."""
    words = _read_dic(path)
    categories = {
        word: category
        for category, names in reversed(_FROM_LIWC.items())
        for name in names
        for word in words[name]
    }
    emotions = {word: weight for name, weight in reversed(_LIWC_EMOTIONS.items()) for word in words[name]}
    if not (categories and min(emotions.values(), default=0) < 0 and words["negate"]):
        raise ModelError(
            f"{path} lacks LIWC's categories. It needs words under negemo (or emo_neg), under negate, and "
            "under at least one of work, health, family and money."
        )
    negations = dict.fromkeys(words["negate"], True)
    return replace(open_lexicon(), categories=categories, emotions=emotions, negations=negations)


def _read_dic(path: Path) -> defaultdict[str, list[str]]:
    """Each category's words. Between two lines of % are numbered categories, and then words with numbers."""
    if path.stat().st_size > _MOST_BYTES:
        raise ModelError(f"{path} is over {_MOST_BYTES // 10**6} MB. Give --liwc a LIWC .dic file.")
    try:
        _, header, body = re.split(r"(?m)^[ \t]*%[ \t]*$", path.read_text("utf-8-sig").lower(), maxsplit=2)
    except UnicodeError:
        raise ModelError(f"{path} is not UTF-8 text. Save the dictionary as UTF-8.") from None
    except ValueError:
        raise ModelError(
            f"{path} does not list its categories between two lines of %. Give --liwc a LIWC .dic file."
        ) from None
    names = dict(re.findall(r"(?m)^[ \t]*(\d+)[ \t]+(\w+)", header))
    words = defaultdict(list)
    # Phrases, and entries that depend on the next word, do not have this form and are left out.
    for word, numbers in re.findall(r"(?m)^[ \t]*(\S+)((?:[ \t]+\d+)+)[ \t]*$", body):
        for number in numbers.split():
            words[names.get(number, "")].append(word)
    return words
