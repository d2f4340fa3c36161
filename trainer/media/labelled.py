"""A set of posts with a label each, as training and scoring take it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Protocol

from tqdm import tqdm

from modelserver.errors import ModelError
from modelserver.media import social

_AT_ONCE = 128
_MOST_LABELS = 20
_LONGEST_LABEL = 40


class Post(social.Counted, Protocol):
    @property
    def text(self) -> str: ...
    @property
    def image(self) -> str: ...


class LabelledSet:
    """Posts with an empty label serve only as their authors' history."""

    def __init__(self, name: str, posts: Sequence[tuple[Post, str]]) -> None:
        self.name = name
        self.history = social.History(post for post, _ in posts)
        self.posts = [post for post, label in posts if label]
        self.labels = [label for _, label in posts if label]
        self.image_faults = Counter[str]()
        if not self.labels:
            raise ModelError(
                f'{name} has no labels. A line looks like {{"text": "...", "label": "work"}}. '
                "Name another column with --column label=NAME."
            )
        if len(set(self.labels)) > _MOST_LABELS or max(map(len, self.labels)) > _LONGEST_LABEL:
            raise ModelError(
                f"{name} has more than {_MOST_LABELS} labels, or one of over {_LONGEST_LABEL} characters. "
                "Name the right column with --column label=NAME."
            )

    def batches(self) -> Iterator[tuple[list[str], list[str]]]:
        """The posts' texts and images, with progress on standard error."""
        with tqdm(desc=self.name, total=len(self.posts), unit="post", leave=False, disable=None) as progress:
            for start in range(0, len(self.posts), _AT_ONCE):
                batch = self.posts[start : start + _AT_ONCE]
                yield [post.text for post in batch], [post.image for post in batch]
                progress.update(len(batch))
