import sys

import numpy as np
import pytest
import torch
from transformers import PreTrainedTokenizerFast

from modelserver.bundle import Bundle, Card, locate
from modelserver.errors import ModelError
from modelserver.runtime import Runtime
from modelserver.tagger import Tagger
from stresswatch.models import open_tagger
from trainer import adapter, export
from trainer.labelled import Labelled, Mention
from trainer.network import Network, collate

CARD = Card(name="small", parent="random weights")


def in_torch(network, texts):
    """Each word's tag and category logits, and each post's."""
    batch = collate(network.splitter.encode(texts))
    with torch.no_grad():
        outputs = network(batch)
    return torch.cat([outputs.emissions, outputs.categories], 2)[batch.words].numpy(), outputs.post


def served(bundle, precision, texts):
    return Runtime(bundle, precision).logits(bundle.splitter().encode(texts))[:, :14]


@pytest.mark.parametrize(
    ("kind", "activation"), [("bert", "gelu"), ("roberta", "gelu"), ("xlm-roberta", "relu")]
)
def test_a_bundle_computes_what_its_network_did(small_network, posts, tmp_path, kind, activation):
    network, texts = small_network(kind, hidden_act=activation), [*posts, " ".join(posts * 3)]
    export.export(network, tmp_path / "bundle", CARD, texts)
    expected, _ = in_torch(network, texts)
    for precision in ("int8", "float32"):
        logits = served(Bundle.load(tmp_path / "bundle"), precision, texts)
        assert np.linalg.norm(logits - expected) < 0.05 * np.linalg.norm(expected)


def test_the_float_path_is_float32_and_equals_the_network_made_from_the_bundle(fast_bundle, posts):
    """The bound is far below the error of bfloat16, to which some runtimes switch by themselves."""
    texts = [*posts, " ".join(posts)]
    words, heads = in_torch(export.to_network(fast_bundle), texts)
    assert np.abs(served(fast_bundle, "float32", texts) - words).max() < 5e-4
    readings = Tagger(fast_bundle, precision="float32").tag(texts)
    assert [reading.stress for reading in readings] == pytest.approx(heads[:, 0].sigmoid().tolist(), abs=2e-4)


def test_a_bundle_survives_being_trained_from_and_exported_again(fast_bundle, posts):
    network = export.to_network(fast_bundle).train()
    again = export.to_bundle(network, CARD, export.measure(network, posts))
    before, after = served(fast_bundle, "int8", posts), served(again, "int8", posts)
    assert np.linalg.norm(after - before) < 0.1 * np.linalg.norm(before)
    assert network.training


def test_span_scores_are_calibrated_to_the_labels(fast_bundle, posts):
    network = export.to_network(fast_bundle)
    texts = [f"{first} {second}" for first in posts for second in posts[:6]]
    labelled = [  # Whatever is found is right in one post of four.
        Labelled(text, spans=() if index % 4 else (Mention(0, len(text)),))
        for index, text in enumerate(texts)
    ]
    readings = Tagger(export.to_bundle(network, CARD, export.measure(network, posts, labelled))).tag(texts)
    scores, right = zip(
        *((span.score, index % 4 == 0) for index, reading in enumerate(readings) for span in reading.spans),
        strict=True,
    )
    assert np.mean(scores) == pytest.approx(np.mean(right), abs=0.03)


def test_what_cannot_be_exported_is_refused(small_network, posts):
    with pytest.raises(ModelError, match="Give some posts"):
        export.measure(small_network(), ["", " "])
    with pytest.raises(ModelError, match="silu cannot be served"):
        export.measure(small_network(hidden_act="silu"), posts)


@pytest.fixture
def shipped_adapter(small_network, posts, tmp_path, monkeypatch):
    """A release whose `accurate` is an adapter on a small local base. Gives the base's folder."""
    base, folder, network = tmp_path / "base", tmp_path / "shipped" / "accurate", small_network("roberta")
    network.encoder.save_pretrained(base)
    PreTrainedTokenizerFast(tokenizer_object=network.splitter.tokenizer).save_pretrained(base)
    network = Network.from_pretrained(str(base))
    adapter.attach(network, rank=2)
    adapter.save(network, folder)
    export.save_measurements(export.measure(adapter.load(folder), posts), folder)
    Card(name="accurate", parent="a small base").write(folder)
    for module in ("modelserver.bundle", "stresswatch.models"):
        monkeypatch.setattr(f"{module}.SHIPPED", folder.parent)
    return base


def test_accurate_is_built_once_with_progress(shipped_adapter, tmp_path, capsys):
    first = open_tagger("accurate", tmp_path / "data")
    assert "Building accurate" in capsys.readouterr().err
    assert locate("accurate", tmp_path / "data").is_relative_to(tmp_path / "data")
    assert open_tagger("accurate", tmp_path / "data").model_id == first.model_id
    assert capsys.readouterr().err == ""


def test_a_base_that_cannot_be_had_leaves_no_bundle(shipped_adapter, tmp_path):
    (shipped_adapter / "model.safetensors").unlink()
    with pytest.raises(ModelError, match="could not be fetched"):
        open_tagger("accurate", tmp_path / "data")
    assert not locate("accurate", tmp_path / "data").exists()


def test_accurate_without_torch_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "trainer.export")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModelError, match=r"\.\[train\]"):
        open_tagger("accurate", tmp_path)
