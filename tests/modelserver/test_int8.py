"""int8 is right on this CPU, cannot saturate on any other, and gives way to float32 where it is wrong."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelserver import quantise
from modelserver.errors import ModelError
from modelserver.runtime import Runtime, import_onnxruntime
from modelserver.tagger import Tagger


def largest_16_bit_sum(weight):
    """What a CPU without VNNI may have to hold: two neighbouring weights, each times 0 or 255."""
    pairs = weight.astype(int).reshape(len(weight), -1, 2)
    return 255 * max(np.maximum(pairs, 0).sum(2).max(), np.maximum(-pairs, 0).sum(2).max())


def test_int8_finds_the_spans_of_float32(fast, fast_bundle, posts):
    texts = [f"{first} {second}" for first in posts for second in posts[:4]]
    quantised, exact = (
        {
            (index, span.start, span.end)
            for index, reading in enumerate(t.tag(texts))
            for span in reading.spans
        }
        for t in (fast, Tagger(fast_bundle, precision="float32"))
    )
    assert fast.precision == "int8"
    assert len(quantised & exact) / len(quantised | exact) >= 0.9


def test_the_float16_graph_of_a_gpu_gives_the_logits_of_float32(fast_bundle, posts):
    encoded = fast_bundle.splitter().encode(posts)
    half, exact = (Runtime(fast_bundle, precision).logits(encoded) for precision in ("float16", "float32"))
    assert 0 < np.linalg.norm(half - exact) < 0.01 * np.linalg.norm(exact)


def test_a_gpu_is_used_or_refused_and_never_quietly_replaced(fast_bundle):
    if "CUDAExecutionProvider" in import_onnxruntime().get_available_providers():
        assert Tagger(fast_bundle, device="cuda").precision == "float16"
    else:
        with pytest.raises(ModelError, match="onnxruntime-gpu"):
            Tagger(fast_bundle, device="cuda")


def test_the_shipped_weights_cannot_saturate(fast_bundle):
    names = [name.replace(".gain", ".weight") for name in fast_bundle.weights if name.endswith(".gain")]
    assert max(largest_16_bit_sum(fast_bundle.weights[name]) for name in names) < 2**15


@given(seed=st.integers(0, 999), outlier=st.sampled_from([0, 1, 50]))
def test_a_quantised_map_is_close_and_cannot_saturate(seed, outlier):
    random = np.random.default_rng(seed)
    x = random.normal(size=(200, 64)).astype(np.float32)
    x[:, 3] *= outlier
    matrix, bias = random.normal(size=(8, 64)).astype(np.float32), np.ones(8, np.float32)
    matrix[:, 3] /= max(outlier, 1)
    parts = quantise.linear(matrix, bias, quantise.Inputs(x.min(0), x.max(0), x.mean(0), x.var(0)))
    levels = np.clip(np.rint(x * parts["gain"]) + parts["zero"], 0, 255) - parts["zero"]
    served, exact = levels @ parts["weight"].T * parts["scale"] + parts["bias"], x @ matrix.T + bias
    assert np.linalg.norm(served - exact) < 0.04 * np.linalg.norm(exact)
    assert largest_16_bit_sum(parts["weight"]) < 2**15


def test_a_unit_that_was_quiet_in_the_sample_is_not_clipped_when_it_fires():
    random = np.random.default_rng(0)
    seen = random.exponential(size=(200, 64)).astype(np.float32)
    seen[:, :48] /= 50
    seen[:, -1] *= 10
    matrix = random.normal(size=(8, 64)).astype(np.float32)
    inputs = quantise.Inputs(seen.min(0), seen.max(0), seen.mean(0), seen.var(0))
    parts = quantise.linear(matrix, np.zeros(8, np.float32), inputs)
    assert (5 * parts["gain"][:48] + parts["zero"]).max() <= 255


def test_a_model_that_is_wrong_in_int8_is_served_in_float32(fast_bundle, posts, tmp_path, caplog):
    # Only int8 uses the zero points, so this bundle is as if the CPU's integer kernels were at fault.
    zeros = {name: np.array(255, np.uint8) for name in fast_bundle.weights if name.endswith(".zero")}
    broken = replace(fast_bundle, weights=fast_bundle.weights | zeros)
    tagger = Tagger(broken, checks=tmp_path)
    assert tagger.precision == "float32"
    assert "Using float32" in caplog.text
    assert tagger.tag(posts) == Tagger(fast_bundle, precision="float32").tag(posts)
    assert list(tmp_path.iterdir()) == []


def test_a_passed_check_is_remembered(fast_bundle, tmp_path, monkeypatch):
    Tagger(fast_bundle, checks=tmp_path / "checks")
    opened = []

    def watched(bundle, precision, *rest):
        opened.append(precision)
        return Runtime(bundle, precision, *rest)

    monkeypatch.setattr("modelserver.agreement.Runtime", watched)
    assert Tagger(fast_bundle, checks=tmp_path / "checks").precision == "int8"
    assert opened == ["int8"]


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_the_precision_asked_for_is_the_one_reported(fast_bundle, precision):
    assert Tagger(fast_bundle, precision=precision).precision == precision
