from itertools import product

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import MPNetConfig

from modelserver.bioes import LEGAL, LEGAL_END, LEGAL_START, TAGS, to_spans, to_tags
from modelserver.bundle import SHIPPED, Bundle
from modelserver.errors import ModelError
from trainer import fit, narrowing, tuning
from trainer.export import to_network
from trainer.labelled import Labelled, Mention
from trainer.network import Network, collate


@pytest.fixture
def network():
    return to_network(Bundle.load(SHIPPED / "fast"))


@pytest.fixture(scope="module")
def unchanged():
    return to_network(Bundle.load(SHIPPED / "fast"))


def test_a_padded_batch_with_an_empty_and_a_one_word_post_trains_and_decodes(network):
    posts = [
        Labelled("", spans=()),
        Labelled("teapots", spans=(Mention(0, 7, "money"),)),
        Labelled("We had a lovely walk by the river", spans=(Mention(28, 33, "other"),)),
    ]
    course = fit.label_lessons(network, posts, tokens=1000, crf=True)
    assert len(course) == 1

    fit.fit(network, course, fit.Schedule(epochs=30, rate=3e-4, tokens=100), "test")

    readings = tuning.read(network, [post.text for post in posts])
    assert [[span.text for span in reading.spans] for reading in readings] == [[], ["teapots"], ["river"]]
    assert (network.transitions()[1][~LEGAL] == -1e4).all()


def test_padding_labels_and_empty_posts_add_nothing_to_the_loss(network):
    batch = collate(network.splitter.encode(["", "rent", "my rent is due"]))
    tags = torch.tensor([[-100] * 4, [4, -100, -100, -100], [0, 4, 0, 0]])
    alone = collate(network.splitter.encode(["rent"]))

    losses = network.crf_loss(network(batch).emissions, tags, batch.words)

    expected = network.crf_loss(network(alone).emissions, torch.tensor([[4]]), alone.words)
    assert losses[:2].tolist() == pytest.approx([0, expected.item()], abs=1e-4)


@given(st.lists(st.integers(0, 70), min_size=1, max_size=8))
@settings(max_examples=15)
@torch.no_grad()
def test_posts_that_share_a_row_are_read_as_they_are_alone(unchanged, lengths):
    posts = unchanged.splitter.encode([f"rent {length} " * length for length in lengths])
    together = unchanged(collate(posts))
    for post, emissions, heads in zip(posts, together.emissions, together.post, strict=True):
        alone = unchanged(collate([post]))
        assert torch.allclose(emissions[: len(post.words)], alone.emissions[0, : len(post.words)], atol=1e-3)
        assert torch.allclose(heads, alone.post[0], atol=1e-3)


def test_short_posts_fill_the_rows_of_a_long_one(unchanged):
    assert collate(unchanged.splitter.encode(["rent " * 38] + ["rent " * 8] * 8)).input_ids.shape == (3, 40)


@pytest.mark.parametrize("text", ["zorblatting", "my qwxzyth rent", "unfathomably dreadful zorblat exams"])
@torch.no_grad()
def test_loss_and_best_path_over_multi_piece_words_equal_brute_force(network, text):
    torch.manual_seed(0)
    for scores in (*network.transitions(), network.emissions.weight):
        scores.add_(torch.randn_like(scores) / 4)
    (post,) = network.splitter.encode([text])
    assert len(post.windows[0].ids) - 2 > len(post.words)
    batch = collate([post, *network.splitter.encode(["a longer neighbour, so that there is padding"])])
    emissions = network(batch).emissions
    start, moves, end = network.transitions()
    paths = [
        torch.tensor(path)
        for path in product(range(len(TAGS)), repeat=len(post.words))
        if LEGAL_START[path[0]] and LEGAL_END[path[-1]] and LEGAL[path[:-1], path[1:]].all()
    ]
    scores = torch.stack(
        [
            start[p[0]] + emissions[0, range(len(p)), p].sum() + moves[p[:-1], p[1:]].sum() + end[p[-1]]
            for p in paths
        ]
    )
    true = to_tags(post.words, [(0, len(text))])
    tags = torch.zeros(batch.words.shape, dtype=torch.long)
    tags[0, : len(true)] = torch.from_numpy(true)

    loss = network.crf_loss(emissions, tags, batch.words)[0]
    (reading,) = tuning.read(network, [text])

    true_score = scores[[path.tolist() for path in paths].index(true.tolist())]
    assert loss.item() == pytest.approx((scores.logsumexp(0) - true_score).item(), abs=1e-3)
    best = paths[scores.argmax()]
    assert network.crf.decode(emissions, batch.words)[0] == best.tolist()
    assert [(span.start, span.end) for span in reading.spans] == to_spans(post.words, best.numpy())


def test_tuning_finds_spans_that_a_shy_network_missed_and_silences_untaught_heads(network):
    dev = [Labelled("I am so worried about my exams", spans=(Mention(25, 30),))]
    (outputs,) = fit.predict(network, network.splitter.encode([dev[0].text]))
    with torch.no_grad():
        network.emissions.bias[0] += outputs.emissions[-1, 4] - outputs.emissions[-1, 0] + 1
        for scores in network.transitions():
            scores[scores > -1000] = 0
    assert not tuning.read(network, [dev[0].text])[0].spans

    tuning.tune(network, dev, dev)

    (reading,) = tuning.read(network, [dev[0].text])
    assert [span.text for span in reading.spans] == ["exams"]
    assert (reading.stress, reading.wellness) == (None, ())


def test_an_encoder_that_would_misread_packed_rows_is_refused_before_it_loads(tmp_path):
    MPNetConfig().save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="is a mpnet model"):
        Network.from_pretrained(str(tmp_path))


def test_narrowing_drops_first_the_units_that_never_change_and_keeps_what_they_added(network):
    texts = ["My rent is due and I am scared", "We had a lovely walk by the river"]
    with torch.no_grad():
        for layer in network.layers:
            layer.intermediate.dense.weight[:100] = 0
            layer.intermediate.dense.bias[:100] = 0.5
    batch = collate(network.splitter.encode(texts))
    before = network(batch).emissions
    course = fit.label_lessons(network, [Labelled(text, spans=()) for text in texts], tokens=100, crf=True)

    narrowing.narrow(network, course, network.units.shape[1] - 100)

    assert network.units.min() == 100
    torch.testing.assert_close(network(batch).emissions, before, atol=0.01, rtol=0)
