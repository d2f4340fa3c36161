"""Posts a second, start-up and peak memory of Stresswatch and its peers, side by side on the same posts.

    python benchmarks/throughput.py POSTS.jsonl.zst

Needs the `train` extra. Every contender runs in a process of its own, on all cores, and reads every post
to its end. The peers are bare encoders: they tokenise and encode, and decode or store nothing.
"""

import json
import multiprocessing
import os
import platform
import random
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import click
from backports import zstd

ROBERTA = "FacebookAI/roberta-base"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BATCH = 256
PEER_BATCH_TOKENS = 1024


@dataclass(frozen=True)
class Result:
    characters: int
    seconds: float
    cpu_seconds: float
    peak_memory: int
    """As getrusage gives it: in kilobytes, but in bytes on macOS."""
    precision: str = ""


def lines(path: Path) -> Iterator[bytes]:
    with zstd.open(path) if path.suffix == ".zst" else path.open("rb") as file:
        yield from file


def sample(path: Path, count: int, seed: int) -> list[bytes]:
    """Consecutive posts from a seeded place, so that a window holds as many as in the whole stream."""
    start = random.Random(seed).randint(0, max(0, sum(1 for _ in lines(path)) - count))
    return list(islice(lines(path), start, start + count))


def thinned(texts: list[str], count: int) -> list[str]:
    """About `count` of the texts, with the same spread of lengths, for a peer too slow to read all."""
    step = max(1, len(texts) // count)
    return sorted(texts, key=len)[step // 2 :: step]


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def timed(read: Callable[[list[str]], object], texts: list[str], precision: str) -> Result:
    read(texts[:2])
    start, cpu = time.perf_counter(), time.process_time()
    read(texts)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu
    return Result(sum(map(len, texts)), seconds, cpu_seconds, getrusage(RUSAGE_SELF).ru_maxrss, precision)


def command_line(characters: int, *arguments: str | Path) -> Result:
    """A whole `stresswatch` command, its start-up included."""
    program = [sys.executable, "-c", "from stresswatch.cli import main; main()", *arguments]
    start = time.perf_counter()
    process = subprocess.Popen(program, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise click.ClickException(f"`stresswatch {arguments[0]}` failed.")
    return Result(characters, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)


def prepare(model: str, data: Path) -> str:
    """Build the model if need be, outside any timing. Gives its folder."""
    from modelserver.bundle import locate
    from stresswatch.models import open_tagger

    data.mkdir()
    open_tagger(model, data)
    return str(locate(model, data))


def tagger(model: str, data: Path, texts: list[str]) -> Result:
    from stresswatch.models import open_tagger

    opened = open_tagger(model, data)

    def read(texts: list[str]) -> None:
        with ThreadPoolExecutor(2) as callers:
            list(callers.map(opened.tag, [texts[i : i + BATCH] for i in range(0, len(texts), BATCH)]))

    return timed(read, texts, opened.precision)


def heads_share(model: str, data: Path, texts: list[str]) -> float:
    """An upper bound on the heads' part of CPU time: their matrix product, and all decoding but the CRF's."""
    import numpy as np
    from threadpoolctl import threadpool_limits

    from modelserver.crf import Crf
    from modelserver.decoding import Decoder
    from modelserver.heads import TAG_COLUMNS
    from modelserver.runtime import Runtime
    from stresswatch.models import open_bundle

    def cost(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
        start = time.process_time()
        result = function(*arguments)
        return time.process_time() - start, result

    threadpool_limits(1)
    bundle = open_bundle(model, data)
    encoding, encoded = cost(bundle.splitter().encode, texts)
    texts, posts = map(
        list, zip(*(pair for pair in zip(texts, encoded, strict=True) if pair[1].windows), strict=True)
    )
    inference, logits = cost(Runtime(bundle, "int8").logits, posts)
    decoding, _ = cost(Decoder(bundle.weights).decode, texts, posts, logits)
    crf = Crf(*(bundle.weights[f"crf.{part}"] for part in ("start", "transitions", "end")))
    paths, _ = cost(crf.decode, logits[:, TAG_COLUMNS], np.array([len(post.words) for post in posts]))
    heads = bundle.weights["heads.weight"]
    product, _ = cost(np.matmul, np.ones((len(logits), heads.shape[1]), np.float32), heads.T)
    return (product + decoding - paths) / (encoding + inference + decoding)


def peer_batches(tokenizer: Any, texts: list[str]) -> Iterator[dict[str, Any]]:
    """Windows of up to 512 tokens, sorted by length and padded to the longest of their batch."""
    split = tokenizer(texts, truncation=True, max_length=512, stride=16, return_overflowing_tokens=True)
    windows = sorted(split["input_ids"], key=len, reverse=True)
    while windows:
        size = PEER_BATCH_TOKENS // len(windows[0])
        yield dict(tokenizer.pad({"input_ids": windows[:size]}, return_tensors="np"))
        del windows[:size]


def transformers_peer(name: str, texts: list[str]) -> Result:
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    encoder = AutoModel.from_pretrained(name, add_pooling_layer=False, dtype=torch.float32).eval()

    @torch.inference_mode()
    def read(texts: list[str]) -> None:
        for batch in peer_batches(tokenizer, texts):
            encoder(**{key: torch.from_numpy(array) for key, array in batch.items()})

    return timed(read, texts, "float32")


def export_peer(name: str, path: Path) -> None:
    """Export and quantise dynamically, with the two calls that Optimum wraps."""
    import torch
    from transformers import AutoModel

    from modelserver.runtime import import_onnxruntime

    warnings.simplefilter("ignore")  # The tracer has much to say.
    import_onnxruntime()
    from onnxruntime.quantization import QuantType, quantize_dynamic

    encoder = AutoModel.from_pretrained(name, add_pooling_layer=False, attn_implementation="eager").eval()

    class Bare(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = encoder

        def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
            return self.encoder(input_ids, attention_mask=attention_mask).last_hidden_state

    names = ["input_ids", "attention_mask"]
    example = (torch.full((2, 8), 100), torch.ones(2, 8, dtype=torch.long).tril(6))
    axes = {key: {0: "batch", 1: "tokens"} for key in names}
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as scratch:
        exported, quantised = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
        torch.onnx.export(
            Bare().eval(), example, exported, input_names=names, dynamic_axes=axes, dynamo=False
        )
        quantize_dynamic(exported, quantised, weight_type=QuantType.QInt8)
        quantised.replace(path)


def onnx_peer(name: str, path: Path, texts: list[str]) -> Result:
    from transformers import AutoTokenizer

    from modelserver.runtime import import_onnxruntime

    tokenizer = AutoTokenizer.from_pretrained(name)
    session = import_onnxruntime().InferenceSession(path, providers=["CPUExecutionProvider"])

    def read(texts: list[str]) -> None:
        for batch in peer_batches(tokenizer, texts):
            session.run(None, batch)

    return timed(read, texts, "dynamic int8")


def report(results: dict[str, Result], texts: list[str], baseline: str) -> None:
    """Rates are scaled by characters, since the slow peers read only some of the posts."""
    per_post = sum(map(len, texts)) / len(texts)
    rates = {name: result.characters / per_post / result.seconds for name, result in results.items()}
    click.echo(
        "| | precision | posts/s | times the baseline | CPU ms a post | peak MB |\n|---|---|---|---|---|---|"
    )
    for name, result in results.items():
        cpu = 1000 * result.cpu_seconds * per_post / result.characters
        megabytes = result.peak_memory / (2**20 if sys.platform == "darwin" else 2**10)
        click.echo(
            f"| {name} | {result.precision or results['`Tagger.tag`'].precision} | {rates[name]:.1f} "
            f"| {rates[name] / rates[baseline]:.1f} | {cpu:.1f} | {megabytes:.0f} |"
        )


@click.command(help=__doc__)
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model", default="fast", show_default=True)
@click.option("--posts", default=4000, type=click.IntRange(1), show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option(
    "--cache",
    default="build/peers",
    type=click.Path(file_okay=False, path_type=Path),
    show_default=True,
    help="Where the peers' ONNX exports are kept.",
)
def main(path: Path, model: str, posts: int, seed: int, cache: Path) -> None:
    os.environ.update(TRANSFORMERS_VERBOSITY="error", HF_HUB_DISABLE_PROGRESS_BARS="1")
    records = sample(path, posts, seed)
    texts = [json.loads(record)["text"] for record in records]
    characters = sum(map(len, texts))
    baseline = "RoBERTa-base, transformers"
    results = {}
    with TemporaryDirectory() as scratch:
        data, many, one = (Path(scratch, name) for name in ("data", "posts.jsonl", "post.jsonl"))
        many.write_bytes(b"".join(records))
        one.write_bytes(records[0])
        folder = apart(prepare, model, data)
        flags = ("--data", data, "--model", folder)
        for name in ("run", "tag"):
            results[f"`stresswatch {name}`"] = command_line(characters, name, many, *flags)
        results["`Tagger.tag`"] = apart(tagger, folder, data, texts)
        start_up = [
            median(command_line(0, "tag", one, "--data", place, "--model", folder).seconds for _ in range(3))
            for place in (Path(scratch, "absent"), data)
        ]
        heads = apart(heads_share, folder, data, texts[:BATCH])
    results[baseline] = apart(transformers_peer, ROBERTA, thinned(texts, posts // 40 + 1))
    for label, name, share in (("RoBERTa-base", ROBERTA, 40), ("MiniLM-L6", MINILM, 8)):
        exported = cache / f"{label}.onnx"
        if not exported.exists():
            apart(export_peer, name, exported)
        results[f"{label}, ONNX Runtime"] = apart(
            onnx_peer, name, exported, thinned(texts, posts // share + 1)
        )

    click.echo(
        f"{model} on {len(texts):,} posts of {characters // len(texts)} characters on average, "
        f"{os.cpu_count()} cores ({platform.machine()})\n"
    )
    report(results, texts, baseline)
    click.echo(
        f"\n`stresswatch tag` on one post: {start_up[0]:.2f} s with no data folder, "
        f"{start_up[1]:.2f} s with a store.\nThe heads: at most {heads:.1%} of serving time."
    )


if __name__ == "__main__":
    main()
