"""The words of a task's prompt in one language, read from a TOML file."""

from importlib.resources import files
from itertools import permutations
from pathlib import Path

import msgspec

from modelserver.errors import ModelError
from trainer.transfer.tasks import TASKS

SPANS = "spans"
ANSWERS = TASKS | {SPANS: ("none",)}
"""For each task, the keys of the words that its prompt must give."""


class Wording(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    question: str
    words: dict[str, str]
    instructions: str


class _Language(msgspec.Struct, forbid_unknown_fields=True):
    choices: str
    tasks: dict[str, Wording]


def read_wording(language: str, task: str) -> Wording:
    """`language` is a built-in one's code, or a file. The question comes back with its answers filled in."""
    built_in = {
        path.name.removesuffix(".toml"): path for path in (files(__package__) / "languages").iterdir()
    }
    path = built_in.get(language, Path(language))
    if not path.is_file():
        raise ModelError(f"There are no prompts {language!r}. Give {', '.join(sorted(built_in))} or a file.")
    try:
        prompts = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=_Language)
    except (UnicodeError, msgspec.DecodeError) as error:
        raise ModelError(
            f"{path} is no file of prompts in UTF-8 ({error}). See docs/prompting.md."
        ) from error
    if (wording := prompts.tasks.get(task)) is None:
        raise ModelError(f"{path} has no prompt for this task. Add [tasks.{task}].")
    if wording.words.keys() != set(ANSWERS[task]):
        raise ModelError(f"{path}: give `words` of {task} exactly the keys {', '.join(ANSWERS[task])}.")
    words = {key: wording.words[key].strip() for key in ANSWERS[task]}
    folded = [word.casefold() for word in words.values()]
    # A word would always be likelier than a longer one that starts with it.
    if not all(folded) or any(one.startswith(other) for one, other in permutations(folded, 2)):
        raise ModelError(f"{path}: one of the `words` of {task} is empty, or starts another. Reword it.")
    question = wording.question if task == SPANS else f"{wording.question} {prompts.choices}"
    slot = "{none}" if task == SPANS else "{words}"
    if slot not in question:
        raise ModelError(f"{path}: the prompt of {task} does not list its answers. Put {slot} back in.")
    return Wording(question.replace(slot, ", ".join(words.values())), words, wording.instructions)
