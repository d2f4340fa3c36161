"""Throughput, latency and memory through Kafka, Triton and a ClickHouse server, beside the embedded path's.

    STACK_TOOLS=.tools python -m benchmarks.stack

Everything shares this machine's cores. Rates are taken between the first stored batch and the last, so
they leave out starting up and the last closing.
"""

import random
import signal
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import count, islice
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory

import click
import psutil
from msgspec.structs import replace

from streams import synthetic
from streams.sources import ReadOptions, open_source
from tests.stack import replay
from tests.stack.services import Service, Stack, until
from warehouse.metrics import STAGES
from warehouse.records import Post
from warehouse.store import Store

_MOST_WAITING = 30_000  # Messages. The mock broker keeps about 5 MB a partition.
_NEW_WORDING_EVERY = 50  # Posts, so that a cache without a bound would show.


def invented(texts: Sequence[str] = ()) -> Iterator[Post]:
    """Short posts, or these texts over and over, at a hundred a second of event time."""
    chooser = random.Random(0)
    for number in count():
        text = texts[number % len(texts)] if texts else synthetic.ordinary(chooser)
        when = synthetic.DEMO_START + timedelta(seconds=number / 100)
        yield Post(str(number), text, when, "synthetic", "town", f"invented-{chooser.randrange(10**6)}", "en")


def rate(store: Store) -> float:
    batches = store.rows("SELECT written, count() FROM post_keys FINAL GROUP BY written ORDER BY written")
    return sum(size for _, size in batches[1:]) / (batches[-1][0] - batches[0][0]) * 1e9


def processes(*services: Service) -> list[psutil.Process]:
    roots = [psutil.Process(service.process.pid) for service in services]
    return [process for root in roots for process in (root, *root.children(recursive=True))]


def parts(stack: Stack) -> dict[str, list[psutil.Process]]:
    return {
        "workers": processes(*stack.workers),
        "Triton": processes(stack.triton),
        "ClickHouse": processes(stack.clickhouse),
    }


def cpu_seconds(stack: Stack) -> dict[str, float]:
    return {name: sum(sum(one.cpu_times()[:2]) for one in some) for name, some in parts(stack).items()}


def latencies(stack: Stack) -> Counter[str]:
    """How many records were stored within each bound."""
    within: Counter[str] = Counter()
    for worker in stack.workers:
        for (name, *labels), value in worker.metrics().items():
            if name == "stresswatch_latency_seconds_bucket":
                within[labels[0]] += int(value)
    return within


def stage_seconds(stack: Stack) -> str:
    sums: Counter[tuple[str, ...]] = Counter()
    for worker in stack.workers:
        sums.update(worker.metrics())
    name = "stresswatch_stage_seconds"
    return ", ".join(
        f"{stage} {sums[f'{name}_sum', stage] / max(sums[f'{name}_count', stage], 1):.2f}" for stage in STAGES
    )


def throughput(stack: Stack, posts: list[Post], embedded: float) -> float:
    stack.triton.signal(signal.SIGSTOP)  # So that all of it waits in the topic.
    stack.send(posts)
    before = cpu_seconds(stack)
    stack.triton.signal(signal.SIGCONT)
    until(lambda: not stack.backlog(), 3600, every=1)
    spent = {name: 1000 * (now - before[name]) / len(posts) for name, now in cpu_seconds(stack).items()}
    ours = rate(stack.store)
    click.echo(f"Stack: {ours:,.0f} posts/s, {ours / embedded:.0%} of the embedded path's {embedded:,.0f}.")
    click.echo("CPU ms a post: " + ", ".join(f"{name} {ms:.2f}" for name, ms in spent.items()))
    return ours


def latency(stack: Stack, posts: Iterator[Post], each_second: float, seconds: int) -> None:
    until(stack.is_settled, 600, every=1)  # The closing that follows a burst is no part of a steady load.
    before, started = latencies(stack), time.monotonic()
    for tenth in range(10 * seconds):
        time.sleep(max(0, started + tenth / 10 - time.monotonic()))
        stack.send(islice(posts, round(each_second / 10)))
    sent = time.monotonic() - started
    until(lambda: not stack.backlog())
    within = latencies(stack) - before
    shares = ", ".join(f"{within[bound] / within['+Inf']:.2%} within {bound} s" for bound in ("1.0", "2.0"))
    click.echo(f"At {within['+Inf'] / sent:,.0f} posts/s for {seconds} s: {shares}.")
    click.echo(f"Mean seconds a step: {stage_seconds(stack)}")


def memory(stack: Stack, total: int) -> None:
    """Overload. Most posts share a text, which a batch reads once, so that the model is no limit."""
    chooser = random.Random(0)
    texts = [synthetic.complaint("rent", chooser)] * total
    for number in range(0, total, _NEW_WORDING_EVERY):
        texts[number] = synthetic.complaint("".join(chooser.choices(ascii_lowercase, k=7)), chooser)
    posts = invented(texts)
    started = time.monotonic()
    for tenth in range(1, 11):
        for _ in range(total // 10_000):
            stack.send(replace(post, id=f"memory-{post.id}") for post in islice(posts, 1000))
            until(lambda: stack.backlog() < _MOST_WAITING, every=0.5)
        sizes = {name: sum(one.memory_info().rss for one in some) for name, some in parts(stack).items()}
        shown = ", ".join(f"{name} {size / 1e6:,.0f}" for name, size in sizes.items())
        click.echo(f"{tenth * total // 10:>9,} sent, {stack.backlog():>6,} in Kafka. MB: {shown}")
    until(lambda: not stack.backlog(), 600, every=1)
    stored = stack.store.column("SELECT count() FROM posts WHERE startsWith(id, 'memory-')")[0]
    click.echo(f"Mean seconds a step: {stage_seconds(stack)}")
    click.echo(f"{stored:,} stored, at {stored / (time.monotonic() - started):,.0f} posts/s.")


@click.command(help=__doc__)
@click.option("--posts", "size", default=10_000, show_default=True, help="For the throughput.")
@click.option("--texts", type=click.Path(exists=True), help="A file whose texts replace the short ones.")
@click.option("--seconds", default=60, show_default=True, help="At half the throughput, for the latency.")
@click.option("--memory", "total", default=1_000_000, show_default=True, help="Posts: a multiple of 10,000.")
@click.option("--model", default="fast", show_default=True)
def main(size: int, texts: str | None, seconds: int, total: int, model: str) -> None:
    records = open_source(texts, ReadOptions(need_time=False)) if texts else ()
    stream = invented([post.text for post in islice(records, 100_000) if isinstance(post, Post)])
    posts = list(islice(stream, size))
    with TemporaryDirectory() as scratch, Stack(Path(scratch), model=model) as stack:
        replay.embedded(stack, posts)
        with Store(stack.folder / "embedded") as store:
            embedded = rate(store)
        stack.start_all()
        ours = throughput(stack, posts, embedded)
        if seconds:
            latency(stack, stream, ours / 2, seconds)
        if total:
            memory(stack, total)


if __name__ == "__main__":
    main()
