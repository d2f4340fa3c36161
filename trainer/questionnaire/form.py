"""A questionnaire as data: its items, the range of an answer, and how answers add up to scales."""

from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from modelserver.errors import ModelError

SHIPPED = Path(__file__).with_name("forms")

Answers = NDArray[np.int64]
"""A row for each person, and a column for each item."""


class Scale(Struct, frozen=True, forbid_unknown_fields=True):
    """The mean or sum of items and of earlier scales. `metric` is the name of its root mean square error."""

    items: tuple[int, ...] = ()
    scales: tuple[str, ...] = ()
    combine: Literal["mean", "sum"] = "mean"
    metric: str = ""


class Form(Struct, frozen=True, forbid_unknown_fields=True):
    """`items` are the questions' numbers, in the order of an answer file's columns."""

    name: str
    items: Annotated[tuple[int, ...], Meta(min_length=1, max_length=200)]
    highest: Annotated[int, Meta(ge=1, le=100)]
    lowest: Annotated[int, Meta(ge=0)] = 0
    scales: dict[str, Scale] = {}

    def __post_init__(self) -> None:
        if self.lowest >= self.highest:
            raise ValueError("`lowest` must be less than `highest`")
        if len(set(self.items)) < len(self.items):
            raise ValueError("an item is listed twice")
        known: set[int | str] = set(self.items)
        for name, scale in self.scales.items():
            if not scale.items and not scale.scales:
                raise ValueError(f"the scale {name} has no items")
            for part in (*scale.items, *scale.scales):
                if part not in known:
                    raise ValueError(f"the scale {name} takes {part}, which is no item and no earlier scale")
            known.add(name)

    @classmethod
    def load(cls, name: str) -> Self:
        """One that is shipped, by its name in any case, or a TOML file."""
        shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
        path = shipped.get(name.lower(), Path(name))
        if not path.is_file():
            raise ModelError(f"No questionnaire is called {name}. Give {', '.join(shipped)} or a TOML file.")
        try:
            return msgspec.toml.decode(path.read_text("utf-8-sig"), type=cls)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise ModelError(f"{path} is no questionnaire: {error}. See docs/questionnaires.md.") from error

    def scores(self, answers: Answers) -> dict[str, NDArray[np.float64]]:
        """Each scale's score for each person."""
        scores: dict[str, NDArray[np.float64]] = {}
        for name, scale in self.scales.items():
            parts = [answers[:, self.items.index(item)] for item in scale.items]
            rows = np.array([*parts, *(scores[part] for part in scale.scales)], np.float64)
            scores[name] = rows.sum(axis=0) if scale.combine == "sum" else rows.mean(axis=0)
        return scores
