import os
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from stresswatch import InputError, StoreError, Stresswatch
from tests.support import stresswatch


def test_the_documented_example_runs(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    first, *rest = done.stdout.splitlines() or [done.stderr]
    assert first.startswith("['rent'] 0.")
    assert rest == ["[{'posts': 1}]", "[]"]


def test_every_text_gets_a_line_and_a_bad_post_is_named(tmp_path):
    watch = Stresswatch(data=tmp_path)
    lines = watch.tag(["", "My exams are stressing me out.", {"id": "x", "text": "Lovely day."}, "[deleted]"])
    assert [line["id"] for line in lines] == ["0", "1", "x", "3"]
    assert [span["text"] for span in lines[1]["spans"]] == ["exams"]
    assert watch.tag([]) == []
    with pytest.raises(InputError, match="index 1"):
        watch.tag(["fine", 7])
    with pytest.raises(InputError, match="in a list"):
        watch.tag("one text")
    with pytest.raises(InputError, match="in a list"):
        watch.feed({"text": "one post"})
    with pytest.raises(InputError, match="settings file"):
        Stresswatch("no-such-settings.toml")


def test_a_file_and_dictionaries_fill_one_store_that_queries_cannot_change(tmp_path):
    watch = Stresswatch(data=tmp_path / "data")
    (tmp_path / "posts.csv").write_text(
        "id,time,text,community\na,2026-03-01 09:00,The rent scares me,it's\n"
    )
    assert watch.run(tmp_path / "posts.csv") == []
    watch.feed([{"id": "b", "time": datetime(2026, 3, 2, tzinfo=UTC), "text": "Hello"}, {"text": "no time"}])
    assert watch.sql("SELECT id FROM posts WHERE id LIKE '%' ORDER BY id;") == [{"id": "a"}, {"id": "b"}]
    assert watch.sql("SELECT id FROM posts WHERE community = {name:String}", name="it's") == [{"id": "a"}]
    assert watch.sql("SELECT count() AS n FROM rejects") == [{"n": 1}]
    with pytest.raises(StoreError):
        watch.sql("TRUNCATE TABLE post_readings")


@pytest.mark.parametrize(
    ("words", "expected"),
    [("tra", {"train", "trainer", "transfer"}), ("tag --mod", {"--model"}), ("run po", {"file,po"})],
)
def test_the_shell_completes_commands_and_flags(words, expected):
    asking = {"COMP_WORDS": f"stresswatch {words}", "COMP_CWORD": str(len(words.split()))}
    done = stresswatch(env=os.environ | asking | {"_STRESSWATCH_COMPLETE": "bash_complete"})
    assert {line.removeprefix("plain,") for line in done.stdout.split()} == expected
