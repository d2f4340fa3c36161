"""From the research data folder to finished models, each with its measurements, scores and card."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import xxhash

from modelserver.bundle import Card, require_free
from modelserver.errors import ModelError
from modelserver.tagger import Tagger
from trainer import adapter, corpus, evaluation, export, hardware, recipe
from trainer.corpus import Corpus
from trainer.network import Network
from trainer.recipe import Model, Recipe

TERMS = (
    "Learnt from research data, most of which may not be redistributed or used commercially. These weights "
    "are for research and non-commercial use only, whatever the licence of the code. They diagnose nobody."
)
KNOWN_FAILURES = (
    "The span labels other than MISE's are model-labelled, and no person has checked them.",
    "It reads English, mostly as written on Reddit's mental-health communities.",
    "It can tag a denied stressor, or someone else's, and it takes sarcasm at its word.",
    "It misses stressors that are only implied, and the category of a word it has never seen is a guess.",
    "Depression, severity and suicidal ideation are too often wrong to say anything about one person.",
)
_SOURCES = {
    "mise": "MISE (Wang, Feng and others, 2025): spans",
    "dreaddit": "Dreaddit (Turcan and McKeown, 2019): stress, and DepSeverity (Naseem and others, 2022)",
    "multiwd": "MultiWD (Garg and others, 2024): wellness",
    "sdcnl": "SDCNL (Haque, Reddi and Giallanza, 2021): suicidal ideation",
    "sad": "SAD (Mauriello and others, 2021): texts",
}


@dataclass(frozen=True)
class Job:
    data: Path
    out: Path
    recipe: Recipe = field(default_factory=Recipe)
    before: str | None = None
    hold_out: Collection[str] = ()


def build(job: Job, names: Sequence[str], device: str) -> None:
    """Write each of `fast` and `accurate` that is named to its folder under `job.out`.

    The teachers' answers stay in `job.out / "teachers"`, so a second run goes on from there.
    """
    hardware.prepare(device)
    for name in names:
        require_free(job.out / name)
        if getattr(job.recipe, name).start and (job.before or job.hold_out):
            raise ModelError(f"{name} would go on from a model that may have learnt what is to be left out.")
    posts = corpus.load(job.data, job.before, job.hold_out)
    answers = _answers(job, posts, device)
    for name in names:
        model: Model = getattr(job.recipe, name)
        student = recipe.train_student(posts, model, answers, name, device).cpu()
        with TemporaryDirectory(prefix=".", dir=job.out) as scratch:
            staged = Path(scratch, name)
            if model.rank is not None:
                adapter.save(student, staged)
                student = adapter.load(staged)
            finish(job, posts, name, student, staged)
            staged.replace(job.out / name)


def finish(job: Job, posts: Corpus, name: str, student: Network, folder: Path) -> None:
    """Quantise, calibrate and score a student. If `folder` holds its adapter, that stands for its weights."""
    model: Model = getattr(job.recipe, name)
    measurements = export.measure(student, [post.text for post in posts.unlabelled or posts.train], posts.dev)
    parent, data = model.encoder, _data(job, posts)
    if model.start:
        earlier = Card.read(Path(model.start))
        parent, data = earlier.parent, tuple(dict.fromkeys(earlier.data + data))
    card = Card(name=name, parent=parent, data=data, terms=TERMS, known_failures=KNOWN_FAILURES)
    bundle = export.to_bundle(student, card, measurements)
    if model.rank is None:
        bundle.save(folder)
    else:
        export.save_measurements(measurements, folder)
    tagger = Tagger(bundle, precision="int8")
    sets = [("held_out", posts.held_out)] if posts.held_out else evaluation.standard_sets(job.data)
    scores = {
        f"{title}.{metric}": value
        for title, labelled in sets
        for metric, value in evaluation.evaluate(tagger, labelled, title).items()
    }
    msgspec.structs.replace(card, scores=scores).write(folder)


def _answers(job: Job, posts: Corpus, device: str) -> list[Path]:
    folder = job.out / "teachers"
    folder.mkdir(parents=True, exist_ok=True)
    texts = recipe.pool(posts)
    digest = xxhash.xxh3_64_hexdigest(msgspec.json.encode([job.recipe.teacher, posts.train, texts]))
    paths = [folder / f"{digest}-{seed}.npz" for seed in range(job.recipe.teachers)]
    for seed, path in enumerate(paths):
        if not path.exists():
            recipe.write_answers(recipe.train_teacher(posts, job.recipe.teacher, seed, device), texts, path)
    return paths


def _data(job: Job, posts: Corpus) -> tuple[str, ...]:
    used = {str(post.id).split("-")[0] for post in posts.train}
    lines = ["stressor_spans (model-labelled Reddit posts, tweets and short messages): spans and categories"]
    lines += [line for source, line in _SOURCES.items() if source in used]
    lines.append("Synthetic sentences, and variations of the labelled posts")
    if corpus.SPANS_MORE in corpus.training_sets(job.data):
        lines.append("Further model-labelled excerpts of the same streams and sets: spans and categories")
    if job.recipe.teachers:
        teacher = job.recipe.teacher.encoder
        lines.append(f"{len(posts.unlabelled):,} unlabelled Reddit posts and tweets, as {teacher} read them")
    if job.before:
        lines.append(f"Nothing from {job.before} or later. A head whose data is all later is silent")
    if job.hold_out:
        lines.append(f"No labels from {', '.join(job.hold_out)}")
    return tuple(lines)
