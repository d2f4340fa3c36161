"""Label files: our JSON Lines, doccano's, Label Studio's and MISE's. A record's fields say which it is."""

import io
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from modelserver.errors import ModelError
from modelserver.readings import CATEGORIES
from trainer.loop.offsets import Claim, Unit, cuts_a_word, from_code_points, locate
from warehouse.labels import Label, Mark, fault
from warehouse.posts import ANY_PLATFORM

MOST_BYTES = 200_000_000
MOST_CHARACTERS = 100_000
MOST_SPANS = 1_000
_MOST_CUTTING = 0.25  # The share of posts in which a span may cut a word, as a slip of the mouse does.
_PROBLEMS_SHOWN = 10
_NO_CATEGORY = "stressor"
_PACKED = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"\x1f\x8b")  # xlsx or ods, xls, Parquet, gzip.
_OPENS_A_RECORD = re.compile(r"^[^\S\n]*\{", re.MULTILINE)
_AS_JSON = 'Save it as JSON Lines: one post a line, such as {"text": "...", ...} with its labels.'


class _Span(msgspec.Struct):
    """Ours, and Label Studio's."""

    start: int
    end: int
    text: str | None = None
    name: str | None = None
    category: str | None = None
    labels: list[str] = []


class _Entity(msgspec.Struct):
    start_offset: int
    end_offset: int
    label: str | int = ""


class _Result(msgspec.Struct):
    type: str = ""
    value: dict[str, Any] = {}


class _Annotation(msgspec.Struct):
    result: list[_Result]
    was_cancelled: bool = False


class _Record(msgspec.Struct):
    text: str
    id: str | int | None = None
    post: str | int | None = None
    platform: str | None = None
    author: str | int | None = None
    alert: str | None = None
    time: str | None = None
    period: str | None = None
    time_interval: Annotated[int, msgspec.Meta(ge=1, le=100)] | None = None
    spans: list[_Span] | None = None
    label: list[tuple[int, int, str] | _Span] | None = None
    entities: list[_Entity] | None = None
    labels: list[list[str | int]] | None = None
    annotations: list[_Annotation] | None = None
    annotation_id: int | None = None


class LabelFile(NamedTuple):
    """What a file held. `notes` are for the user: they name records and never quote them."""

    labels: list[Label]
    notes: list[str]


def read(path: Path, unit: Unit | None = None, *, skip_bad: bool | None = None) -> LabelFile:
    """Read JSON Lines or a JSON array. Unless told to `skip_bad` records, one of them refuses the file.

    `skip_bad` is None for a command that has no such flag.
    """
    labels, problems, cutting, undone = [], [], [], 0
    for place, raw in records(path):
        try:
            label = _label(msgspec.json.decode(raw, type=dict), unit)
        except (ValueError, OverflowError, RecursionError) as error:
            problems.append(f"{place}: {error}")
            continue
        if label is None:
            undone += 1
            continue
        labels.append(label)
        if cut := next((span for span in label.spans if cuts_a_word(label.text, *span[:2])), None):
            cutting.append(f"{place}: the span {cut.start}-{cut.end} starts or ends inside a word")
    if problems and not (skip_bad and labels):
        advice = "Correct or remove them." if skip_bad is None else "Correct them, or give --skip-bad."
        raise ModelError(_listed(f"{path} has bad records", problems, advice))
    if undone and not labels:
        raise ModelError(
            f"No task in {path} has an annotation. Submit some in Label Studio, and export again."
        )
    if not labels:
        raise ModelError(f'{path} has no labelled post. A line looks like {{"text": "...", "spans": []}}.')
    if len(cutting) > _MOST_CUTTING * len(labels):
        raise ModelError(_listed(f"The offsets in {path} look shifted", cutting, "Mark whole words."))
    notes = [
        problems and _listed("Left out", problems),
        cutting and _listed("Kept as given, though training takes whole words", cutting),
        undone and f"Left out {undone:,} tasks that nobody has labelled.",
    ]
    return LabelFile(labels, [note for note in notes if isinstance(note, str)])


def write(labels: Sequence[Label], form: str, unit: Unit, *, suggested: bool = False) -> bytes:
    """The file for jsonl, doccano, label-studio or mise. Label Studio gets `suggested` spans as such."""
    records = [_record(label, form, unit, suggested) for label in labels]
    if form in ("jsonl", "doccano"):
        return msgspec.json.Encoder().encode_lines(records)
    return msgspec.json.format(msgspec.json.encode(records)) + b"\n"


def _listed(title: str, faults: list[str], *advice: str) -> str:
    shown = (f"  {fault}" for fault in faults[:_PROBLEMS_SHOWN])
    return "\n".join([f"{title} ({len(faults):,}):", *shown, *advice])


def records(path: Path) -> Iterator[tuple[str, str | msgspec.Raw]]:
    """The JSON texts of a file of lines or of one array, each with its place in the file."""
    with path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise ModelError(f"{path} is larger than {MOST_BYTES:,} bytes. Split it.")
    if content.startswith(_PACKED):
        raise ModelError(f"{path} is a spreadsheet, or another packed file. {_AS_JSON}")
    try:
        text = content.decode("utf-8-sig")
        if text.lstrip().startswith("["):
            items = msgspec.json.decode(text, type=list[msgspec.Raw])
            return ((f"record {number}", item) for number, item in enumerate(items, 1))
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path} is not JSON in UTF-8 ({error}). Export it again as that.") from error
    if text.strip() and not _OPENS_A_RECORD.search(text):
        raise ModelError(f"{path} is CSV or plain text, not JSON. {_AS_JSON}")
    lines = io.StringIO(text, newline=None)
    return ((f"line {number}", line) for number, line in enumerate(lines, 1) if line.strip())


def _label(fields: dict[str, Any], unit: Unit | None) -> Label | None:
    data = fields.get("data")
    if isinstance(data, dict):  # A task of Label Studio.
        fields = data | {"annotations": fields.get("annotations", [])}
    elif isinstance(data, str):  # Earlier releases of doccano.
        fields = {"text": data} | fields
    record = msgspec.convert(fields, _Record, strict=False)  # Offsets saved as 17.0 or "17".
    if len(record.text) > MOST_CHARACTERS:
        raise ValueError(f"the text is longer than {MOST_CHARACTERS:,} characters")
    claims = _claims(record)
    if claims is None:
        return None
    if len(claims) > MOST_SPANS:
        raise ValueError(f"there are more than {MOST_SPANS:,} spans")
    is_ours = record.spans is not None
    spans = locate(record.text, claims, unit, prefer_code_points=is_ours)
    if problem := fault(record.text, spans):
        raise ValueError(problem)
    post = record.id if is_ours else record.post  # A tool's `id` is its own row number.
    platform = ANY_PLATFORM if record.platform is None else record.platform
    origin = ("" if post is None else str(post), platform, _time(record), record.alert or "")
    return Label(record.text, spans, *origin, author=str(record.author or ""))


def _claims(record: _Record) -> list[Claim] | None:
    if record.spans is not None:
        if any(span.category not in (None, "", *CATEGORIES) for span in record.spans):
            raise ValueError(f"a span's category is not one of {', '.join(CATEGORIES)}")
        return list(map(_claim, record.spans))
    if record.annotations is not None:
        done = [annotation for annotation in record.annotations if not annotation.was_cancelled]
        if not done:
            return None
        values = [result.value for result in done[-1].result if result.type == "labels"]
        return list(map(_claim, msgspec.convert(values, list[_Span])))
    if record.label is not None:
        return list(map(_claim, record.label))
    if record.entities is not None:
        return [_claim((one.start_offset, one.end_offset, str(one.label))) for one in record.entities]
    if record.labels is not None:
        if all(label and isinstance(label[0], int) for label in record.labels):
            return list(map(_claim, msgspec.convert(record.labels, list[tuple[int, int, str]])))
        return _mise_claims(record.text, record.labels)
    if record.annotation_id is not None:  # Label Studio's JSON-MIN leaves out an empty list.
        return []
    raise ValueError('there are no labels: a post with no stressor has "spans": []')


def _claim(span: tuple[int, int, str] | _Span) -> Claim:
    if isinstance(span, tuple):
        span = _Span(span[0], span[1], labels=[span[2]])
    kinds = (kind.lower() for kind in (span.category or "", *span.labels))
    category = next((kind for kind in kinds if kind in CATEGORIES), "")
    return Claim(Mark(span.start, span.end, span.name or "", category), span.text)


def _mise_claims(text: str, labels: list[list[str | int]]) -> list[Claim]:
    """MISE gives a span's words last. Each goes to their first place that is not taken, or the one given."""
    claims: list[Claim] = []
    for number, label in enumerate(labels[: MOST_SPANS + 1], 1):
        words = next((part.strip() for part in reversed(label) if isinstance(part, str)), "")
        pattern = rf"(?<![a-z]){re.escape(words)}(?![a-z])"
        places = [match.span() for match in re.finditer(pattern, text, re.IGNORECASE)] if words else []
        if not places:
            raise ValueError(f"the words of label {number} are not in the text")
        if positions := [part for part in label if isinstance(part, int)]:
            places.sort(key=lambda place: abs(len(text[: place[0]].split()) - positions[0]))
        taken = {claim.mark[:2] for claim in claims}
        start, end = next((place for place in places if place not in taken), places[0])
        claims.append(Claim(Mark(start, end), text[start:end], exact=True))
    return claims


def _time(record: _Record) -> datetime | None:
    if record.time_interval is not None:  # MISE counts half-years, and 1 is the second half of 2018.
        return datetime(2018 + record.time_interval // 2, 1 + record.time_interval % 2 * 6, 1, tzinfo=UTC)
    if record.period and (half := re.fullmatch(r"(20\d\d)H([12])", record.period)):
        return datetime(int(half[1]), 6 * int(half[2]) - 5, 1, tzinfo=UTC)
    if not record.time:
        return None
    try:
        time = datetime.fromisoformat(record.time)
    except ValueError:
        raise ValueError("the time is not in ISO 8601, such as 2025-03-01T12:00:00Z") from None
    if not 1970 <= time.year < 2200:
        raise ValueError("the time is not between the years 1970 and 2200")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _mise_span(text: str, mark: Mark) -> tuple[str | int, ...]:
    """Its words. Where the text has them more than once, the places of the first and last come before."""
    words = text[mark.start : mark.end]
    if text.lower().count(words.lower()) == 1:
        return (words,)
    first = len(text[: mark.start].split())
    return first, first + len(words.split()) - 1, words


def _record(label: Label, form: str, unit: Unit, suggested: bool) -> dict[str, Any]:
    text = label.text
    origin = {"platform": label.platform, "time": label.time, "alert": label.alert}
    spans = [
        (from_code_points(text, x.start, unit), from_code_points(text, x.end, unit), text[x.start : x.end], x)
        for x in label.spans
    ]
    if form == "jsonl":
        ours = [
            {"start": start, "end": end, "text": words}
            | {key: value for key, value in (("name", mark.name), ("category", mark.category)) if value}
            for start, end, words, mark in spans
        ]
        return {"id": label.post, **origin, "text": text, "spans": ours}
    data = {"text": text, "post": label.post, **origin}
    if form == "doccano":
        return data | {
            "label": [(start, end, mark.category or _NO_CATEGORY) for start, end, _, mark in spans]
        }
    if form == "mise":
        marks = enumerate(label.spans, 1)
        return data | {"labels": [(f"T{number}", "STRESSOR", *_mise_span(text, x)) for number, x in marks]}
    result = [
        {"from_name": "label", "to_name": "text", "type": "labels"}
        | {"value": {"start": start, "end": end, "text": words, "labels": [mark.category or _NO_CATEGORY]}}
        for start, end, words, mark in spans
    ]
    return {"data": data, "predictions" if suggested else "annotations": [{"result": result}]}
