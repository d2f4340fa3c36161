"""The paper's scores. Nothing here needs torch."""

from collections.abc import Sequence

from sklearn.metrics import accuracy_score, f1_score

from modelserver.errors import ModelError
from modelserver.media import social
from modelserver.media.reader import MediaReader
from trainer.media.labelled import LabelledSet


def evaluate(reader: MediaReader, posts: LabelledSet) -> dict[str, float]:
    if unknown := set(posts.labels) - set(reader.labels):
        raise ModelError(
            f"{posts.name} has labels that the model lacks: {', '.join(map(repr, sorted(unknown)))}. "
            f"It knows {', '.join(reader.labels)}."
        )
    contents = [content for batch in posts.batches() for content in reader.read(*batch)]
    posts.image_faults.update(content.image_fault for content in contents if content.image_fault)
    found = [
        reader.judge(content, social.counts(post), posts.history.earlier(post)).category
        for post, content in zip(posts.posts, contents, strict=True)
    ]
    return {name: round(value, 4) for name, value in score(posts.labels, found).items()}


def score(true: Sequence[str], found: Sequence[str | None]) -> dict[str, float]:
    """Accuracy, and the F1 of each true label with their mean. A post with no answer counts as wrong."""
    labels, answers = sorted(set(true)), [answer or "" for answer in found]
    each = f1_score(true, answers, labels=labels, average=None)
    totals = {"accuracy": accuracy_score(true, answers), "macro_f1": float(each.mean())}
    return totals | {f"{label}_f1": float(f1) for label, f1 in zip(labels, each, strict=True)}
