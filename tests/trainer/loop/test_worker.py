import dataclasses
from datetime import UTC, datetime, timedelta, timezone
from itertools import count, product

import msgspec
import pytest
from msgspec.structs import replace

from modelserver.bioes import OUTSIDE
from modelserver.bundle import SHIPPED, Bundle
from modelserver.errors import ModelError
from tests.support import feed, post
from trainer.adaptation import Recipe
from trainer.loop import candidate, gate, schedule
from trainer.loop.lineage import Lineage
from trainer.loop.stored import recent_texts
from trainer.loop.synthetic import marked
from trainer.loop.worker import MOST_ATTEMPTS, Worker
from trainer.meta_episodes import MetaRecipe
from warehouse import labels, models, training
from warehouse.labels import Label, Mark

JUNE = datetime(2026, 6, 30, 23, 59, tzinfo=UTC)
JULY = JUNE + timedelta(minutes=1)
# Posts that say nothing of stress, so that only labels can teach a model that they name a stressor.
LINES = [
    f"{opening} the [snarfle] {ending}."
    for opening, ending in product(
        ("Well,", "So", "Apparently", "They say", "I hear", "It seems"),
        ("is back", "reached our street", "starts on Monday", "is here to stay", "came early"),
    )
]


class Killed(BaseException):
    pass


def label(store, lines):
    posts = map(marked, lines)
    given = [Label(post.text, tuple(Mark(span.start, span.end) for span in post.spans)) for post in posts]
    labels.save(store, given, "import", JUNE)


@pytest.fixture(scope="module")
def results():
    return {}


@pytest.fixture
def worker(store, tmp_path, monkeypatch, results):
    """A real worker, except that the same training or scoring is not computed twice in this module."""
    build, compare = candidate.build, gate.compare

    def once(function, key, *arguments):
        if key not in results:
            results[key] = function(*arguments)
        return results[key]

    monkeypatch.setattr(candidate, "build", lambda a, *rest: once(build, repr((a.model_id, rest)), a, *rest))
    monkeypatch.setattr(
        gate, "compare", lambda a, b, *rest: once(compare, repr((b.model_id, rest)), a, b, *rest)
    )
    lineage = Lineage.of(store, "fast", Bundle.load(SHIPPED / "fast"), tmp_path / "data", JUNE)
    return Worker(lineage, lambda: JULY, Recipe(), MetaRecipe(episodes=2), threads=1)


def train(worker):
    training.ask_now(worker.lineage.store, JUNE)
    (request,) = worker.work()
    return request


def test_good_labels_are_promoted_once_and_the_reason_is_recorded(store, worker):
    start = worker.lineage.serving()
    label(store, LINES[:12])
    request = train(worker)
    serving = worker.lineage.serving()
    assert (request.state, serving.id, serving.parent, serving.labels) == (
        "promoted",
        request.model,
        start.id,
        8,
    )
    assert worker.lineage.bundle(serving).card.parent == start.id
    assert "4 held-out new labels rose" in models.verdicts(store)[serving.id].reason
    assert train(worker).outcome == "There are no new labels, so nothing has changed."
    assert worker.lineage.serving() == serving


def test_a_release_with_new_weights_keeps_the_promoted_model_and_rolls_back_to_its_own(
    store, worker, tmp_path
):
    label(store, LINES[:12])
    promoted, old = train(worker).model, Bundle.load(SHIPPED / "fast")
    new = dataclasses.replace(old, weights={**old.weights, "heads.bias": old.weights["heads.bias"] + 0.1})

    upgraded = Lineage.of(store, "fast", new, tmp_path / "data", JULY)

    assert upgraded.bundle(upgraded.serving()).model_id == promoted
    assert models.roll_back(store, "fast", JULY).id == new.model_id != old.model_id


def test_a_model_is_not_taught_on_posts_in_a_language_that_it_does_not_read(store, worker):
    swahili = [
        f"Nina wasiwasi sana kuhusu [kodi] ya nyumba kwa sababu sina pesa siku {n}." for n in range(12)
    ]
    label(store, swahili)
    assert "12 labels are in a language that this model does not read" in train(worker).outcome
    with pytest.raises(ModelError, match="does not read the language"):
        start = worker.lineage.bundle(worker.lineage.serving())
        candidate.build(start, candidate.Material(list(map(marked, swahili))), Recipe())

    feed(store, [post(0, marked(swahili[0]).text + " Asante."), post(0, "The rent is due.")])
    assert recent_texts(store, ["en"]) == ["The rent is due."]
    assert len(recent_texts(store, ["sw", "en"])) == 2


def test_too_few_labels_change_nothing(store, worker):
    label(store, LINES[:4])
    assert "Too few new labels (4)" in train(worker).outcome
    assert len(models.list_versions(store, "fast")) == 1


@pytest.mark.parametrize(
    ("lines", "why"),
    [
        ([line.replace("the [snarfle]", "[the] snarfle") for line in LINES[:12]], "words that name nothing"),
        (
            [
                f"I'm so stressed about my {stressor}, and the [{thing}] is on the table."
                for stressor, thing in product(("rent", "exams", "boss"), ("lamp", "jug", "teapot"))
            ],
            "leave out nearly every stressor",
        ),
    ],
    ids=["shifted by a word", "anything but the stressor"],
)
def test_the_gate_refuses_wrong_labels(store, worker, lines, why):
    start = worker.lineage.serving()
    label(store, lines)
    request = train(worker)
    assert (request.state, worker.lineage.serving()) == ("refused", start)
    assert why in request.outcome
    assert store.column("SELECT DISTINCT passed FROM gate_results") == [False]


def test_the_gate_refuses_a_model_that_has_forgotten():
    serving = Bundle.load(SHIPPED / "fast")
    bias = serving.weights["heads.bias"].copy()
    bias[OUTSIDE] += 20
    silent = dataclasses.replace(serving, weights={**serving.weights, "heads.bias": bias})
    verdict = gate.judge(serving, silent, gate.Evidence(), JUNE, 1)
    assert not verdict.passed
    assert "forgotten old stressors" in verdict.reason


def test_the_gate_heeds_what_adapt_found_of_a_models_labels():
    serving = Bundle.load(SHIPPED / "fast")
    card = msgspec.structs.replace(serving.card, scores={gate.card_key("labelled words"): 0.1})
    verdict = gate.judge(serving, dataclasses.replace(serving, card=card), gate.Evidence(), JUNE, 1)
    assert (verdict.passed, "name nothing" in verdict.reason) == (False, True)


def test_crossing_a_half_year_trains_exactly_once(store, worker):
    label(store, LINES[:12])
    finished = []
    for now in (JUNE, JULY.astimezone(timezone(timedelta(hours=-5))), JULY, JUNE, JULY + timedelta(days=183)):
        schedule.ask_if_due(store, now)
        finished.append([request.state for request in worker.work()])
    assert finished == [[], ["promoted"], [], [], []]


def test_missed_boundaries_run_once_and_do_not_undo_a_rollback(store, worker):
    label(store, LINES[:12])
    schedule.ask_if_due(store, JUNE)
    train(worker)
    start = models.roll_back(store, "fast", JUNE)
    schedule.ask_if_due(store, JUNE + timedelta(days=1000))
    assert [request.outcome for request in worker.work()] == [
        "There are no new labels, so nothing has changed."
    ]
    assert worker.lineage.serving() == start


def test_a_half_year_with_enough_labels_meta_trains(store, worker, monkeypatch):
    taught, meta_train = [], candidate.meta_train
    monkeypatch.setattr(candidate, "meta_train", lambda *given: taught.append(given[1]) or meta_train(*given))
    label(store, LINES)
    for now in (JUNE, JULY):
        schedule.ask_if_due(store, now)
    assert [request.state for request in worker.work()] == ["promoted"]
    assert [len(posts) for posts in taught] == [20]


@pytest.mark.parametrize("step", range(6))
def test_a_trainer_killed_at_any_step_leaves_a_whole_model_serving_and_resumes(
    store, worker, monkeypatch, step
):
    """The writes are the claim, the bundle, its record, the verdict, the promotion and the outcome."""
    label(store, LINES[:12])
    training.ask_now(store, JUNE)
    writes = count()

    def dying(write):
        def unless_killed(*arguments):
            if next(writes) >= step:
                raise Killed
            return write(*arguments)

        return unless_killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(store, "insert", dying(store.insert))
        patch.setattr(Bundle, "save", dying(Bundle.save))
        list(worker.work())
    lineage = worker.lineage
    assert lineage.bundle(lineage.serving()).model_id == lineage.serving().id
    (lineage.adapted / ".half-written").mkdir()
    (request,) = worker.work()
    assert (request.state, request.model) == ("promoted", lineage.serving().id)
    assert len(models.list_changes(store, "fast")) == 1
    assert len(models.list_versions(store, "fast")) == 2


def test_a_request_that_keeps_killing_the_trainer_is_given_up(store, worker):
    training.update(store, replace(training.ask_now(store, JUNE), state="running", attempts=MOST_ATTEMPTS))
    assert [request.state for request in worker.work()] == ["failed"]


def test_a_second_worker_leaves_the_requests_to_the_first(store, worker):
    training.ask_now(store, JUNE)
    with worker.lineage.training_lock():
        assert list(worker.work()) == []
    assert [request.state for request in training.pending(store)] == ["waiting"]
