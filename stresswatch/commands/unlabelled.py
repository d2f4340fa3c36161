"""The file behind --unlabelled."""

from itertools import islice
from pathlib import Path

from streams.errors import InputError
from streams.sources import ReadOptions, open_source
from warehouse.records import Post

_MOST_UNLABELLED = 5000


def file_texts(path: Path) -> list[str]:
    source = open_source(str(path), ReadOptions(need_time=False))
    try:
        posts = (record for record in source if isinstance(record, Post) and record.text)
        texts = [post.text for post in islice(posts, _MOST_UNLABELLED)]
    finally:
        source.close()
    if not texts:
        raise InputError(f"{path} has no post with a text. `stresswatch inspect` shows how a file is read.")
    return texts
