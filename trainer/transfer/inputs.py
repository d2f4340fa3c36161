"""The files of a transfer, read and checked before any model is loaded. Nothing here needs torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from modelserver.errors import ModelError
from modelserver.language import is_known, language_of
from trainer.labelled import Mention
from trainer.loop import formats
from trainer.loop.stored import as_posts
from trainer.transfer.tasks import TASKS, read_examples

MOST_POSTS = 100_000
_SAMPLE = 500  # Posts by which a file's language is judged.


class Item(NamedTuple):
    """A post with its class, or with its spans."""

    text: str
    label: int | tuple[Mention, ...]

    @property
    def kind(self) -> int:
        """Its class. Of a post with span labels, whether it has a span."""
        return self.label if isinstance(self.label, int) else int(bool(self.label))


class Posts(NamedTuple):
    source: Sequence[Item]
    """With those of the auxiliary languages."""
    target: Sequence[Item] = ()
    unlabelled: Sequence[str] = ()


def read_items(path: Path, task: str) -> tuple[list[Item], list[str]]:
    """A file's labelled posts, and the texts of the others. Posts with no text are left out."""
    if task == "spans":
        posts = as_posts(formats.read(path).labels)
        items, texts = [Item(post.text, post.spans or ()) for post in posts if post.text.strip()], []
    else:
        examples = [x for x in read_examples(path, task) if x.text.strip()]
        items = [Item(x.text, x.label) for x in examples if x.label is not None]
        texts = [x.text for x in examples if x.label is None]
    if len(items) + len(texts) > MOST_POSTS:
        raise ModelError(f"{path} has more than {MOST_POSTS:,} posts. Give a sample of them.")
    return items, texts


def read_posts(
    task: str, sources: Sequence[Path], target: Path | None, unlabelled: Sequence[str], language: str | None
) -> tuple[Posts, list[str]]:
    """The posts, and their languages with the target's first."""
    each = [read_items(path, task)[0] for path in sources]
    for path, items in zip(sources, each, strict=True):
        if not items:
            raise ModelError(f"No post in {path} has a label for {task}. A source must be labelled.")
    labelled, texts = read_items(target, task) if target else ([], [])
    posts = Posts([item for items in each for item in items], labelled, [*texts, *unlabelled])
    classes = TASKS.get(task, ("no span", "a span"))
    needed = set(range(len(classes))) if task in TASKS else {1}
    if missing := needed - {item.kind for item in posts.source}:
        raise ModelError(f"No source post is labelled {classes[min(missing)]!r}. Every class needs some.")
    kinds = {item.kind for item in labelled}
    if len(kinds) == 1 and (task in TASKS or kinds == {0}):
        raise ModelError(
            f"Every labelled post in {target} is labelled {classes[min(kinds)]!r}, and a model would learn "
            "to say that of all posts. Label some of another class, or give the posts as --unlabelled."
        )
    if not (texts := [*(item.text for item in labelled), *posts.unlabelled]):
        raise ModelError("There are no posts in the target language. Give --target, --unlabelled or both.")
    if not (language := language or language_of(texts[:_SAMPLE])) or not is_known(language):
        raise ModelError(
            "The target's language is not known. Give --language with a code such as sw, bn or zh."
        )
    others = (language_of([item.text for item in items[:_SAMPLE]]) for items in each)
    return posts, list(dict.fromkeys([language, *filter(None, others)]))
