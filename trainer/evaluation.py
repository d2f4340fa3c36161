"""A served model's scores on labelled posts. Nothing here needs torch."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from modelserver.tagger import Tagger
from trainer import corpus, metrics
from trainer.labelled import Labelled

_AT_ONCE = 128
_PLACEHOLDER = "emptypost"  # SDCNL's text for a post with no body. It nearly always has the label suicide.


def evaluate(tagger: Tagger, posts: Sequence[Labelled], title: str) -> dict[str, float]:
    """Every score that the posts have labels for, with progress on standard error."""
    readings = []
    with tqdm(desc=title, total=len(posts), unit="post", leave=False, disable=None) as progress:
        for start in range(0, len(posts), _AT_ONCE):
            readings += tagger.tag([post.text for post in posts[start : start + _AT_ONCE]])
            progress.update(len(readings) - progress.n)
    return {name: round(value, 4) for name, value in metrics.score(posts, readings).items()}


def standard_sets(folder: Path) -> Iterator[tuple[str, list[Labelled]]]:
    """The test sets of the research data folder, by name."""
    for name in corpus.SPANS_TEST:
        yield name.replace("/", "_"), corpus.labelled_set(folder, name)
    for name in corpus.PUBLIC:
        posts = corpus.labelled_set(folder, f"{name}/test")
        yield name, posts
        if name == "sdcnl":
            yield "sdcnl_with_text", [post for post in posts if post.text != _PLACEHOLDER]
