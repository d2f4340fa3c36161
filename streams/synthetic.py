"""Invented posts, for the demo and for planting stressors in a backtest. No person wrote any of them."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from warehouse.records import Post

_COMPLAINTS = (
    "I'm so stressed about {}",
    "I can't stop worrying about {}",
    "I keep lying awake because of {}",
    "Honestly I don't know how to cope with {}",
    "I had a panic attack over {} this morning",
    "My anxiety has been through the roof since {}",
    "I broke down in tears thinking about {}",
    "Dealing with {} has worn me out",
    "I feel sick whenever I think about {}",
    "Everything with {} is too much for me",
    "I'm really scared of what {} will mean for me",
    "Is anyone else losing their mind over {}",
    "I was doing fine until {} and now I'm a wreck",
    "The thought of {} makes my chest tight",
    "I'm at my limit with {}",
    "Between {} and the rest of it I can barely breathe",
)
_MENTIONS = (
    "Had a lovely time with {} this weekend",
    "Has anyone here tried {}",
    "I'm really looking forward to {}",
    "My cousin told me about {} and it sounds fun",
    "Spent the evening enjoying {}",
    "Just read a nice piece on {}",
    "So glad I discovered {}",
    "We talked about {} over lunch",
    "Highly recommend {} to anyone with a free afternoon",
    "The best part of my week was {}",
)
_OPENINGS = (
    *("",) * 4,
    *("Long day. ", "Hello all. ", "First time posting. ", "Need to get this out. ", "Quick one. "),
    *("Not sure where else to say it. ", "Here I am again. ", "Bear with me. ", "Late night thoughts. "),
    *(
        "Small update. ",
        "Typing this on my phone. ",
        "Okay, so. ",
        "Sorry for the ramble. ",
        "Hey everyone. ",
    ),
)
_CLOSINGS = (
    *("",) * 4,
    *(" Any advice?", " Thanks for reading.", " Anyone else?", " That is all.", " Just wanted to share."),
    *(" Let me know what you think.", " More later.", " Hope your week is going okay.", " Anyway."),
    *(" Had to tell somebody.", " Take care, all.", " What would you do?", " Off to make some tea."),
)

# Each ordinary stressor's weight and wordings.
ORDINARY = {
    "exams": (5, ("my exams", "finals", "the midterm")),
    "rent": (4, ("rent", "the rent", "paying rent")),
    "job": (5, ("work", "my job")),
    "boss": (3, ("my boss", "my manager")),
    "job loss": (2, ("being laid off", "losing my job", "getting fired")),
    "debt": (2, ("my debt", "credit card debt")),
    "breakup": (3, ("the breakup", "our break up")),
    "parents": (3, ("my parents", "my mom", "my dad")),
    "loneliness": (3, ("loneliness", "having no friends", "being so alone")),
    "moving": (1, ("moving", "the move")),
    "surgery": (1, ("my surgery", "the operation")),
}
_PASTIMES = (
    "gardening",
    "the library",
    "board games",
    "baking bread",
    "a long walk",
    "jazz",
    "pottery",
    "the zoo",
)

DEMO_STRESSOR = "wildfire"
DEMO_START = datetime(2025, 3, 3, tzinfo=UTC)
DEMO_ONSET = DEMO_START + timedelta(days=60)
_DEMO_DAYS = 72
_DEMO_COMMUNITIES = ("demo-campus", "demo-town", "demo-valley")
_DEMO_WORDINGS = ("the wildfire", "the wildfires", "the wildfire smoke")
_DEMO_HARMLESS = "the lantern festival"


def complaint(wording: str, chooser: random.Random) -> str:
    """A post whose author is stressed by `wording`."""
    return _dress(chooser.choice(_COMPLAINTS).format(wording), chooser)


def harmless(wording: str, chooser: random.Random) -> str:
    """A post that mentions `wording` with no stress about it."""
    return _dress(chooser.choice(_MENTIONS).format(wording), chooser)


def _dress(sentence: str, chooser: random.Random) -> str:
    stop = "?" if sentence.startswith(("Is ", "Has ")) else "."
    return f"{chooser.choice(_OPENINGS)}{sentence}{stop}{chooser.choice(_CLOSINGS)}"


def ordinary(chooser: random.Random) -> str:
    """A post of a calm day."""
    if chooser.random() < 0.3:
        return harmless(chooser.choice(_PASTIMES), chooser)
    weights, wordings = zip(*ORDINARY.values(), strict=True)
    return complaint(chooser.choice(chooser.choices(wordings, weights)[0]), chooser)


def demo_stream(seed: int = 0) -> Iterator[Post]:
    """Ten weeks of ordinary stressors, a harmless festival, and a wildfire that takes hold at the end."""
    chooser = random.Random(seed)
    for day in range(_DEMO_DAYS):
        midnight = DEMO_START + timedelta(days=day)
        drafts = [
            (ordinary(chooser), chooser.choice(_DEMO_COMMUNITIES)) for _ in range(chooser.randint(24, 36))
        ]
        if 40 <= day < 46:
            drafts += [(harmless(_DEMO_HARMLESS, chooser), "demo-town") for _ in range(5)]
        burning = min((midnight - DEMO_ONSET).days + 1, 7)
        drafts += [
            (complaint(chooser.choice(_DEMO_WORDINGS), chooser), "demo-valley") for _ in range(burning)
        ]
        chooser.shuffle(drafts)
        seconds = sorted(chooser.sample(range(86400), len(drafts)))
        for number, ((text, community), second) in enumerate(zip(drafts, seconds, strict=True)):
            time, author = midnight + timedelta(seconds=second), f"invented-{chooser.randrange(1500)}"
            yield Post(f"{day}-{number}", text, time, "synthetic", community, author, "en")
