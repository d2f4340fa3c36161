"""Several models as one tagger: each post goes to the model of its language."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from modelserver.errors import ModelError
from modelserver.language import likeliest
from modelserver.readings import Reading
from modelserver.tagger import Tagger


class Router:
    """A model's own language is the first on its card. `main` reads whatever no other model does.

    `model_id` joins the ids with "+", that of `main` first. Counts are comparable while it stays the same.
    """

    def __init__(self, main: Tagger, others: Sequence[Tagger] = ()) -> None:
        self.main = main
        self.model_id = "+".join([main.model_id, *sorted(other.model_id for other in others)])
        self._by_language = dict.fromkeys(main.card.languages, main)
        for other in others:
            if self._by_language.setdefault(own := other.card.languages[0], other) is not other:
                raise ModelError(
                    f"{other.card.name} is for the language {own!r}, which another model reads already. "
                    "Give one model for each language."
                )
        for other in others:
            self._by_language = dict.fromkeys(other.card.languages, other) | self._by_language
        self._alone = not others

    def tag(self, texts: Sequence[str]) -> list[Reading]:
        if self._alone:
            return self.main.tag(texts)
        routed = defaultdict(list)
        for text in texts:
            routed[self._by_language.get(likeliest(text, self._by_language) or "", self.main)].append(text)
        readings = {
            text: replace(reading, model=tagger.model_id)
            for tagger, part in routed.items()
            for text, reading in zip(part, tagger.tag(part), strict=True)
        }
        return [readings[text] for text in texts]
