"""Time, start-up and peak memory of the features through every interface, and then the peers.

    STACK_TOOLS=.tools python -m benchmarks.interfaces DATA [--only REGEX]

Needs `.[train,dev]`. Each feature runs on one post, which shows its start-up, on the usual size and on ten
times that. Those that train start at 40 posts, and take a tenth of the sizes. Without STACK_TOOLS,
Kafka and Triton are left out.
"""

import json
import os
import random
import re
import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import click
import psutil
import urllib3

from benchmarks import throughput
from benchmarks.measuring import Result, apart, command_line, lines, timed
from tests.stack.services import STRESSWATCH, Service, Stack, free_port, until
from warehouse.records import Post

START = datetime(2024, 1, 1, tzinfo=UTC)
VERY_LONG = 20_000  # Characters.
FEWEST_TO_LEARN = 40


class Sample(NamedTuple):
    """Posts, also as a file, and the data folder that `run` fills from it."""

    posts: list[dict[str, str]]
    file: Path
    data: Path

    @property
    def texts(self) -> list[str]:
        return [post["text"] for post in self.posts]

    def new(self, name: str) -> Path:
        return self.file.with_name(name)


Feature = Callable[[Sample], Result]


def draw(texts: list[str], characters: int, folder: Path, fewest: int = 1) -> Sample:
    """Posts ten minutes apart."""
    posts: list[dict[str, str]] = []
    for number, text in enumerate(cycle(texts)):
        when = START + timedelta(minutes=10 * number)
        posts.append(
            {"id": f"{folder.name}-{number}", "time": str(when), "text": text, "author": f"a{number}"}
        )
        if (characters := characters - len(text)) <= 0 and len(posts) >= fewest:
            break
    folder.mkdir()
    (folder / "posts.jsonl").write_text("".join(json.dumps(post) + "\n" for post in posts))
    return Sample(posts, folder / "posts.jsonl", folder / "data")


def kinds(data: Path, seed: int) -> dict[str, list[str]]:
    found = {}
    for kind, name in (("tweets", "tweets_mh"), ("Reddit", "reddit_mh_posts")):
        records = list(lines(data / "streams" / name / "posts.jsonl.zst"))
        chosen = random.Random(seed).sample(records, min(len(records), 20_000))
        found[kind] = [json.loads(record)["text"] for record in chosen]
    joined = "\n\n".join(found["Reddit"])
    return found | {"very long": [joined[at : at + VERY_LONG] for at in range(0, len(joined), VERY_LONG)]}


def cli(*arguments: str | Callable[[Sample], Path]) -> Feature:
    def measure(sample: Sample) -> Result:
        os.environ["STRESSWATCH_DATA"] = str(sample.data)
        return command_line(0, *(x(sample) if callable(x) else x for x in arguments))

    return measure


def python(method: str, sample: Sample) -> Result:
    from stresswatch import Stresswatch

    call = getattr(Stresswatch(data=sample.new(f"python-{method}")), method)
    return timed(lambda _: call(sample.posts), sample.texts, warm_up=False)


def served(services: list[Service], work: Callable[[], object]) -> Result:
    """The time of a client's work, and the memory of the servers after it."""
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    roots = [psutil.Process(service.process.pid) for service in services]
    size = sum(one.memory_info().rss for root in roots for one in (root, *root.children(recursive=True)))
    return Result(0, seconds, 0, size // 1024)


def http(route: str, sample: Sample) -> Result:
    """One client, one request at a time."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [STRESSWATCH, "serve", "--port", port, "--data", sample.data]
    console = Service(command, sample.new("serve.log"), f"{url}/api/panels")

    def ask(method: str, path: str, **body: Any) -> Any:
        response = urllib3.request(method, url + path, timeout=60, **body)
        assert response.status == 200, (path, response.status)
        return response

    try:
        console.wait()
        if route == "tag":
            return served(
                [console], lambda: [ask("POST", "/api/tag", json={"text": x}) for x in sample.texts]
            )
        return served([console], lambda: ask("GET", "/"))
    finally:
        console.stop()


def triton(stack: Stack, sample: Sample) -> Result:
    from stresswatch.serving import serving_bundle

    tagger = stack.settings.open_tagger(serving_bundle(stack.settings, None))
    return served([stack.triton], lambda: tagger.tag(sample.texts))


def kafka(stack: Stack, sample: Sample) -> Result:
    """From the first message sent to the last offset committed."""
    posts = [
        Post(x["id"], x["text"], datetime.fromisoformat(x["time"]), author=x["author"]) for x in sample.posts
    ]
    return served(stack.workers, lambda: (stack.send(posts), until(lambda: not stack.backlog(), 3600)))


def stream_features(stack: Stack | None) -> dict[str, Feature]:
    """Those whose cost could depend on the kind of post."""
    features = {
        "`tag`": cli("tag", lambda sample: sample.file),
        "`run`": cli("run", lambda sample: sample.file),
        "Python `tag`": partial(apart, python, "tag"),
        "Python `feed`": partial(apart, python, "feed"),
        "HTTP `/api/tag`": partial(http, "tag"),
    }
    return features | ({"Triton": partial(triton, stack), "Kafka": partial(kafka, stack)} if stack else {})


def other_features() -> dict[str, Feature]:
    """They work on the store that `run` has filled, or on the same file."""
    return {
        "`run` again": cli("run", lambda sample: sample.file),
        "`inspect`": cli("inspect", lambda sample: sample.file),
        "`alerts`": cli("alerts"),
        "`sql`": cli("sql", "SELECT stressor, count() FROM mentions GROUP BY 1"),
        "`catalogue`": cli("catalogue", "list"),
        "`report`": cli("report", "--out", lambda sample: sample.new("report.html")),
        "`backup`": cli("backup", lambda sample: sample.new("backup.zip")),
        "`restore`": cli("restore", lambda x: x.new("backup.zip"), "--data", lambda x: x.new("restored")),
        "HTTP overview": partial(http, "overview"),
        "`forget`": cli("forget", "--author", "a0"),
    }


def labelled(sample: Sample, every: int = 1, field: str = "spans") -> Path:
    """Labels that mean nothing, which cost as much to learn: the longest word, or yes and no in turn."""
    records = []
    for number, post in enumerate(sample.posts[::every]):
        words = sorted(re.finditer(r"\w+", post["text"]), key=lambda word: len(word[0]))[-1:]
        spans = [{"start": word.start(), "end": word.end()} for word in words]
        records.append(json.dumps(post | {field: spans if field == "spans" else number % 2}) + "\n")
    (path := sample.new(f"{field}-{every}.jsonl")).write_text("".join(records))
    return path


def questionnaire(sample: Sample) -> Result:
    """A simulated person for every 25 posts. Each writes about 40."""
    study, people = sample.new("study"), str(max(8, len(sample.posts) // 25))
    command_line(0, "questionnaire", "simulate", study, "--people", people)
    learning = ("--train", study / "train", "--answers", study / "train.txt", "--classifier", "ordinal")
    return command_line(0, "questionnaire", "estimate", study / "test", *learning)


def offline_features(data: Path) -> dict[str, Feature]:
    """Those that train a model, and what goes with them."""

    def file(sample: Sample) -> Path:
        return sample.file

    def new(name: str) -> Callable[[Sample], Path]:
        return lambda sample: sample.new(name)

    classed = partial(labelled, field="label")
    swahili = str(data / "labelled" / "dreaddit_swahili" / "train.jsonl")
    transfer = ("--task", "stress", "--encoder", "small", "--source", classed, "--target", swahili)
    return {
        "`labels import`": cli("labels", "import", labelled),
        "`evaluate`": cli("evaluate", labelled),
        "`adapt`": cli("adapt", partial(labelled, every=25), "--unlabelled", file, "--out", new("adapted")),
        "`transfer`": cli("transfer", *transfer, "--out", new("transferred")),
        "`prompt`": cli("prompt", partial(labelled, every=25), "--model", "google/flan-t5-small"),
        "`train --media`": cli("train", classed, "--media", "--out", new("media")),
        "`tag --media-model`": cli("tag", file, "--media-model", new("media")),
        "`questionnaire`": questionnaire,
    }


def print_rows(features: dict[str, Feature], kind: str, samples: list[Sample], only: str) -> None:
    for name, measure in features.items():
        if re.search(only, f"{name} {kind}"):
            one, usual, large = map(measure, samples)
            times = f"{one.seconds:.2f} | {usual.seconds:.2f} | {large.seconds:.2f}"
            growth = f"{large.seconds / usual.seconds:.1f} | {usual.megabytes:.0f} → {large.megabytes:.0f}"
            click.echo(f"| {name} | {kind} | {len(samples[1].posts):,} | {times} | {growth} |")


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--size", default=200_000, show_default=True, help="The usual size, in characters.")
@click.option("--only", default="", help="A pattern for the rows to run. The peers' is named `peers`.")
@click.option("--seed", default=1, show_default=True)
@click.pass_context
def main(context: click.Context, data: Path, size: int, only: str, seed: int) -> None:
    click.echo(f"`--help`: {min(command_line(0, '--help').seconds for _ in range(3)):.2f} s\n")
    click.echo("| feature | input | usual posts | one post, s | usual, s | ten times, s | ratio | peak MB |")
    click.echo("|---" * 8 + "|")
    with ExitStack() as held:
        scratch, stack = Path(held.enter_context(TemporaryDirectory())), None
        if os.environ.get("STACK_TOOLS"):
            (stack := held.enter_context(Stack(scratch / "stack"))).start_all()
        streaming, texts = stream_features(stack), kinds(data, seed)
        groups = (
            (streaming, "tweets", size, 1),
            (streaming | other_features(), "Reddit", size, 1),
            (streaming, "very long", size, 1),
            (offline_features(data), "tweets", size // 10, FEWEST_TO_LEARN),
            ({"`topics`": cli("topics", lambda sample: sample.file)}, "Reddit", size, FEWEST_TO_LEARN),
        )
        for number, (features, kind, usual, fewest) in enumerate(groups):
            samples = [
                draw(texts[kind], n, scratch / f"{number}-{n}", fewest) for n in (1, usual, 10 * usual)
            ]
            print_rows(features, kind, samples, only)
            for sample in samples:
                shutil.rmtree(sample.file.parent)
    if re.search(only, "peers"):
        context.invoke(throughput.main, path=data / "streams" / "reddit_mh_posts" / "posts.jsonl.zst")


if __name__ == "__main__":
    main()
