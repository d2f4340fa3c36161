import math
import random
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from modelserver.bioes import OUTSIDE
from modelserver.bundle import SHIPPED, Bundle
from modelserver.readings import Reading, Span
from modelserver.tagger import Tagger
from streams import synthetic as stream
from trainer import export, fit, metrics
from trainer.adaptation import PAPER, Heritage, Recipe, adapt, inheritance_loss
from trainer.kin import kindred
from trainer.loop import candidate, gate, synthetic
from trainer.loop.synthetic import marked
from trainer.loop.variations import EXCERPT, News, excerpts


def test_the_inheritance_loss_is_the_one_derived_by_hand():
    # At t = 5 these soften to (3/4, 1/4) and (1/2, 1/2). The gradient of t² KL is t (q - p).
    inherited, logits = torch.tensor([5 * math.log(3), 0]), torch.zeros(2, requires_grad=True)
    loss = inheritance_loss(inherited, logits, 5)
    loss.backward()
    assert loss.item() == pytest.approx(25 * (0.75 * math.log(1.5) + 0.25 * math.log(0.5)), rel=1e-5)
    assert logits.grad.tolist() == pytest.approx([-1.25, 1.25])
    assert inheritance_loss(inherited, inherited + 7, 5).item() == pytest.approx(0, abs=1e-5)


def test_inheritance_keeps_a_model_nearer_to_its_parent():
    texts = [post.text for post in synthetic.ordinary_posts()[:4]]
    parent = Bundle.load(SHIPPED / "fast")

    def emissions(network):
        outputs = fit.predict(network, network.splitter.encode(texts))
        return torch.cat([output.emissions for output in outputs])

    distances = []
    for inheritance in (0, PAPER.inheritance):
        network = export.to_network(parent)
        before = emissions(network)
        adapt(
            network,
            [marked("We [walked] along the [river].")],
            texts,
            replace(PAPER, inheritance=inheritance, dropout=False),
        )
        distances.append(inheritance_loss(before, emissions(network), 5).sum())
    assert distances[1] < distances[0] / 2


@pytest.mark.parametrize("leaning", [-1.5, 1.5])
def test_a_leaning_to_tag_more_or_less_is_undone(leaning):
    network = export.to_network(Bundle.load(SHIPPED / "fast"))
    heritage = Heritage(network, [post.text for post in synthetic.ordinary_posts()[:30]])
    biases = network.emissions.bias.detach()
    before = biases.tolist()
    biases[OUTSIDE] += leaning
    heritage.recentre(network)
    assert biases.tolist() == pytest.approx(before, abs=0.01)


def test_an_invented_word_is_learnt_as_a_stressor_and_not_as_a_word():
    chooser = random.Random(0)
    parent = Bundle.load(SHIPPED / "fast")
    labels = [marked(stream.complaint("the [snarfle]", chooser)) for _ in range(10)]
    taggers = [Tagger(x, 1) for x in (parent, candidate.build(parent, candidate.Material(labels), Recipe()))]

    def tagged(write):
        readings = taggers[1].tag([write("the snarfle", chooser) for _ in range(40)])
        return sum(any("snarfle" in span.text for span in reading.spans) for reading in readings) / 40

    assert tagged(stream.complaint) >= 0.9
    assert tagged(stream.harmless) < 0.5
    old = synthetic.old_stressors()
    before, after = (tagger.tag([post.text for post in old]) for tagger in taggers)
    assert metrics.score(old, after)["word_f1"] >= metrics.score(old, before)["word_f1"] - 0.02
    assert gate.head_agreement(before, after) >= 0.95


@given(
    st.lists(
        st.sampled_from(["word " * 30, "End. ", "[rent] ", "[the long commute] ", "x" * 500]), min_size=1
    )
)
def test_excerpts_of_a_long_post_are_short_and_cut_no_span(pieces):
    post = marked("".join(pieces))
    parts = excerpts(post)
    found = [part.text[span.start : span.end] for part in parts for span in part.spans]
    assert found == [post.text[span.start : span.end] for span in post.spans][: len(found)]
    assert bool(found) == bool(post.spans)
    assert max(len(part.text) for part in parts) <= 1.5 * EXCERPT


def test_a_new_stressors_other_wordings_are_found_and_a_new_pastime_is_not():
    chooser = random.Random(0)
    network = export.to_network(Bundle.load(SHIPPED / "fast"))
    texts = [stream.complaint(f"the {word}", chooser) for word in ("snarfle", "quenvirus") for _ in range(8)]
    texts += [stream.harmless("the blorpball", chooser) for _ in range(8)]
    assert kindred(network, {"snarfle"}, texts) == {"snarfle": 8, "quenvirus": 8}
    assert kindred(network, {"rent"}, texts) == {}


def test_a_commonplace_word_is_learnt_once_the_labels_insist_on_it():
    posts = [marked(line) for line in ("I get [no sleep]", "[sleep] is hard", "So little [sleep] again")]
    assert [News(posts[:count], [Reading()] * count).words for count in (2, 3)] == [set(), {"sleep"}]


def test_an_incidental_wording_is_learnt_more_slowly_than_the_one_that_recurs():
    posts = [marked("the [snarfle] hurts"), marked("the [snarfle] and my [dentist]")]
    assert News(posts, [Reading()] * 2).shares() == {"dentist": 0.25, "snarfle": 1}


def test_kin_are_taught_even_where_the_model_was_sure_of_every_label():
    news = News([marked("the [snarfle] hurts")], [Reading((Span(4, 11, "snarfle", "other", 0.99),))])
    assert (news.labelled, news.words) == ({"snarfle"}, set())
    news.add({"quenvirus": 8})
    assert all("quenvirus" in post.text for post in news.variations(3, random.Random(0)))


@given(st.lists(st.sampled_from(["some words ", "[rent] ", "[the long commute], ", "x" * 70]), max_size=12))
def test_a_transplant_holds_the_new_wording_and_only_whole_spans_of_its_host(pieces):
    host = marked("[exams] ".join(["".join(pieces[:6]), "".join(pieces[6:])]))
    news = News([marked("the [snarfle] hurts")], [Reading()])
    for post in news.transplants([host], 3, random.Random(0)):
        found = [post.text[span.start : span.end] for span in post.spans]
        assert found.count("snarfle") == 1
        assert set(found) <= {"snarfle", "exams", "rent", "the long commute"}
