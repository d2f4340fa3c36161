"""How fast files are read, and in how much memory, with no model or store.

    python benchmarks/reading.py DATA [--dump-gb 2]

DATA is the data folder, with streams/reddit_mh_posts/posts.jsonl.zst and formats/. Each file is read in a
fresh process. Rates count that process's CPU time, so that other work on the machine matters less.
"""

import csv
import json
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import count
from pathlib import Path

import click
import msgspec

from streams.sources import ReadOptions, open_source
from warehouse.records import Post


def _posts(path: Path) -> Iterator[Post]:
    return (record for record in open_source(str(path), ReadOptions()) if isinstance(record, Post))


def _measure(path: Path) -> str:
    start = time.process_time()
    posts = sum(1 for _ in _posts(path))
    rate = posts / (time.process_time() - start)
    # Unlike getrusage, this peak is not inherited from the parent.
    status = Path("/proc/self/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    return f"{path.stat().st_size / 1e6:8,.0f} MB {posts:10,} posts {rate:9,.0f} a second {peak:5.0f} MB peak"


def _write_csv(path: Path, posts: Iterator[Post], spell: Callable[[datetime], str]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "time", "text", "community", "author", "comments"])
        writer.writerows(
            [p.id, spell(p.time), p.text, p.community, p.author, p.comments] for p in posts if p.time
        )


def _write_dump(path: Path, sample: Path, size: float) -> None:
    comments = [json.loads(line) for line in sample.read_bytes().splitlines()]
    with path.open("wb") as file:
        for number in count():
            file.write(msgspec.json.encode(comments[number % len(comments)] | {"id": f"c{number}"}) + b"\n")
            if file.tell() >= size:
                return


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--dump-gb", default=2.0, help="Size of the largest Reddit dump.")
def main(data: Path, dump_gb: float) -> None:
    stream = data / "streams/reddit_mh_posts/posts.jsonl.zst"
    comments = data / "formats/reddit_pushshift_comments.ndjson"
    writers: dict[str, Callable[[Path], object]] = {
        "JSON Lines, zstd": lambda path: path.write_bytes(stream.read_bytes()),
        "CSV, ISO times": lambda path: _write_csv(path, _posts(stream), datetime.isoformat),
        "CSV, 31/01/2024 09:30": lambda path: _write_csv(path, _posts(stream), "{:%d/%m/%Y %H:%M}".format),
        "Reddit dump, small": lambda path: _write_dump(path, comments, dump_gb * 1e8),
        "Reddit dump": lambda path: _write_dump(path, comments, dump_gb * 1e9),
    }
    for name, write in writers.items():
        with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as pool:
            write(path := Path(folder) / "posts")
            click.echo(f"{name:<22} {pool.apply(_measure, (path,))}")


if __name__ == "__main__":
    main()
