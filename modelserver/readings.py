"""What a model says about one post."""

from dataclasses import dataclass

CATEGORIES = ("work", "school", "money", "health", "affection", "family", "social", "daily life", "other")
WELLNESS = ("spiritual", "physical", "intellectual", "social", "vocational", "emotional")
SEVERITIES = ("minimum", "mild", "moderate", "severe")


@dataclass(frozen=True, slots=True)
class Span:
    """A stressor in a post. Offsets count code points, so `post[start:end] == text`."""

    start: int
    end: int
    text: str
    category: str
    score: float


@dataclass(frozen=True, slots=True)
class Clinical:
    """Research readings of a text, not a diagnosis of its author. None is a task that was not learnt."""

    depression: float | None
    severity: str | None
    suicidal_ideation: float | None


@dataclass(frozen=True, slots=True)
class Reading:
    """A post's spans and post-level scores.

    A post in a language that the model cannot read is not `readable`. It has no spans, and its
    `stress` is None, as is that of an empty post: neither counts as calm. Nor does that of a model which
    has not learnt stress. `model` is the id of the model that read it, where there was a choice.
    """

    spans: tuple[Span, ...] = ()
    stress: float | None = None
    wellness: tuple[str, ...] = ()
    clinical: Clinical | None = None
    readable: bool = True
    model: str = ""
