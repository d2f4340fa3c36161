"""The cross-media paper's comparison in five folds: `python benchmarks/media.py DATA [--cache FOLDER]`.

The text encoder is `fast`, so only splits that it was not trained on are used. docs/media.md has the results.
"""

import argparse
import io
import json
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight
from threadpoolctl import threadpool_limits

from modelserver.bundle import SHIPPED, Bundle
from modelserver.media import visual
from modelserver.media.features import MODALITIES, Extractor, Parts
from modelserver.media.images import ImageFolder
from modelserver.media.network import Network
from modelserver.readings import Reading
from modelserver.runtime import cores
from modelserver.tagger import Tagger
from trainer.labelled import fingerprint
from trainer.media import lexicons
from trainer.media.fitting import Recipe, fit
from trainer.media.inputs import Example, Inputs
from trainer.media.scores import score

FILES = {
    "dreaddit": ["labelled/dreaddit/test"],
    "stressor_spans": ["labelled/stressor_spans/past_test", "labelled/stressor_spans/2020"],
    "sad": ["labelled/sad/test"],
    "mvsa_single": ["streams/mvsa_single/posts"],
}
# Any other is `others`. As in LIWC, school is work, family is social, and feelings are affection.
CATEGORIES = {
    "affection": ("affection", "Emotional Turmoil"),
    "work": ("work", "school", "Work", "School"),
    "social": ("social", "family", "Social Relationships", "Family Issues"),
    "physiological": ("health", "Health, Fatigue, or Physical Pain"),
}
TEXT = MODALITIES["text"]
INPUTS = {
    "linguistic": ("linguistic",),
    "linguistic + social": ("linguistic", "social"),
    "linguistic + visual": ("linguistic", "visual"),
    "encoder": TEXT,
    "encoder + social": (*TEXT, "social"),
    "encoder + visual": (*TEXT, "visual"),
    "encoder + visual + DINOv2": (*TEXT, *MODALITIES["image"]),
}
FOLDS = 5
REPEATS = 3  # With other folds and seeds. One draw moves a score by as much as the gaps that matter.


class Data(NamedTuple):
    examples: list[Example]
    groups: list[str]
    shipped: list[str]
    """What `fast` answers as it is."""


def category(name: str) -> str:
    return next((ours for ours, names in CATEGORIES.items() if name in names), "others")


def label(name: str, row: dict[str, Any]) -> str | None:
    if name == "dreaddit":
        return "stress" if row["label"] else "none"
    if name == "sad":
        return category(row["label"]) if row["is_stressor"] else "none"
    if name == "stressor_spans":
        found = Counter(category(span["category"]) for span in row["spans"])
        return found.most_common(1)[0][0] if found else "none"
    # The usual rule: neutral gives way, and a post whose text and image disagree is left out.
    polar = {row["text_label"], row["image_label"]} - {"neutral"} or {"neutral"}
    return polar.pop() if len(polar) == 1 else None


def shipped_answer(name: str, reading: Reading) -> str:
    if name == "dreaddit":
        return "stress" if (reading.stress or 0) > 0.5 else "none"
    found = Counter(category(span.category) for span in reading.spans)
    return found.most_common(1)[0][0] if found else "none"


def extract(name: str, rows: list[dict[str, Any]], images: Path) -> dict[str, np.ndarray]:
    """Each block of features for every row, as NaN where it is missing."""
    bundle, texts, graph, found = Bundle.load(SHIPPED / "fast"), [row["text"] for row in rows], None, {}
    if name == "mvsa_single":
        from trainer.media import vision

        graph = vision.export("facebook/dinov2-small")
    else:
        found["shipped"] = np.array([shipped_answer(name, reading) for reading in Tagger(bundle).tag(texts)])
    extractor = Extractor(Parts(lexicons.open_lexicon(), ("en",), bundle, graph), ImageFolder(images))
    posts = [one.blocks for one in extractor.extract(texts, [row.get("image", "") for row in rows])]
    for block, values in max(posts, key=len).items():
        found[block] = np.array([post.get(block, np.full_like(values, np.nan)) for post in posts])
    return found


def read_rows(data: Path, name: str) -> list[dict[str, Any]]:
    return [
        json.loads(line)
        for file in FILES[name]
        for line in (data / f"{file}.jsonl").read_bytes().splitlines()
    ]


@cache
def load(data: Path, name: str, folder: Path) -> Data:
    """The labelled posts whose text can be read, so that every method answers the same ones."""
    arrays = dict(np.load(folder / f"{name}.npz"))
    shipped, found = arrays.pop("shipped", None), Data([], [], [])
    for number, row in enumerate(read_rows(data, name)):
        blocks = {
            block: values[number] for block, values in arrays.items() if not np.isnan(values[number, 0])
        }
        if (answer := label(name, row)) and "linguistic" in blocks:
            found.examples.append(Example(answer, blocks, (row.get("comments"), None, row.get("karma"))))
            found.groups.append(row.get("post_id") or fingerprint(row["text"]))
            if shipped is not None:
                found.shipped.append(str(shipped[number]))
    return found


def answers(network: Network, inputs: Inputs, labels: list[str], examples: list[Example]) -> list[str]:
    return [labels[network.probabilities(network.drive(inputs.blocks(one))).argmax()] for one in examples]


def fold(
    data: Path, name: str, folder: Path, blocks: tuple[str, ...], number: int
) -> dict[str, dict[int, str]]:
    """Each method's answers for the posts of one fold, by their places in all repeats laid end to end."""
    repeat, number = divmod(number, FOLDS)
    posts = load(data, name, folder)
    examples = [one.only(blocks) for one in posts.examples]
    true = np.array([one.label for one in examples])
    splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=repeat)
    training, testing = list(splitter.split(true, true, posts.groups))[number]
    train, test = [examples[i] for i in training], [examples[i] for i in testing]
    inputs, labels, found = Inputs(train), sorted(set(true)), {}
    shallow = MLPClassifier(
        100, alpha=0.4, batch_size=128, learning_rate_init=0.01, max_iter=20, random_state=repeat
    )
    with warnings.catch_warnings(action="ignore"):  # That the network's epochs run out.
        for method, model in {"linear": LogisticRegression(C=0.1), "SVM": SVC(), "ANN": shallow}.items():
            model.fit(
                inputs.matrix(train)[0], true[training], compute_sample_weight("balanced", true[training])
            )
            found[method] = model.predict(inputs.matrix(test)[0])
    fused = not set(blocks) <= set(TEXT)
    for method in ("SAE", "CAE") if fused else ("SAE",):  # With text alone there is nothing to crop.
        network = fit(train, labels, Recipe(cropped=method == "CAE", seed=repeat))
        found[method] = answers(network, inputs, labels, test)
        if fused:
            found[f"{method}, given only text"] = answers(
                network, inputs, labels, [one.only(TEXT) for one in test]
            )
        if "visual" in blocks:
            seen = [one.only(MODALITIES["image"]) for one in test]
            found[f"{method}, given only the image"] = answers(network, inputs, labels, seen)
    places = (repeat * len(examples) + testing).tolist()
    return {method: dict(zip(places, given, strict=True)) for method, given in found.items()}


def difference(true: list[str], one: list[str], other: list[str]) -> str:
    """Of macro-F1, with the 95% interval of a paired bootstrap. A post is drawn with all its repeats."""
    posts, wanted = len(true) // REPEATS, np.array(true)
    draws = np.random.default_rng(0).multinomial(posts, np.full(posts, 1 / posts), 2000)
    weights = np.tile(np.vstack([np.ones(posts), draws]), REPEATS)

    def macro_f1(found: np.ndarray) -> np.ndarray:
        pairs = ((wanted == name, found == name) for name in set(true))
        return np.mean([2 * (weights @ (a & b)) / (weights @ a + weights @ b) for a, b in pairs], axis=0)

    gaps = macro_f1(np.array(one)) - macro_f1(np.array(other))
    low, high = np.quantile(gaps[1:], [0.025, 0.975])
    return f"{gaps[0]:+.3f} ({low:+.3f} to {high:+.3f})"


def report(name: str, posts: Data, results: dict[str, dict[str, list[str]]]) -> Iterator[str]:
    true = [one.label for one in posts.examples]
    yield f"\n{name}: {len(true):,} posts, {dict(Counter(true))}"
    true *= REPEATS
    shipped = {"text": {"fast, as shipped": posts.shipped * REPEATS}} if posts.shipped else {}
    for inputs, methods in (results | shipped).items():
        for method, found in methods.items():
            figures = "  ".join(f"{key} {value:.3f}" for key, value in score(true, found).items())
            yield f"  {inputs:<26}{method:<26}{figures}"
    for inputs, methods in results.items():
        alone = results[inputs.split(" + ")[0]]["SAE"]
        for method in ("CAE", "CAE, given only text", "SAE, given only text") if "CAE" in methods else ():
            yield f"  {inputs}: {method}, less text alone: {difference(true, methods[method], alone)}"


def time_attributes(images: Path) -> Iterator[str]:
    folder, names = ImageFolder(images), sorted(path.name for path in images.iterdir())
    photo = io.BytesIO()
    folder.open(names[0]).resize((4000, 3000), Image.Resampling.BICUBIC).save(photo, "JPEG", quality=90)
    (images / "photo.jpg").write_bytes(photo.getvalue())
    for title, files in {
        "mvsa_single's images": names,
        "One enlarged to 12 megapixels": ["photo.jpg"] * 20,
    }.items():
        seconds = []
        for file in files:
            started = time.process_time()
            image = folder.open(file)
            opened = time.process_time()
            visual.attributes(image)
            seconds.append((opened - started, time.process_time() - opened))
        (opening, attributes), slow = (
            1000 * np.mean(seconds, axis=0),
            1000 * np.quantile(np.sum(seconds, 1), 0.99),
        )
        yield f"{title}: {opening:.2f} ms to decode, {attributes:.2f} ms for attributes; 99% in {slow:.2f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, help="Keeps the features, which take most of the time.")
    parser.add_argument("--sets", nargs="+", choices=FILES, default=list(FILES))
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        data, images, folder = arguments.data, Path(scratch, "images"), arguments.cache or Path(scratch)
        with ZipFile(data / "streams" / "mvsa_single" / "images.zip") as archive:
            archive.extractall(images)
        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.sets:
            if not (folder / f"{name}.npz").exists():
                np.savez(folder / f"{name}.npz", **extract(name, read_rows(data, name), images))
        print(*time_attributes(images), sep="\n", flush=True)
        with ProcessPoolExecutor(cores(), get_context("spawn"), one_thread) as pool:
            for name in arguments.sets:
                posts = load(data, name, folder)
                held = {*posts.examples[0].blocks, *(["social"] if name == "dreaddit" else [])}
                jobs = [
                    (title, pool.submit(fold, data, name, folder, blocks, number))
                    for title, blocks in INPUTS.items()
                    if held >= set(blocks)
                    for number in range(REPEATS * FOLDS)
                ]
                results: Any = defaultdict(dict)
                for title, job in jobs:
                    for method, found in job.result().items():
                        given = results[title].setdefault(method, [""] * REPEATS * len(posts.examples))
                        for place, answer in found.items():
                            given[place] = answer
                print(*report(name, posts, dict(results)), sep="\n", flush=True)


def one_thread() -> None:
    """A fold to a core."""
    threadpool_limits(1)


if __name__ == "__main__":
    main()
