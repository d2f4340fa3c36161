import gzip
import io
import json
import zipfile

import openpyxl
import pytest

from streams.errors import InputError
from streams.sources import limits
from streams.sources.unpack import lines, zstd

GOOD = '{"id": "1", "time": "2024-01-31", "text": "rent"}\n'


def test_a_post_may_reach_the_limit_and_not_pass_it(read):
    text = "é" * limits.POST_CHARACTERS
    post, reject = read(f"text\n{text}\n{text}!\n", need_time=False)
    assert post.text == text
    assert "100,000" in reject.reason


@pytest.mark.parametrize(("head", "good"), [(GOOD, GOOD), ("id,time,text\n", "1,2024-01-31,rent\n")])
def test_a_line_past_the_limit_is_set_aside_and_reading_goes_on(read, head, good):
    *_, reject, post = read(head + "x" * (limits.RECORD_CHARACTERS + 200_000) + "\n" + good)
    assert (reject.line, post.text) == (2, "rent")
    assert "16,000,000" in reject.reason and len(reject.raw) <= 1_000_000


def test_a_line_without_end_stops_the_reading():
    with pytest.raises(InputError, match="a line runs on"):
        list(lines(iter(lambda: "x" * 65_536, "")))


def test_a_value_past_the_limit_in_a_document_is_refused(read):
    with pytest.raises(InputError, match="16,000,000"):
        read(json.dumps([{"text": "x" * (limits.RECORD_CHARACTERS + 200_000)}]))


def test_an_array_may_be_longer_than_a_line(read):
    assert len(read(json.dumps([json.loads(GOOD) | {"more": "x" * 10_000}] * 2000))) == 2000


def test_deep_nesting_is_refused(read):
    deep = '{"a":' + "[" * 100_000 + "]" * 100_000 + "}"
    reject, post = read(deep + "\n" + GOOD)
    assert "nested" in reject.reason and post.text == "rent"
    with pytest.raises(InputError, match="nested"):
        read(f"[{deep}]")


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_a_decompression_bomb_is_refused(read, compress):
    with pytest.raises(InputError, match="500 times"):
        read(compress(b" " * 30_000_000), "posts.jsonl")


@pytest.mark.parametrize("name", ["posts.zip", "posts.xlsx"])
def test_a_zip_bomb_is_refused(read, name):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("posts.csv", " " * 30_000_000)
    with pytest.raises(InputError, match="500 times"):
        read(out.getvalue(), name)


def test_a_sheet_with_a_cell_far_away_is_refused(read):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["CA1000000"] = "text", "x"
    book.save(out := io.BytesIO())
    with pytest.raises(InputError, match="reaches CA1000000"):
        read(out.getvalue())
