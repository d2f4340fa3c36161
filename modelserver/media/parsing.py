"""A sentence's word-association tree, from the phrases that TextBlob's shallow English parser finds."""

from collections.abc import Sequence

from textblob.en import parser

_JOINING = frozenset({"CC", "WRB", ",", ":"})  # The tags of words that can start another clause.


def heads(words: Sequence[str]) -> list[int]:
    """For each word, the place of the word that it hangs from. The root hangs from itself.

    A phrase's words hang from its last. A preposition hangs from the phrase before it, and its object from
    it. Other phrases hang from their clause's verb, and that verb from the one before.
    """
    tagged = parser.find_chunks(parser.find_tags(["I" if word == "i" else word for word in words]))
    parents = list(range(len(words)))
    phrases: list[tuple[int, str]] = []  # Each one's last word, and its kind.
    for place, (_, tag, chunk, _) in enumerate(tagged):
        if place + 1 == len(words) or not tagged[place + 1][2].startswith("I-"):
            first = phrases[-1][0] + 1 if phrases else 0
            parents[first:place] = [place] * (place - first)
            phrases.append((place, "joint" if tag in _JOINING else chunk[2:]))

    verbs = [number for number, (_, kind) in enumerate(phrases) if kind == "VP"] or [0]
    clause = 0
    for number, (head, kind) in enumerate(phrases):
        before, kind_before = phrases[number - 1] if number else (head, "")
        if clause + 1 < len(verbs) and number > verbs[clause]:
            following = verbs[clause + 1]
            is_subject = number + 1 == following and kind == "NP" and kind_before != "PP"
            clause += kind == "joint" or is_subject or number == following
        if number == verbs[clause]:
            parents[head] = phrases[verbs[max(0, clause - 1)]][0]
        elif number and (kind == "PP" or kind_before == "PP"):
            parents[head] = before
        else:
            parents[head] = phrases[verbs[clause]][0]
    return parents


def path(parents: Sequence[int], one: int, other: int) -> set[int]:
    """The words on the way from `one` to `other`, both included."""
    up, down = _ancestry(parents, one), _ancestry(parents, other)
    meeting = next(place for place in up if place in down)
    return {*up[: up.index(meeting)], *down[: down.index(meeting)], meeting}


def _ancestry(parents: Sequence[int], place: int) -> list[int]:
    line = [place]
    while parents[line[-1]] != line[-1]:
        line.append(parents[line[-1]])
    return line
