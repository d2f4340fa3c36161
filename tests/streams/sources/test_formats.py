"""The same posts, however they are saved."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import sys
import zipfile
from datetime import UTC, datetime
from types import SimpleNamespace

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streams.errors import InputError
from streams.sources import ReadOptions, open_source
from streams.sources.unpack import lines, zstd
from warehouse.records import Post, Reject

POSTS = [
    Post("a1", "Rent is due, again", datetime(2024, 3, 1, 10, 30, tzinfo=UTC), author="ann", likes=1400),
    Post("a2", 'Café; "finals" 💔\nand more', datetime(2024, 3, 14, 23, 0, tzinfo=UTC), author="bo", likes=0),
]
RECORDS = [
    {"id": p.id, "time": p.time.isoformat(), "text": p.text, "author": p.author, "likes": p.likes}
    for p in POSTS
]
HEADER, ROWS = list(RECORDS[0]), [list(record.values()) for record in RECORDS]
JSON_LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
seeded = settings(derandomize=True, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck))


def table(rows=(HEADER, *ROWS), **dialect) -> str:
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def workbook(**sheets) -> bytes:
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def parquet(records) -> bytes:
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), out := io.BytesIO())
    return out.getvalue()


DATED_ROWS = [
    [row[0], post.time.replace(tzinfo=None), *row[2:]] for row, post in zip(ROWS, POSTS, strict=True)
]
SAVED = {
    "json lines": JSON_LINES,
    "json lines, BOM, CRLF and blanks": "\ufeff\r\n" + JSON_LINES.replace("\n", "\r\n  \r\n"),
    "json lines, CR": JSON_LINES.replace("\n", "\r"),
    "array": json.dumps(RECORDS),
    "indented array": "\n" + json.dumps(RECORDS, indent=2),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "wrapped array": json.dumps({"title": "Export", "posts": RECORDS}, indent=2),
    "gzip": gzip.compress(JSON_LINES.encode(), mtime=0),
    "bzip2": bz2.compress(JSON_LINES.encode()),
    "xz": lzma.compress(table().encode()),
    "zstd in frames": b"".join(zstd.compress(line.encode()) for line in JSON_LINES.splitlines(True)),
    "csv": table(),
    "csv, CR": table(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "semicolons": "sep=;\n" + table(delimiter=";"),
    "tabs in UTF-16": table(delimiter="\t").encode("utf-16"),
    "titles and empty rows": table([["Posts"], ["Title", "Spring"], [], HEADER, ROWS[0], [""] * 5, ROWS[1]]),
    "usual names": table([["Post ID ", "Created At", "MESSAGE", "Username", "Like Count"], *ROWS]),
    "two files joined": table([HEADER, ROWS[0], HEADER, ROWS[1]]),
    "excel": workbook(Notes=[["Comment"], ["by hand"]], Posts=[["Export"], [], HEADER, *DATED_ROWS]),
    "excel in two sheets": workbook(March=[HEADER, ROWS[0]], Later=[HEADER, ROWS[1]]),
    "parquet": parquet([record | {"time": post.time} for record, post in zip(RECORDS, POSTS, strict=True)]),
    "parquet, compressed": gzip.compress(parquet(RECORDS), mtime=0),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_saved_form_gives_the_same_posts(read, form):
    assert read(SAVED[form]) == POSTS


@pytest.mark.parametrize("form", ["json lines", "csv", "gzip", "excel", "parquet"])
def test_standard_input_takes_every_format(monkeypatch, form):
    content = SAVED[form].encode() if isinstance(SAVED[form], str) else SAVED[form]
    reader, writer = os.pipe()
    os.write(writer, content)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=pipe))
        assert list(open_source("-", ReadOptions())) == POSTS


@pytest.mark.parametrize("start", [JSON_LINES.splitlines(True)[0], table([HEADER, ROWS[0]])])
def test_a_post_comes_out_while_its_pipe_is_still_open(monkeypatch, start):
    reader, writer = os.pipe()
    os.set_blocking(reader, False)  # Reading further than has arrived would fail, not hang.
    with os.fdopen(reader, "rb") as pipe, os.fdopen(writer, "wb", buffering=0) as out:
        out.write(start.encode())
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=pipe))
        source = open_source("-", ReadOptions())
        assert next(iter(source)) == POSTS[0]
        assert (source.size, source.position) == (None, len(start))


def test_zstd_with_the_two_gib_window_of_reddit_dumps(read):
    frame = bytearray(
        zstd.compress(JSON_LINES.encode(), options={zstd.CompressionParameter.content_size_flag: 0})
    )
    frame[5] = (31 - 10) << 3  # The window descriptor, as `zstd --long=31` writes it for a pipe.
    with pytest.raises(zstd.ZstdError):
        zstd.decompress(bytes(frame))
    assert read(bytes(frame)) == POSTS


def test_bad_json_lines_are_set_aside_by_line_and_never_quoted(read):
    good, time = JSON_LINES.splitlines(True)[0], RECORDS[0]["time"]
    bad = [
        '{"text": "secret',
        "null",
        '["secret"]',
        '{"text": "secret"}',
        '{"text": "secret", "time": "secret"}',
    ]
    bad += [json.dumps({"id": "x", "time": time, "text": text}) for text in (None, 7, ["secret"])]
    records = read("\n".join(bad) + "\n\n" + good, "posts.jsonl")
    assert records.pop() == POSTS[0]
    assert [(reject.line, reject.raw) for reject in records] == list(enumerate(bad, 1))
    assert not any("secret" in reject.reason for reject in records)


def test_what_python_writes_is_read(read):
    (post,) = read([RECORDS[0] | {"text": "cut \ud83d", "likes": float("nan"), "author": float("nan")}])
    assert (post.text, post.likes, post.author) == ("cut \ufffd", None, "")


def test_a_stray_quote_or_separator_costs_one_row(read):
    rows = [
        '1,2024-03-01,"never closed, sadly',
        "2,2024-03-01,fine",
        "3,2024-03-01,one, two",
        '4,2024-03-01,"a, b"',
    ]
    records = read("id,time,text\n" + "\n".join(rows))
    assert [r.line if isinstance(r, Reject) else r.text for r in records] == [2, "fine", 4, "a, b"]


def test_tabs_without_quoting_keep_their_quotation_marks(read):
    records = read('id\ttime\ttext\n1\t2024-03-01\t"Fine" he said\n2\t2024-03-01\t ok\n')
    assert [post.text for post in records] == ['"Fine" he said', " ok"]


def test_another_encoding_is_named_not_guessed(read):
    content = "id,time,text\n1,2024-03-01,café\n2,2024-03-01,tea\n".encode("cp1252")
    reject, post = read(content)
    assert "--encoding" in reject.reason and post.text == "tea"
    assert read(content, encoding="cp1252")[0].text == "café"


def test_columns_can_be_named(read):
    content = "Nr,Sent,Worry\n1,2024-03-01,rent\n"
    with pytest.raises(InputError, match=r"among Nr, Sent, Worry.*--column text=NAME"):
        read(content)
    (post,) = read(content, columns={"id": "Nr", "time": "Sent", "text": "worry"}, community="uni")
    assert (post.id, post.text, post.time.day, post.community) == ("1", "rent", 1, "uni")
    assert read([{"a": {"b": "rent"}}], columns={"text": "a.b"}, need_time=False)[0].text == "rent"


def test_a_folder_is_read_in_name_order_with_progress(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "a.CSV").write_text(table([HEADER, ROWS[0]]))
    (tmp_path / "b/c.jsonl.gz").write_bytes(gzip.compress(json.dumps(RECORDS[1]).encode()))
    (tmp_path / "b/totals.csv").write_text("week,total\n1,2\n")
    (tmp_path / "README.txt").write_text("About")
    source = open_source(str(tmp_path), ReadOptions())
    assert list(source) == POSTS
    assert source.position == source.size
    assert "totals.csv" in source.notes[0]


def test_an_x_archive_gives_its_tweets_and_not_its_messages(read, tmp_path):
    tweet = {"id_str": "7", "full_text": "rent &amp; bills", "created_at": "Wed Oct 19 20:07:25 +0000 2022"}
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.writestr(
            "data/tweets.js", "window.YTD.tweets.part0 = " + json.dumps([{"tweet": tweet}], indent=2)
        )
        archive.writestr("data/direct-messages.json", JSON_LINES)
    time = datetime(2022, 10, 19, 20, 7, 25, tzinfo=UTC)
    assert read(tmp_path / "archive.zip") == [Post("7", "rent & bills", time, "twitter", author="x-archive")]


@pytest.mark.parametrize("form", ["gzip", "bzip2", "xz", "zstd in frames", "array", "excel", "parquet"])
def test_a_file_cut_short_is_an_error(read, form):
    with pytest.raises(InputError, match="posts: "):
        read(SAVED[form][:-20])


@pytest.mark.parametrize(
    ("location", "options"),
    [
        ("missing.csv", {}),
        (".", {}),
        ("-", {"time_zone": "Mars"}),
        ("-", {"encoding": "x"}),
        ("-", {"columns": {"x": "y"}}),
    ],
)
def test_mistakes_are_reported_on_opening(monkeypatch, tmp_path, location, options):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError):
        open_source(location, ReadOptions(**options))


@seeded
@given(st.lists(st.text("ab\r\n\u2028", min_size=1)))
def test_lines_do_not_depend_on_how_the_text_arrives(chunks):
    assert list(lines(chunks)) == io.StringIO("".join(chunks), newline="").readlines()


@seeded
@given(st.lists(st.text() | st.sampled_from(["&amp; <p>a</p>", "[removed]", " a\r\nb "]), min_size=1))
def test_text_in_our_own_shape_is_untouched(read, texts):
    records = [{"id": str(number), "time": "2024-03-01", "text": text} for number, text in enumerate(texts)]
    for content in (
        records,
        json.dumps(records, ensure_ascii=False),
        table([HEADER[:3], *map(dict.values, records)]),
    ):
        assert [post.text for post in read(content)] == texts


@seeded
@given(
    st.sampled_from([form for form in SAVED if "excel" not in form]),
    st.integers(0, 10_000),
    st.binary(max_size=4),
)
def test_damage_gives_records_or_a_clear_error(read, form, place, junk):
    content = SAVED[form].encode() if isinstance(SAVED[form], str) else SAVED[form]
    place %= len(content)
    try:
        assert all(
            isinstance(record, Post | Reject)
            for record in read(content[:place] + junk + content[place + 2 :])
        )
    except InputError as error:
        assert "Rent" not in str(error)
