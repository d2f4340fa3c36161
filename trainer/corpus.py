"""The research data folder, cut into training, development and unlabelled posts with no test text in them."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from modelserver.errors import ModelError
from trainer.labelled import Labelled, fingerprint, read

SPANS_TRAIN = ("stressor_spans/past_train", "stressor_spans/later")
SPANS_MORE = "stressor_spans/more"
"""Training posts too, where the folder has them."""
SPANS_DEV = "stressor_spans/past_dev"
SPANS_TEST = ("stressor_spans/past_test", "stressor_spans/2020")
PUBLIC = ("mise", "dreaddit", "depseverity", "multiwd", "sdcnl", "sad")
STREAMS = {
    "reddit_mh_posts/posts.jsonl.zst": "reddit_mh",
    "reddit_eatingdisorders/posts.jsonl.zst": "reddit_eatingdisorders",
    "tweets_mh/posts.jsonl.zst": "tweets_mh",
    "mvsa_single/posts.jsonl": "mvsa_single",
}
"""Each stream's file, and the prefix that its ids have in stressor_spans."""

_COLLECTED = {"multiwd": "2021-12-31", "sdcnl": "2021-12-31"}  # Their rows have no dates.
_DEV_PERCENT = 8
_LONGEST = 1500  # Characters of an unlabelled post. The tails of a few very long ones teach little.


@dataclass(frozen=True)
class Corpus:
    train: list[Labelled]
    dev: list[Labelled]
    unlabelled: list[Labelled]
    held_out: list[Labelled]
    """The posts with span labels of the communities that were held out."""


def load(folder: Path, before: str | None = None, hold_out: Collection[str] = ()) -> Corpus:
    """Read the data folder.

    `before`, an ISO date, leaves out everything from that day on. The communities in `hold_out` lose their
    labels, and their labelled texts are treated as test texts.
    """
    streams = [post for file, name in STREAMS.items() for post in _named(folder / "streams" / file, name)]
    public = {name: labelled_set(folder, f"{name}/train") for name in PUBLIC}
    severities = {post.text: post.severity for post in public.pop("depseverity")}
    public["dreaddit"] = [replace(post, severity=severities.get(post.text)) for post in public["dreaddit"]]
    others = [post for posts in public.values() for post in posts]

    sources = {post.id: post for post in streams + others}
    train, dev, test = (
        [_placed(post, sources) for name in names for post in labelled_set(folder, name)]
        for names in (training_sets(folder), (SPANS_DEV,), SPANS_TEST)
    )
    if unknown := set(hold_out) - {post.community for post in train}:
        raise ModelError(f"No labelled post is from {', '.join(sorted(unknown))}. Check the spelling.")
    held_out = [post for post in train + dev + test if post.community in hold_out]
    test += [post for name in PUBLIC for post in labelled_set(folder, f"{name}/test")]
    test += held_out + [post for post in others if post.community in hold_out]
    banned = _Texts(test)

    def usable(posts: list[Labelled]) -> list[Labelled]:
        early = (post for post in posts if before is None or (post.time or "") < before)
        return [post for post in early if post not in banned]

    train, dev, others = usable(train), usable(dev), usable(others)
    # A text with span labels stays on their side of the split; the other texts go by their hash.
    with_spans = _Texts(train + dev)
    drawn = [post for post in others if post not in with_spans and _drawn(post)]
    for_dev = _Texts(dev + drawn)
    return Corpus(
        train=[post for post in train + others if post not in for_dev],
        dev=dev + [post for post in others if post in for_dev],
        unlabelled=[Labelled(post.text[:_LONGEST]) for post in usable(streams) if post not in for_dev],
        held_out=held_out,
    )


def training_sets(folder: Path) -> tuple[str, ...]:
    return (
        (*SPANS_TRAIN, SPANS_MORE) if (folder / "labelled" / f"{SPANS_MORE}.jsonl").exists() else SPANS_TRAIN
    )


def labelled_set(folder: Path, name: str) -> list[Labelled]:
    """One labelled file of the data folder, such as "mise/test"."""
    source = name.split("/")[0]
    posts = _named(folder / "labelled" / f"{name}.jsonl", None if source == "stressor_spans" else source)
    return [replace(post, time=_COLLECTED[source]) for post in posts] if source in _COLLECTED else posts


class _Texts:
    """A set of posts that knows a copy by its text, and an excerpt by its id."""

    def __init__(self, posts: list[Labelled]) -> None:
        self._ids = {post.id for post in posts}
        self._texts = {fingerprint(post.text) for post in posts}

    def __contains__(self, post: Labelled) -> bool:
        return post.id in self._ids or fingerprint(post.text) in self._texts


def _named(path: Path, prefix: str | None) -> list[Labelled]:
    if not path.is_file():
        raise ModelError(f"{path} is missing. docs/models.md lists what the data folder must hold.")
    return [replace(post, id=f"{prefix}-{post.id}") if prefix else post for post in read(path)]


def _placed(post: Labelled, sources: dict[str | int, Labelled]) -> Labelled:
    """An excerpt with the community and time of the post that it was cut from."""
    source = sources.get(post.id, post)
    return replace(post, community=source.community, time=post.time or source.time)


def _drawn(post: Labelled) -> bool:
    return zlib.crc32(fingerprint(post.text).encode()) % 100 < _DEV_PERCENT
