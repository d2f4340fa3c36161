import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelserver.errors import ModelError
from trainer.loop import formats
from trainer.loop.offsets import Claim, from_code_points, locate
from warehouse.labels import Label, Mark

TEXT = "😭😭 the lockdown again"
OFFSETS = {"code-points": (7, 15), "utf-16": (9, 17)}


@pytest.fixture
def read(tmp_path):
    def reader(*records, array=False, **options):
        path = tmp_path / "labels.json"
        path.write_text(json.dumps(records) if array else "\r\n".join(map(json.dumps, records)), "utf-8-sig")
        return formats.read(path, **options)

    return reader


def spans(file):
    return [[label.text[mark.start : mark.end] for mark in label.spans] for label in file.labels]


def studio(text, *values, **annotation):
    result = [{"type": "labels", "value": value} for value in values]
    return {"id": 1, "data": {"text": text}, "annotations": [{"result": result, **annotation}]}


SHAPES = {
    "ours": lambda start, end: {"text": TEXT, "spans": [{"start": start, "end": end}]},
    "doccano": lambda start, end: {"id": 1, "text": TEXT, "label": [[start, end, "X"]], "Comments": []},
    "old doccano": lambda start, end: {"data": TEXT, "labels": [[start, end, "X"]]},
    "doccano relations": lambda a, b: {"text": TEXT, "entities": [{"start_offset": a, "end_offset": b}]},
    "label studio": lambda start, end: studio(TEXT, {"start": start, "end": end, "text": "lockdown"}),
    "json-min": lambda a, b: {"text": TEXT, "label": [{"start": a, "end": b, "text": "lockdown"}]},
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("unit", OFFSETS)
def test_a_span_after_two_emoji_is_recovered_under_both_conventions(read, shape, unit):
    assert spans(read(SHAPES[shape](*OFFSETS[unit]))) == [["lockdown"]]


def test_offsets_that_fit_both_conventions_are_refused_until_the_user_says(read):
    record = {"text": "😭😭😭😭 job tax due", "label": [[9, 12, "X"]]}
    with pytest.raises(ModelError, match=r"line 1: .*--offsets"):
        read(record)
    assert spans(read(record, unit="utf-16")) == [["job"]]
    assert spans(read(record, unit="code-points")) == [["tax"]]


@given(st.lists(st.sampled_from(["😭", "𝒜b", "job", "é", "rent", "so"]), min_size=1), st.data())
def test_a_span_is_recovered_or_refused_and_never_shifted(words, data):
    index = data.draw(st.integers(0, len(words) - 1))
    unit = data.draw(st.sampled_from(list(OFFSETS)))
    text, start = " ".join(words), sum(len(word) + 1 for word in words[:index])
    true = Mark(start, start + len(words[index]))
    claim = Claim(Mark(*(from_code_points(text, offset, unit) for offset in true[:2])))
    assert locate(text, [claim], unit) == (true,)
    try:
        assert locate(text, [claim], None) == (true,)
    except ValueError as error:
        assert "--offsets" in str(error)


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        ({"text": "secret", "spans": [{"start": 2, "end": 60}]}, "not within"),
        ({"text": "secret", "spans": [{"start": 4, "end": 2}]}, "not within"),
        ({"text": "secret rent", "spans": [{"start": 0, "end": 6, "text": "rent"}]}, "does not cover"),
        ({"text": "secret", "spans": [{"start": 0, "end": 6, "category": "x"}]}, "category"),
        ({"text": "secret", "spans": [{"start": "first", "end": 6}]}, "Expected `int`"),
        ({"text": "secret", "spans": [], "time": "yesterday"}, "ISO 8601"),
        ({"text": "secret", "labels": [["T1", "STRESSOR", "rent"]]}, "not in the text"),
        ({"text": "secret"}, "no labels"),
        ({"text": " ", "spans": []}, "empty"),
        ({"text": "secret" * 20_000, "spans": []}, "longer than"),
        (["secret"], "Expected `object`"),
    ],
)
def test_a_bad_record_is_reported_by_its_line_and_never_quoted(read, record, problem):
    good = {"text": "fine", "spans": []}
    with pytest.raises(ModelError, match=f"line 2: .*{problem}") as raised:
        read(good, record)
    assert "secret" not in str(raised.value)
    skipped = read(good, record, skip_bad=True)
    assert spans(skipped) == [[]]
    assert "line 2" in skipped.notes[0]


def test_one_span_inside_a_word_is_reported_and_a_file_of_them_refused(read):
    whole, cut = ({"text": "my exams loom", "spans": [{"start": 3 + n, "end": 8 + n}]} for n in (0, 1))
    assert "line 5" in read(*[whole] * 4, cut).notes[0]
    with pytest.raises(ModelError, match="look shifted"):
        read(whole, cut, cut)


def test_label_studio_gives_only_finished_annotations(read):
    value = {"start": 0, "end": 5, "text": "Rent ", "labels": ["Money"]}
    undone = {"data": {"text": "Rent is due"}, "predictions": [{"result": [{"value": value}]}]}
    file = read(
        studio("Rent is due", value), studio("Hi", was_cancelled=True), undone, studio("Hi"), array=True
    )
    assert [label.spans for label in file.labels] == [(Mark(0, 4, "", "money"),), ()]
    assert file.notes == ["Left out 2 tasks that nobody has labelled."]


def test_mise_gives_words_which_are_found_whole(read):
    text = "Homework, then work, then more work"
    twice = {"id": 3, "text": text, "labels": [["T1", "STRESSOR", "work"]] * 2}
    placed = {"text": text, "labels": [["T1", "STRESSOR", 5, 5, "work"]], "time_interval": 8}
    first, second = read(twice, placed, array=True).labels
    assert first.spans == (Mark(15, 19), Mark(31, 35))
    assert (second.spans, second.time) == ((Mark(31, 35),), datetime(2022, 1, 1, tzinfo=UTC))


@pytest.mark.parametrize("form", ["jsonl", "doccano", "label-studio", "mise"])
@pytest.mark.parametrize("unit", OFFSETS)
def test_an_export_is_read_back_as_it_was(tmp_path, form, unit):
    mark = Mark(7, 15, "", "" if form == "mise" else "daily life")
    time = datetime(2026, 1, 2, tzinfo=UTC)
    labels = [Label(TEXT, (mark,), "p1", "site", time, "a"), Label("One\u2028line", (), "p2", "", time)]
    (tmp_path / "out").write_bytes(formats.write(labels, form, unit))
    assert formats.read(tmp_path / "out") == (labels, [])


def test_a_mise_export_keeps_the_place_of_words_that_are_repeated(tmp_path):
    label = Label("Rent again, and the rent is late", (Mark(20, 24),))
    (tmp_path / "out").write_bytes(formats.write([label], "mise", next(iter(OFFSETS))))
    assert formats.read(tmp_path / "out").labels[0].spans == label.spans


@pytest.mark.parametrize("content", [b"", b"[", b"[]", b"\xff\xfe", b"[" * 100_000])
def test_a_file_that_holds_no_labels_is_refused(tmp_path, content):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(ModelError, match="bad"):
        formats.read(tmp_path / "bad")


def test_offsets_saved_as_floats_or_text_and_bare_carriage_returns_are_read(tmp_path):
    lines = [
        {"text": "the rent", "spans": [{"start": start, "end": end}]}
        for start, end in ((4.0, 8.0), ("4", "8"))
    ]
    (tmp_path / "labels.jsonl").write_bytes("\r".join(map(json.dumps, lines)).encode())
    assert spans(formats.read(tmp_path / "labels.jsonl")) == [["rent"], ["rent"]]
