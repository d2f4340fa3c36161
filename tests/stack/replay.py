"""A synthetic stream, and what must be the same however it is carried."""

import random
from datetime import timedelta

import msgspec
import numpy as np
from msgspec.structs import replace

from modelserver.bundle import Bundle
from streams import synthetic
from tests.support import VIEWS, stresswatch
from warehouse.store import Store

AWKWARD = (
    "房租又涨了，我压力很大",
    "the rent 😭😭 is killing me 👩‍👩‍👧",
    "",
    "I dread my exams\0",
    "rent &amp; <b>bills</b> keep me awake",
    "Work is fine. " * 1500 + "But I am so stressed about my surgery.",
)
POISON = (
    b'{"id": "cut", "text": "I am so stres',
    b'{"id": "typed", "time": "2025-03-04T00:00:00Z", "text": 17}',
    None,
    b"\xff\xfe\x00",
    b'{"id": "timeless", "text": "no time"}',
    b'{"id": "far", "time": "9999-01-01T00:00:00Z", "text": "out of range"}',
)
_SPANS = "SELECT id, text, author, starts, ends, names, categories FROM post_texts FINAL ORDER BY id"


def stream(copies=1):
    """The demo's posts, so many times as dense, in order. Some are edited a little later."""
    posts = sorted(
        (
            replace(post, id=f"{seed}-{post.id}")
            for seed in range(copies)
            for post in synthetic.demo_stream(seed)
        ),
        key=lambda post: post.time,
    )
    chooser = random.Random(0)
    for place in sorted(chooser.sample(range(len(posts) - 50), len(posts) // 100), reverse=True):
        posts.insert(place + 20, replace(posts[place], text=synthetic.ordinary(chooser)))
    return posts


def awkward(before):
    return [
        replace(before, id=f"awkward-{number}", text=text, time=before.time - timedelta(minutes=1))
        for number, text in enumerate(AWKWARD)
    ]


def write(path, posts):
    path.write_bytes(msgspec.json.Encoder().encode_lines(posts))
    return path


def outcome(store):
    """The spans, the counts and the alerts."""
    tables = {view: store.rows(f"SELECT * FROM {view} ORDER BY ALL") for view in VIEWS}
    totals = store.rows(
        "SELECT step, bucket, community, sum(authors) FROM total_counts GROUP BY ALL ORDER BY ALL"
    )
    return tables | {"spans": store.rows(_SPANS), "totals": totals}


def embedded(stack, posts, **values):
    """The outcome of `stresswatch run` with no services, under the stack's author key."""
    file, data = write(stack.folder / "embedded.jsonl", posts), stack.folder / "embedded"
    environment = stack.environment(clickhouse_url="", triton_url="", data=data, **values)
    stresswatch("run", file, env=environment)
    with Store(data) as store:
        return outcome(store)


def child_of(bundle):
    """Another model of the same line, which reads a little differently."""
    weights = {**bundle.weights, "heads.bias": bundle.weights["heads.bias"] + np.float32(0.1)}
    return Bundle(
        replace(bundle.card, parent=bundle.model_id), bundle.architecture, bundle.tokenizer, weights
    )
