"""What the posts behind a rise say: its name, its wordings and its communities."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from streams.detection.history import History, Witness
from streams.detection.rises import Rise
from streams.naming import Namer, Stressor
from streams.words import spellings

MOST_WORDINGS = 8
HOME_SHARE = 0.8  # One community with this share of the authors holds the alert.


@dataclass(frozen=True)
class Evidence:
    """`stressor` is the catalogue's entry for the rise, whether or not the catalogue lists it yet."""

    witnesses: list[Witness]
    stressor: Stressor
    wordings: list[str]
    communities: list[str]
    home: str


def read_evidence(history: History, namer: Namer, rise: Rise, floor: int) -> Evidence | None:
    """None if the posts do not bear the rise out: too few authors, or mostly one text lightly changed."""
    start, end = rise.scale.time(rise.end - rise.window), rise.scale.time(rise.end)
    witnesses = history.witnesses(rise.term, start, end, rise.community)
    if _distinct_texts(witnesses) < max(floor, len(witnesses) / 2):
        return None
    if rise.is_phrase:
        spelt = _by_use(set(spellings(witness.text, rise.term)) for witness in witnesses[:20])
        wordings = [spelt[0][0]]
        named = namer.name(wordings)[0]
        if named is None:
            return None
        stressor_id, name = history.catalogue.head(named.id), named.name
        categories = [set(witness.categories) for witness in witnesses]
    else:
        own = [
            [
                span
                for span in zip(w.stressors, w.wordings, w.names, w.categories, strict=True)
                if span[0] == rise.term
            ]
            for w in witnesses
        ]
        stressor_id, name = rise.term, own[0][0][2]
        # A wording that fewer authors share could be a quotation from one of them.
        used = _by_use({span[1] for span in spans} for spans in own)
        wordings = [wording for wording, authors in used[:MOST_WORDINGS] if authors >= floor]
        categories = [{span[3] for span in spans} for spans in own]
    entry = history.catalogue.entries.get(stressor_id)
    if entry and entry.built_in:
        stressor = Stressor(entry.id, entry.name, entry.category, built_in=True)
    else:
        category = next((category for category, _ in _by_use(categories)), "other")
        stressor = Stressor(stressor_id, entry.name if entry else name, category, built_in=False)
    places = _by_use({witness.community} for witness in witnesses)
    home = places[0][0] if places[0][1] >= HOME_SHARE * len(witnesses) else ""
    communities = sorted(community for community, _ in places if community)
    return Evidence(witnesses, stressor, wordings or [stressor.name], communities, home)


def _by_use(uses: Iterable[set[str]]) -> list[tuple[str, int]]:
    return sorted(
        Counter(item for used in uses for item in used).items(), key=lambda pair: (-pair[1], pair[0])
    )


def _distinct_texts(witnesses: list[Witness]) -> int:
    """Texts long enough to tell, with four fifths of their phrases in common, count as one."""
    kept: list[frozenset[int]] = []
    for witness in witnesses:
        phrases = witness.phrases
        if len(phrases) < 12 or not any(
            len(phrases & other) >= 0.8 * max(len(phrases), len(other)) for other in kept
        ):
            kept.append(phrases)
    return len(kept)
