"""Topics of r/EatingDisorders: `python benchmarks/topics.py DATA quality|adapt|speed`.

`adapt --out DIR` trains an encoder, which `quality --encoder DIR` then scores.
"""

import argparse
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from streams.sources import ReadOptions
from stresswatch.topics import document, read_posts
from trainer.topics.encoder import Encoder, shortened
from trainer.topics.fitting import Recipe, fit
from trainer.topics.model import NO_TOPIC
from trainer.topics.opening import DEFAULT_ENCODER, open_encoder
from trainer.topics.words import Document, coherence, diversity

SEEDS = 3


@contextmanager
def timed(title: str, seconds: dict[str, float]) -> Iterator[None]:
    start, cpu = time.perf_counter(), time.process_time()
    yield
    seconds[title] = time.perf_counter() - start
    print(f"{title}: {seconds[title]:.1f} s, {time.process_time() - cpu:.1f} s of CPU", flush=True)


def documents_of(texts: Sequence[str]) -> list[Document]:
    return [document(text, author) for author, text in enumerate(texts)]


def report(title: str, words: list[list[str]], ids: Sequence[int], posts: Sequence[Sequence[str]]) -> None:
    print(
        f"{title}: {len(words)} topics, coherence {coherence(words, posts):.3f}, "
        f"diversity {diversity(words):.3f}, without a topic {fmean(one == NO_TOPIC for one in ids):.1%}",
        flush=True,
    )


def quality(texts: Sequence[str], encoder: str) -> None:
    bundle, seconds = shortened(open_encoder(encoder), len(texts)), dict[str, float]()
    with timed(f"encoding {len(texts)} posts", seconds):
        documents = documents_of(texts)
        vectors = Encoder(bundle).embed([one.text for one in documents])
    for seed in reversed(range(SEEDS)):
        with timed("clustering and words", seconds):
            model = fit(documents, vectors, Recipe(seed=seed))
        ids = model.assign(vectors).tolist()
        report(f"seed {seed}", model.words, ids, [one.words for one in documents])
    for topic, words in enumerate(model.words):
        print(topic, ids.count(topic), *words)


def adapt(texts: Sequence[str], encoder: str, out: Path, epochs: int) -> None:
    from trainer.topics import adaptation

    texts = [one.text for one in documents_of(texts)]
    with timed(f"adapting to {len(texts)} posts", {}):
        print(adaptation.adapt(encoder, texts, Encoder(open_encoder(encoder)).embed(texts), out, epochs))


def speed(texts: Sequence[str]) -> None:
    """Downloads and the encoder's one quantising are left out. Stock BERTopic's imports are timed apart."""
    seconds: dict[str, float] = {}
    open_encoder(DEFAULT_ENCODER)
    with timed("ours", seconds):
        documents = documents_of(texts)
        encoder = Encoder(shortened(open_encoder(DEFAULT_ENCODER), len(texts)))
        vectors = encoder.embed([one.text for one in documents])
        model = fit(documents, vectors, Recipe())
        ids = model.assign(vectors).tolist()
    report("ours", model.words, ids, [one.words for one in documents])

    with timed("stock imports", seconds):
        from bertopic import BERTopic
        from sentence_transformers import SentenceTransformer
    reader = SentenceTransformer(DEFAULT_ENCODER)
    with timed("stock encoding", seconds):
        embeddings = reader.encode(list(texts))
    with timed("stock clustering and words", seconds):
        stock = BERTopic().fit(list(texts), embeddings)
    theirs = seconds["stock encoding"] + seconds["stock clustering and words"]
    print(f"ours over stock: {seconds['ours'] / theirs:.2f}")
    words = [[word for word, _ in some] for topic, some in stock.get_topics().items() if topic != NO_TOPIC]
    report("stock", words, stock.topics_, list(map(stock.vectorizer_model.build_analyzer(), texts)))

    model = fit(documents, vectors, Recipe("bertopic"))
    report("--method bertopic", model.words, model.assign(vectors).tolist(), [one.words for one in documents])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["quality", "adapt", "speed"])
    parser.add_argument("--posts", type=int, help="Take a random sample of so many.")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--out", type=Path, default=Path("adapted-encoder"))
    parser.add_argument("--epochs", type=int, default=1)
    options = parser.parse_args()
    file = options.data / "streams" / "reddit_eatingdisorders" / "posts.jsonl.zst"
    texts = [post.text for post in read_posts([str(file)], ReadOptions())]
    texts = random.Random(0).sample(texts, options.posts or len(texts))
    if options.part == "quality":
        quality(texts, options.encoder)
    elif options.part == "adapt":
        adapt(texts, options.encoder, options.out, options.epochs)
    else:
        speed(texts)


if __name__ == "__main__":
    main()
