import copy

import pytest
import torch
from torch import nn

from modelserver.bundle import SHIPPED, Bundle
from trainer import export, fit
from trainer.labelled import Labelled
from trainer.loop.synthetic import marked
from trainer.meta import MetaLearner, Rates, Task
from trainer.meta_episodes import VALIDATION_POSTS, Episodes, MetaRecipe, span_loss


def half_square(model, point):
    x, y = point
    return (model.weight.sum() * x - y) ** 2 / 2


# With w = 1, the support point (2, 4) and a rate of 0.1, each inner step is w <- 0.6 w + 0.8: 1.4, then 1.64.
# At the validation point (3, 3) the gradient is 3 (3 w - 3), and second order multiplies it by 0.6 a step.
@pytest.mark.parametrize(
    ("steps", "second_order", "expected"),
    [(1, False, 3.6), (1, True, 3.6 * 0.6), (2, False, 5.76), (2, True, 5.76 * 0.36)],
)
def test_the_meta_gradient_is_the_one_derived_by_hand(steps, second_order, expected):
    model = nn.Linear(1, 1, bias=False)
    nn.init.ones_(model.weight)
    learner = MetaLearner(model, half_square, Rates(inner=0.1, inner_steps=steps, second_order=second_order))
    learner.validation_loss(Task((2, 4), (3, 3))).backward()
    assert model.weight.grad.item() == pytest.approx(expected)
    assert model.weight.item() == 1


@pytest.mark.parametrize("second_order", [False, True])
def test_an_inner_step_leaves_the_tagger_alone_and_an_outer_step_moves_encoder_and_crf(second_order):
    network = export.to_network(Bundle.load(SHIPPED / "fast"))
    network.encoder.embeddings.requires_grad_(False)
    start = copy.deepcopy(network.state_dict())
    lines = ("The [lantern fair] again.", "I like [blue kites].")
    task = Task(*(fit.label_lessons(network, [marked(line)], 100, crf=True)[0] for line in lines))
    learner = MetaLearner(network, span_loss, Rates(second_order=second_order))

    def moved():
        return {name for name, value in network.state_dict().items() if not torch.equal(value, start[name])}

    assert learner.validation_loss(task) != span_loss(network, task.validation)
    assert moved() == set()
    learner.step([task])
    assert {"encoder.encoder.layer.0.attention.self.query.weight", "crf.transitions"} <= moved()


def dated(line, time, count):
    post = marked(line)
    return [Labelled(f"{post.text} {n}", time=time, spans=post.spans) for n in range(count)]


def test_an_episode_stays_within_one_half_year():
    posts = dated("[Rent] is due", "2025-06-30", 20) + dated("[Exams] loom", "2025-07-01", 30)
    tasks = list(Episodes(posts, MetaRecipe(episodes=20, held_out=0)))
    assert {len({post.time for post in support + validation}) for support, validation in tasks} == {1}
    assert {len(task.validation) for task in tasks} == {VALIDATION_POSTS}
    assert {len(task.support) for task in tasks} == {3, 5, 10}
    assert all(set(support).isdisjoint(validation) for support, validation in tasks)


def test_a_held_out_stressor_has_one_unknown_name_throughout_its_episode():
    posts = dated("My [mortgage] scares me", "2025-01-01", 30)
    ((support, validation),) = Episodes(posts, MetaRecipe(episodes=1, held_out=1))
    (name,) = {post.text[span.start : span.end] for post in support + validation for span in post.spans}
    assert name != "mortgage"
    assert sorted(name) == sorted("mortgage")


def test_labels_spread_thinly_over_periods_give_no_episodes():
    posts = [post for year in range(2020, 2026) for post in dated("[Rent] is due", f"{year}-01-01", 17)]
    assert not Episodes(posts, MetaRecipe())
