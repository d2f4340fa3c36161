import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from streams.sources import ReadOptions, open_source


class Reading(list):
    """The records of a source, with its notes as one text."""

    notes: str


@pytest.fixture
def read(tmp_path: Path) -> Callable[..., Reading]:
    """Read a path, a file's text or bytes, or records as JSON Lines."""

    def read(content: Any, name: str = "posts", **options: Any) -> Reading:
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path = content if isinstance(content, Path) else tmp_path / name
        if not isinstance(content, Path):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        source = open_source(str(path), ReadOptions(**options))
        reading = Reading(source)
        reading.notes = "\n".join(source.notes)
        return reading

    return read
