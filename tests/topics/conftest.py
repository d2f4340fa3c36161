import json
import random

import pytest
from click.testing import CliRunner

from stresswatch.cli import main

SUBJECTS = {
    "landlord": (
        "My landlord raised the rent",
        "The landlord wants the deposit",
        "Our landlord ended the lease",
    ),
    "exam": ("I failed the chemistry exam", "The exam is worth half my grade", "My professor moved the exam"),
    "dog": ("The dog is at the vet", "My dog bit the puppy", "Our dog needs a longer leash"),
}
WHEN = ("today", "again", "yesterday", "this week", "last month", "already", "now", "recently")
ENDINGS = ("", " Ugh.", " Okay.", " Really.")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """The default encoder is quantised once for these tests. The hub's own cache stays where it is."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("trainer.topics.opening.user_cache_path", lambda name: folder)
        yield


@pytest.fixture(scope="session")
def planted():
    """Makes different posts on each subject, as pairs of subject and text."""

    def make(each, seed=0):
        chooser = random.Random(seed)
        return [
            (subject, text)
            for subject, openings in SUBJECTS.items()
            for text in chooser.sample(
                [f"{a} {b}.{c}" for a in openings for b in WHEN for c in ENDINGS], each
            )
        ]

    return make


@pytest.fixture(scope="session")
def cli():
    """Runs the command in this process, as its imports are slow. `refusal` is part of the error expected."""

    def run(*arguments, refusal=None):
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert (done.exit_code == 0) == (refusal is None), done.output
        assert (refusal or "") in done.stderr
        if "--json" in arguments or "--each-post" in arguments:
            return [json.loads(line) for line in done.stdout.splitlines()]
        return done.stdout

    return run
