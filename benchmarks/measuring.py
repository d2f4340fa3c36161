"""Samples of posts, and the time and memory of a function or a command in a process of its own."""

import json
import multiprocessing
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from typing import Any

import click

from trainer.labelled import zstd

# A process starts with the peak memory of its parent, so the parent must be small.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss])
"""


@dataclass(frozen=True)
class Result:
    characters: int
    seconds: float
    cpu_seconds: float
    peak_memory: int
    """As getrusage gives it: in kilobytes, but in bytes on macOS."""

    @property
    def megabytes(self) -> float:
        return self.peak_memory / (2**20 if sys.platform == "darwin" else 2**10)


def lines(path: Path) -> Iterator[bytes]:
    with zstd.open(path) if path.suffix == ".zst" else path.open("rb") as file:
        yield from file


def sample(path: Path, count: int, seed: int) -> list[bytes]:
    """Consecutive posts from a seeded place, so that a window holds as many as in the whole stream."""
    start = random.Random(seed).randint(0, max(0, sum(1 for _ in lines(path)) - count))
    return list(islice(lines(path), start, start + count))


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        return process.submit(function, *arguments).result()


def timed(read: Callable[[list[str]], object], texts: list[str], warm_up: bool = True) -> Result:
    if warm_up:
        read(texts[:2])
    start, cpu = time.perf_counter(), time.process_time()
    read(texts)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu
    return Result(sum(map(len, texts)), seconds, cpu_seconds, getrusage(RUSAGE_SELF).ru_maxrss)


def command_line(characters: int, *arguments: str | Path) -> Result:
    """A whole `stresswatch` command, its start-up included."""
    program = [sys.executable, "-c", _LAUNCHER, Path(sys.executable).with_name("stresswatch"), *arguments]
    done = subprocess.run(program, capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(f"`stresswatch {arguments[0]}` failed: {done.stderr[-2000:]}")
    return Result(characters, *json.loads(done.stdout))
