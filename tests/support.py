"""Invented streams, and a quick way through the real stages and store."""

import random
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from modelserver.readings import Clinical, Reading, Span
from streams import synthetic
from streams.detection.rises import Sensitivity
from streams.stages import Stages
from warehouse.alerts import list_alerts
from warehouse.records import Post

START = datetime(2021, 1, 4, tzinfo=UTC)  # A Monday.
NOW = datetime(2040, 6, 1, 12, tzinfo=UTC)  # Ahead of the real clock, by which ClickHouse's own TTL runs.
VIEWS = (
    "posts",
    "mentions",
    "stressors_daily",
    "categories_daily",
    "communities_daily",
    "alerts",
    "catalogue",
)
STRESSWATCH = str(Path(sys.executable).with_name("stresswatch"))
KNOWN = [wording for _, wordings in synthetic.ORDINARY.values() for wording in wordings]

_ids = count()


class ListTagger:
    """Tags the wordings that it is given and no others, so that a test decides what the model knows."""

    def __init__(self, *more, model_id="listed"):
        self.model_id = model_id
        self.calls = 0
        wordings = sorted([*KNOWN, *more], key=len, reverse=True)
        self._pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, wordings))})\b")

    def tag(self, texts):
        self.calls += len(texts)
        return [self._read(text) for text in texts]

    def _read(self, text):
        spans = tuple(Span(*found.span(), found[0], "other", 0.9) for found in self._pattern.finditer(text))
        return Reading(spans, 0.9 if spans else 0.1, ("social",), Clinical(0.8, "mild", 0.1))


def post(day, text, author=None, community="campus", **fields):
    number = next(_ids)
    author = f"author-{number}" if author is None else author
    return Post(f"p{number}", text, START + timedelta(days=day), community=community, author=author, **fields)


def calm(days, each_day=20, seed=0, **fields):
    chooser = random.Random(seed)
    days = range(days) if isinstance(days, int) else days
    return [post(day, synthetic.ordinary(chooser), **fields) for day in days for _ in range(each_day)]


def complaints(wording, days, each_day=1, seed=0, write=synthetic.complaint, **fields):
    chooser = random.Random(f"{wording} {seed}")
    return [post(day, write(wording, chooser), **fields) for day in days for _ in range(each_day)]


def in_order(*streams):
    return sorted((one for stream in streams for one in stream), key=lambda one: one.time)


def stages_for(store, tagger=None, now=NOW, clinical=False, **sensitivity):
    tagger = tagger or ListTagger("zorblat", "quenfy")
    return Stages(store, lambda: tagger, Sensitivity(**sensitivity), clinical=clinical, clock=lambda: now)


def feed(store, records, tagger=None, batch=2000, ticks=False, **options):
    """One run, without the agents. `ticks` closes windows after each batch, as on a live stream."""
    stages = stages_for(store, tagger, **options)
    for start in range(0, len(records), batch):
        admitted = stages.admit(records[start : start + batch])
        stages.store(admitted, stages.tag(admitted))
        if ticks:
            stages.close(final=False)
    stages.close(final=True)
    return stages.tally


def raised(store):
    """Each alert's kind, stressor, and the last day of its window."""
    return [(a.kind, a.stressor, (a.time - START - timedelta(seconds=1)).days) for a in list_alerts(store)]


def views(store):
    return {view: store.rows(f"SELECT * FROM {view} ORDER BY ALL") for view in VIEWS}


def stresswatch(*arguments, check=True, **options):
    done = subprocess.run([STRESSWATCH, *map(str, arguments)], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == check, done.stderr
    return done
