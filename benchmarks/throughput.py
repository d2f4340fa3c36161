"""Posts a second, start-up and peak memory of Stresswatch and its peers, side by side on the same posts.

    python -m benchmarks.throughput POSTS.jsonl.zst [--model fast --model accurate]

Needs the `train` extra. Every contender runs in a process of its own, on all cores, and reads every post
to its end. The peers are bare encoders: they tokenise and encode, and decode or store nothing.
"""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from benchmarks import peers
from benchmarks.measuring import Result, apart, command_line, sample

BASELINE = "RoBERTa-base, transformers, float32"
SHARES = {"fast": 1, "accurate": 5}  # A model reads one in so many of the posts.


def thinned(texts: list[str], count: int) -> list[str]:
    """About `count` of the texts, with the same spread of lengths, for a peer too slow to read all."""
    step = max(1, len(texts) // count)
    return sorted(texts, key=len)[step // 2 :: step]


def prepare(model: str, data: Path) -> str:
    """Build the model if need be, outside any timing. Gives its folder."""
    from modelserver.bundle import locate
    from stresswatch.models import open_tagger

    data.mkdir()
    open_tagger(model, data)
    return str(locate(model, data))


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


def ours(model: str, records: list[bytes], scratch: Path) -> dict[str, Result]:
    texts = [json.loads(record)["text"] for record in records]
    characters = sum(map(len, texts))
    data, posts = scratch / model, scratch / "posts.jsonl"
    posts.write_bytes(b"".join(records))
    folder = apart(prepare, model, data)
    results = {
        f"`{name}`, `{model}`": command_line(characters, name, posts, "--data", data, "--model", folder)
        for name in ("run", "tag")
    }
    heads = apart(heads_share, folder, data, texts[: len(texts) // 16 + 1])
    click.echo(f"The heads of {model}: at most {heads:.1%} of serving time.")
    return results | {f"the limit for `{model}`": apart(peers.matrix_limit, folder, texts)}


def report(results: dict[str, Result], texts: list[str]) -> None:
    """Rates are scaled by characters, since the slow contenders read only some of the posts."""
    per_post = sum(map(len, texts)) / len(texts)
    click.echo(f"{len(texts):,} posts of {per_post:.0f} characters on average, {os.cpu_count()} cores\n")
    rates = {name: result.characters / per_post / result.seconds for name, result in results.items()}
    click.echo("| | posts/s | times the baseline | CPU ms a post | peak MB |\n|---|---|---|---|---|")
    for name, result in results.items():
        cpu = 1000 * result.cpu_seconds * per_post / result.characters
        cells = f"{rates[name]:.1f} | {rates[name] / rates[BASELINE]:.1f} | {cpu:.1f}"
        click.echo(f"| {name} | {cells} | {round(result.megabytes) or ''} |")


@click.command(help=__doc__)
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model", "models", multiple=True, type=click.Choice(list(SHARES)), default=list(SHARES))
@click.option("--posts", default=8000, type=click.IntRange(1), show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option(
    "--cache",
    default="build/peers",
    type=click.Path(file_okay=False, path_type=Path),
    show_default=True,
    help="Where the peers' ONNX exports are kept.",
)
def main(path: Path, models: list[str], posts: int, seed: int, cache: Path) -> None:
    os.environ.update(TRANSFORMERS_VERBOSITY="error", HF_HUB_DISABLE_PROGRESS_BARS="1")
    records = sample(path, posts, seed)
    texts = [json.loads(record)["text"] for record in records]
    results = {}
    with TemporaryDirectory() as scratch:
        for model in models:
            results |= ours(model, records[: posts // SHARES[model] + 1], Path(scratch))
    results[BASELINE] = apart(peers.transformers_peer, peers.ROBERTA, thinned(texts, posts // 40 + 1))
    for label, name, share in (("RoBERTa-base", peers.ROBERTA, 40), ("MiniLM-L6", peers.MINILM, 8)):
        exported = cache / f"{label}.onnx"
        if not exported.exists():
            apart(peers.export_peer, name, exported)
        some = thinned(texts, posts // share + 1)
        results[f"{label}, ONNX Runtime, dynamic int8"] = apart(peers.onnx_peer, name, exported, some)
    report(results, texts)


if __name__ == "__main__":
    main()
