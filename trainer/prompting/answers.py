"""Asking about a post, and reading the reply strictly: nothing of it is passed on as text."""

import re
import unicodedata

from trainer.loop.offsets import cuts_a_word
from trainer.prompting.prompts import LONGEST_POST, Answer, Backend, Prompt, Unusable, quoted
from trainer.prompting.wording import Wording
from warehouse.labels import Mark

_MOST_PHRASES = 10
_LONGEST_PHRASE = 80
_BETWEEN_PHRASES = re.compile(r"[;；؛\n]")


def ask(backend: Backend, prompt: Prompt, text: str) -> Answer:
    try:
        if not text.strip():
            raise Unusable("empty post")
        if len(text) > LONGEST_POST:
            raise Unusable("too long")
        if "none" in prompt.wording.words:
            return Answer(spans=read_spans(backend.reply(prompt, text), prompt.wording, text))
        return backend.classify(prompt, text)
    except Unusable as reason:
        return Answer(unusable=str(reason))


def read_label(reply: str, wording: Wording) -> str:
    """The reply must be one label word, in any case and with any punctuation around it."""
    for label, word in wording.words.items():
        if _same(reply, word):
            return label
    raise Unusable("not a label word")


def read_spans(reply: str, wording: Wording, text: str) -> tuple[Mark, ...]:
    """Every mention of the reply's phrases. One phrase that is not in the post spoils the whole reply."""
    if _same(reply, wording.words["none"]):
        return ()
    phrases = set(filter(None, map(_bare, _BETWEEN_PHRASES.split(reply))))
    if not 0 < len(phrases) <= _MOST_PHRASES or max(map(len, phrases)) > _LONGEST_PHRASE:
        raise Unusable("not a list of short phrases")
    shown, marks = quoted(text).replace("’", "'"), list[Mark]()
    for phrase in sorted(phrases, key=lambda phrase: (-len(phrase), phrase)):
        pattern = " +".join(map(re.escape, quoted(phrase).replace("’", "'").split()))
        found = (match.span() for match in re.finditer(pattern, shown, re.IGNORECASE))
        if not (places := [place for place in found if not cuts_a_word(text, *place)]):
            raise Unusable("words not in the post")
        marks += [Mark(*at) for at in places if not any(m.start < at[1] and at[0] < m.end for m in marks)]
    return tuple(sorted(marks))


def _same(reply: str, word: str) -> bool:
    first, second = (unicodedata.normalize("NFKC", _bare(each)).casefold() for each in (reply, word))
    return first == second


def _bare(words: str) -> str:
    """Without the spaces, punctuation and Markdown at its ends. Vowel signs stay."""
    return words.strip("".join(c for c in set(words) if c == "`" or unicodedata.category(c)[0] in "PZC"))
