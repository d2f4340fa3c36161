"""Seeded faults during a replay, after which the store must equal an undisturbed run's.

    STACK_TOOLS=.tools python -m benchmarks.faults --rounds 7

Each round strikes once with every fault, in a shuffled order. The posts are synthetic.
"""

import random
import signal
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import click

from tests.stack import replay
from tests.stack.services import Stack, until
from tests.support import STRESSWATCH
from warehouse.records import Post
from warehouse.store import Store

_LONGEST_DELAY = 1.2  # Seconds from sending a slice of the posts until the fault strikes.


def _kill_worker(stack: Stack, chooser: random.Random) -> None:
    worker = chooser.choice(stack.workers)
    worker.kill()
    worker.start()


def _kill_triton(stack: Stack, chooser: random.Random) -> None:
    stack.triton.kill()
    stack.triton.start().wait()


def _kill_store(stack: Stack, chooser: random.Random) -> None:
    stack.clickhouse.kill()
    time.sleep(chooser.uniform(0, 2))
    stack.clickhouse.start().wait()


def _broker_outage(stack: Stack, chooser: random.Random) -> None:
    """Shorter or longer than the group's session."""
    stack.broker.go_down()
    time.sleep(chooser.uniform(1, 8))
    stack.broker.come_up()


def _rebalance(stack: Stack, chooser: random.Random) -> None:
    """A worker joins as another leaves."""
    stack.start_worker()
    assert stack.workers.pop(chooser.randrange(2)).stop() == 0


def _failed_insert(stack: Stack, chooser: random.Random) -> None:
    table = chooser.choice(("post_texts", "post_readings", "post_keys"))
    stack.fail_next_insert(table, stored=chooser.random() < 0.5)


def _full_disk(stack: Stack, chooser: random.Random) -> None:
    stack.set_disk(full=True)
    time.sleep(chooser.uniform(1, 4))
    stack.set_disk(full=False)


def _poison(stack: Stack, chooser: random.Random) -> None:
    stack.send([(chooser.randbytes(4), value) for value in replay.POISON])


FAULTS = {
    "kill -9 of a worker": _kill_worker,
    "kill -9 of Triton": _kill_triton,
    "kill -9 of the store": _kill_store,
    "broker outage": _broker_outage,
    "rebalance": _rebalance,
    "failed insert": _failed_insert,
    "full disk": _full_disk,
    "poison messages": _poison,
}


class Blow(NamedTuple):
    """`waiting` posts were not yet committed when it struck. All were, `seconds` later."""

    fault: str
    waiting: int
    seconds: float


def replay_with_faults(stack: Stack, posts: Sequence[Post], faults: Sequence[str], seed: int) -> list[Blow]:
    """Sends a slice of the posts before each fault and the rest of it after, and waits until all is well."""
    chooser, blows = random.Random(seed), []
    size = -(-len(posts) // len(faults))
    for number, fault in enumerate(faults):
        part = posts[number * size : (number + 1) * size]
        stack.send(part[: 3 * size // 4])
        time.sleep(chooser.uniform(0.3, _LONGEST_DELAY))
        waiting, struck = stack.backlog(), time.monotonic()
        FAULTS[fault](stack, chooser)
        stack.send(part[3 * size // 4 :])
        until(lambda: stack.is_balanced() and not stack.backlog())
        blows.append(Blow(fault, waiting, time.monotonic() - struck))
        click.echo(f"{number + 1} of {len(faults)}: {fault}, {blows[-1].seconds:.0f} s", err=True)
    until(stack.is_settled, every=1)
    return blows


def embedded_with_kills(stack: Stack, posts: Sequence[Post], kills: int, seed: int) -> dict[str, Any]:
    """Kills `stresswatch run` a moment after it has stored more, then lets it finish. Returns the outcome."""
    chooser, data = random.Random(seed), stack.folder / "killed"
    environment = stack.environment(clickhouse_url="", triton_url="", data=data)
    table = data / "store" / "clickhouse" / "data" / "default" / "post_readings"

    def parts() -> set[Path]:
        return set(table.glob("all_*_0"))

    for number in range(1, kills + 1):
        before = parts()
        file = replay.write(stack.folder / "killed.jsonl", posts[: len(posts) * number // kills])
        run = stack.start("killed", [STRESSWATCH, "run", file], environment=environment)
        until(lambda: parts() - before or not run.is_running(), every=0.005)  # noqa: B023
        time.sleep(chooser.choice((0, chooser.uniform(0, 1))))
        run.kill()
        assert run.process.returncode in (0, -signal.SIGKILL), run.log.read_text()
    subprocess.run([STRESSWATCH, "run", file], env=environment, check=True, capture_output=True)
    with Store(data) as store:
        return replay.outcome(store)


def _compare(name: str, got: dict[str, Any], expected: dict[str, Any]) -> bool:
    differing = [part for part in expected if got[part] != expected[part]]
    click.echo(
        f"{name}: {len(got['posts']):,} of {len(expected['posts']):,} posts, {len(got['alerts'])} of "
        f"{len(expected['alerts'])} alerts. Unlike the undisturbed run: {', '.join(differing) or 'nothing'}."
    )
    return not differing


@click.command(help=__doc__)
@click.option("--rounds", default=7, show_default=True)
@click.option("--kills", default=8, show_default=True, help="Of the embedded run.")
@click.option("--seed", default=0, show_default=True)
@click.option("--keep", type=click.Path(path_type=Path), help="A folder for the logs and the stores.")
def main(rounds: int, kills: int, seed: int, keep: Path | None) -> None:
    chooser, posts = random.Random(seed), replay.stream(max(rounds, 1))
    faults = [fault for _ in range(rounds) for fault in chooser.sample(list(FAULTS), len(FAULTS))]
    with (
        TemporaryDirectory() as scratch,
        Stack(keep or Path(scratch)) as stack,
        ThreadPoolExecutor(1) as pool,
    ):
        # The embedded runs use the time that the stack spends waiting.
        undisturbed, outcomes = pool.submit(replay.embedded, stack, posts), {}
        killed = pool.submit(embedded_with_kills, stack, posts, kills, seed) if kills else None
        if faults:
            stack.start_all()
            by_fault = defaultdict(list)
            for blow in replay_with_faults(stack, posts, faults, seed):
                by_fault[blow.fault].append(blow)
            for fault in FAULTS:
                seconds = [blow.seconds for blow in by_fault[fault]]
                busy = sum(blow.waiting > 0 for blow in by_fault[fault])
                click.echo(
                    f"{fault:22}{len(seconds):3} times, {busy} with posts in flight; "
                    f"caught up in {statistics.median(seconds):.0f} s, at most {max(seconds):.0f} s"
                )
            outcomes[f"Stack, {len(faults)} faults"] = replay.outcome(stack.store)
        if killed:
            outcomes[f"Embedded, {kills} kills"] = killed.result()
        same = [_compare(name, got, undisturbed.result()) for name, got in outcomes.items()]
    raise SystemExit(not all(same))


if __name__ == "__main__":
    main()
