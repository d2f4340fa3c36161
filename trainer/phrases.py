"""Rebuilds the frozen phrase vectors: `python -m trainer.phrases DATA`.

A sentence encoder gives each word a vector. One convolution learns to name wordings from them. A second
network learns to name spans in their posts, from the labels and from the whole encoder once that has learnt
them. New vectors can change which stressor a wording gets, so rebuild them only for a release that says so,
and raise `streams.naming.EDITION`.
"""

import json
import random
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.numpy import save
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm
from transformers import AutoModel, AutoTokenizer

from modelserver.errors import ModelError
from modelserver.lexicon import REACH, Lexicon
from modelserver.phrases import CARD, MAX_WORDS, SHIPPED, WEIGHTS, WORDS
from trainer import hardware
from trainer.phrase_data import (
    Example,
    Lessons,
    Phrase,
    build_lexicon,
    find_nouns,
    find_verbs,
    read_lessons,
    read_posts,
)
from trainer.phrase_networks import Chooser, Classifier, batches
from trainer.phrase_practice import practice
from trainer.phrase_teacher import Teacher

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
VOCABULARIES = (ENCODER, "FacebookAI/roberta-base")
DIMENSIONS = 128
PAIRS = 4000
NEAR = 0.6
"""An untaught noun whose cosine to every one-word wording is below this belongs to none of the names."""


@torch.no_grad()
def encode(words: Sequence[str]) -> Tensor:
    """The sentence encoder's unit vector for each word on its own."""
    encoder = AutoModel.from_pretrained(ENCODER)
    tokens = AutoTokenizer.from_pretrained(ENCODER)(list(words))["input_ids"]
    vectors = torch.empty(len(words), encoder.config.hidden_size)
    for batch in tqdm(batches(tokens, 256, random.Random(0)), "encoding", disable=None):
        vectors[batch] = encoder(torch.tensor([tokens[at] for at in batch])).last_hidden_state.mean(1)
    return functional.normalize(vectors)


def principal_components(vectors: Tensor, familiar: int) -> Tensor:
    """The vectors along the familiar words' main axes, at a length that suits the learning rates."""
    centred = functional.normalize(vectors - vectors.mean(0))
    axes = torch.linalg.eigh(centred[:familiar].T @ centred[:familiar]).eigenvectors[:, -DIMENSIONS:]
    return 4 * functional.normalize(centred @ axes)


def strangers(table: Tensor, nouns: list[int], named: list[list[int]], rng: random.Random) -> list[list[int]]:
    """Phrases that fit no name, which a softmax would otherwise force into one.

    They are the nouns far from every one-word wording, and chance pairs that end in a noun which is not
    a wording by itself.
    """
    alone = {rows[0] for rows in named if len(rows) == 1}
    used = {row for rows in named for row in rows}
    units = functional.normalize(table)
    nearest = (units[nouns] @ units[sorted(alone)].T).amax(1).tolist()
    far = [[noun] for noun, near in zip(nouns, nearest, strict=True) if near < NEAR and noun not in used]
    firsts, heads = sorted(alone.union(nouns)), [noun for noun in nouns if noun not in alone]
    return far * 2 + [[rng.choice(firsts), rng.choice(heads)] for _ in range(PAIRS)]


def learn(
    table: Tensor,
    lexicon: Lexicon,
    lessons: Lessons,
    answers: tuple[list[Example], Tensor],
    nouns: set[str],
    rng: random.Random,
) -> tuple[Classifier, Chooser]:
    """`answers` are further spans, and the teacher's probabilities for them."""
    spell, none = cache(lexicon.spell), len(lessons.names)

    def rows(phrase: Phrase) -> list[int]:
        return [lexicon.rows[word] for word in map(spell, phrase[:MAX_WORDS]) if word in lexicon.rows]

    taught = [(rows(phrase), name) for phrase, name in lessons.phrases if rows(phrase)]
    named = [phrase for phrase, name in taught if name != none]
    familiar = [row for row in range(lexicon.familiar) if lexicon.words[row] in nouns]
    classifier = Classifier(table, none + 1)
    classifier.learn(taught + [(phrase, none) for phrase in strangers(table, familiar, named, rng)], rng)

    labelled = lessons.examples + [span for span in lessons.spans if span.text in lessons.central]
    labels = functional.one_hot(torch.tensor([example.name for example in labelled]), none + 1).half()
    examples = labelled + answers[0]
    wordings = np.full((len(examples), MAX_WORDS), -1, np.int32)
    surroundings = np.empty((len(examples), 2 * REACH), np.int32)
    for example, wording, around in zip(examples, wordings, surroundings, strict=True):
        known = rows(example.phrase) or [0]
        wording[: len(known)], around[:] = known, lexicon.surroundings(*example[:3])
    chooser = Chooser(classifier.table, none + 1)
    chooser.learn(
        torch.from_numpy(wordings), torch.from_numpy(surroundings), torch.cat([labels, answers[1].half()])
    )
    return classifier, chooser


def taught_pairs(lexicon: Lexicon, lessons: Lessons) -> NDArray[np.int32]:
    """The neighbouring words of the named wordings, as singulars' rows. A lone word is paired with itself."""
    pairs: set[tuple[int, int]] = set()
    for phrase, name in lessons.phrases:
        rows = [lexicon.rows.get(lexicon.singular(word), -1) for word in phrase]
        if name < len(lessons.names):
            pairs.update(pairwise(rows * 2 if len(rows) == 1 else rows))
    return np.array(sorted(pair for pair in pairs if -1 not in pair), np.int32)


@torch.no_grad()
def write(
    folder: Path,
    lexicon: Lexicon,
    lessons: Lessons,
    verbs: set[str],
    classifier: Classifier,
    chooser: Chooser,
) -> None:
    scale = classifier.table.abs().amax(1) / 127
    floats = {"scale": scale} | classifier.weights() | chooser.weights()
    weights: dict[str, np.ndarray] = {
        name: np.ascontiguousarray(value.detach().numpy(), np.float16) for name, value in floats.items()
    }
    weights["table"] = (classifier.table / scale[:, None]).round().to(torch.int8).numpy()
    weights["nouns"] = np.array(
        [not (word in verbs or word.endswith(("ed", "ly"))) for word in lexicon.words]
    )
    weights["pairs"] = taught_pairs(lexicon, lessons)
    card = {
        "parent": ENCODER,
        "data": "Model-labelled stressor spans, model-written wordings, and Reddit posts and tweets "
        "from before 2020. The lexicon adds the whole words of the BERT and RoBERTa vocabularies.",
        "terms": "Learnt from research data: for research and non-commercial use.",
        "familiar": lexicon.familiar,
        "names": lessons.names,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS).write_bytes(save(weights))
    (folder / WORDS).write_text("\n".join(lexicon.words) + "\n", encoding="utf-8")
    (folder / CARD).write_text(json.dumps(card, indent=1) + "\n", encoding="utf-8")


def build(data: Path, folder: Path) -> None:
    """Learns the phrase vectors from the data folder and writes them to `folder`."""
    rng = random.Random(0)
    torch.manual_seed(0)
    lessons = read_lessons(data, rng)
    posts = list(read_posts(data))
    lexicon = build_lexicon(posts, lessons, [Tokenizer.from_pretrained(name) for name in VOCABULARIES])
    table = principal_components(encode(lexicon.words), lexicon.familiar)
    texts = [text for _, text in posts]
    teacher = Teacher(ENCODER, lessons.names)
    teacher.learn(lessons.examples, rng)
    further = practice(texts, lessons, rng)
    networks = learn(table, lexicon, lessons, (further, teacher.answer(further)), find_nouns(texts), rng)
    write(folder, lexicon, lessons, find_verbs(texts), *networks)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), default=SHIPPED, help="Where to write."
)
def main(data: Path, out: Path) -> None:
    hardware.prepare()
    try:
        build(data, out)
    except ModelError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
