"""Between the two forms of a model: the torch network that learns, and the int8 bundle that serves."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from scipy.optimize import minimize
from torch import Tensor, nn
from tqdm import tqdm
from transformers import BertConfig, BertModel

from modelserver import quantise
from modelserver.bundle import Architecture, Bundle, Card, Floats, require_free
from modelserver.errors import ModelError
from modelserver.heads import log_odds
from modelserver.tagger import Tagger
from trainer import adapter, hardware
from trainer.labelled import Labelled
from trainer.network import Network

MEASUREMENTS = "measurements.safetensors"

_RANGE_TOKENS = 12_000  # Enough to find the activations' ranges. More only widens them for rare values.
_FEWEST_SPANS = 30  # To fit the calibration of span scores.
_UNCALIBRATED = np.array([1, 0], np.float32)
_LINEARS = {
    "attend": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "mix": ("attention.output.dense",),
    "expand": ("intermediate.dense",),
    "contract": ("output.dense",),
}
_NORMS = {"mix_norm": "attention.output.LayerNorm", "contract_norm": "output.LayerNorm"}
_CRF = ("crf.start", "crf.transitions", "crf.end")

Measurements = dict[str, Floats]
"""All that quantising needs to know about data: each linear map's inputs, and the scores' calibration."""


def export(
    network: Network, out: Path, card: Card, texts: Sequence[str], labelled: Sequence[Labelled] = ()
) -> Bundle:
    """Write `network` as a new bundle. See `measure` for the posts."""
    require_free(out)
    bundle = to_bundle(network, card, measure(network, texts, labelled))
    bundle.save(out)
    return bundle


def measure(network: Network, texts: Sequence[str], labelled: Sequence[Labelled] = ()) -> Measurements:
    """Find the int8 ranges on a sample of typical `texts`, and calibrate span scores on held-out posts.

    With too few spans in `labelled`, a score stays the CRF's own probability.
    """
    measurements = _ranges(network, texts) | {"calibration": _UNCALIBRATED}
    if posts := [post for post in labelled if post.spans is not None]:
        bundle = to_bundle(network, Card(name="uncalibrated", parent=""), measurements)
        measurements["calibration"] = _calibration(Tagger(bundle, precision="int8"), posts)
    return measurements


def to_bundle(network: Network, card: Card, measurements: Measurements) -> Bundle:
    architecture = _architecture(network)
    words, positions, token_types = _embeddings(network)
    first = network.first_position
    weights = _prefixed("words", quantise.table(_array(words)))
    weights["positions"] = _array(positions[first : first + architecture.window] + token_types[0])
    for name, modules in _linears(network):
        inputs = quantise.Inputs(*measurements[name])
        weights |= _prefixed(
            name, quantise.linear(_joined(modules, "weight"), _joined(modules, "bias"), inputs)
        )
    for name, modules in _floats(network):
        weights |= {f"{name}.{part}": _joined(modules, part) for part in ("weight", "bias")}
    weights |= dict(zip(_CRF, map(_array, network.transitions()), strict=True))
    weights["calibration"] = measurements["calibration"]
    return Bundle(card, architecture, network.splitter.tokenizer.to_str(), weights)


def to_network(bundle: Bundle) -> Network:
    """A network to train on from, which computes what the bundle does in float32.

    The encoder is a BERT whatever it began as: in a bundle, RoBERTa no longer differs from one.
    """
    architecture, weights = bundle.architecture, bundle.weights
    config = BertConfig(
        vocab_size=weights["words.weight"].shape[0],
        hidden_size=weights["words.weight"].shape[1],
        intermediate_size=len(weights["layers.0.expand.bias"]),
        num_hidden_layers=architecture.layers,
        num_attention_heads=architecture.heads,
        hidden_act=architecture.activation,
        layer_norm_eps=architecture.epsilon,
        max_position_embeddings=architecture.window,
        type_vocab_size=1,
    )
    splitter = bundle.splitter()
    network = Network(BertModel(config, add_pooling_layer=False), splitter.tokenizer)
    network.splitter = splitter
    words, positions, token_types = _embeddings(network)
    _fill([words], bundle.matrix("words"))
    _fill([positions], weights["positions"])
    nn.init.zeros_(token_types)
    for name, modules in (*_linears(network), *_floats(network)):
        quantised = f"{name}.scale" in weights
        _fill(_parts(modules, "weight"), bundle.matrix(name) if quantised else weights[f"{name}.weight"])
        _fill(_parts(modules, "bias"), weights[f"{name}.bias"])
    for name, scores in zip(_CRF, network.transitions(), strict=True):
        _fill([scores], weights[name])
    return network.eval()


def save_measurements(measurements: Measurements, folder: Path) -> None:
    """Keep them beside an adapter, so that its bundle can be built where the posts are not."""
    save_file(measurements, folder / MEASUREMENTS)


def build_from_adapter(source: Path, out: Path) -> None:
    """Build a bundle from a folder with an adapter, its measurements and its card, showing progress."""
    hardware.prepare()
    card = Card.read(source)
    measurements = load_file(source / MEASUREMENTS)
    with tqdm(total=3, bar_format=f"Building {card.name}, once: {{desc}} ({{n}}/{{total}} done)") as progress:
        progress.set_description_str("fetching the base model")
        try:
            network = adapter.load(source)
        except OSError as error:
            raise ModelError(
                f"The base model of {card.name} could not be fetched ({error}). "
                "Check the connection to the model hub, or use --model fast."
            ) from error
        progress.update()
        progress.set_description_str("quantising")
        bundle = to_bundle(network, card, measurements)
        progress.update()
        progress.set_description_str(f"saving to {out}")
        bundle.save(out)
        progress.update()


def _architecture(network: Network) -> Architecture:
    config = network.encoder.config
    if config.hidden_act not in ("gelu", "relu"):
        raise ModelError(f"An encoder with {config.hidden_act} cannot be served. Take one with gelu or relu.")
    return Architecture(
        layers=len(network.layers),
        heads=config.num_attention_heads,
        activation=config.hidden_act,
        epsilon=config.layer_norm_eps,
        window=network.splitter.window,
        overlap=network.splitter.overlap,
    )


def _embeddings(network: Network) -> list[Tensor]:
    kinds = ("word", "position", "token_type")
    return [network.encoder.get_parameter(f"embeddings.{kind}_embeddings.weight") for kind in kinds]


def _linears(network: Network) -> Iterator[tuple[str, list[nn.Module]]]:
    """The maps that are served in int8, by their names in a bundle. Those that share an input are one."""
    for index, layer in enumerate(network.layers):
        for name, paths in _LINEARS.items():
            yield f"layers.{index}.{name}", [layer.get_submodule(path) for path in paths]


def _floats(network: Network) -> Iterator[tuple[str, list[nn.Module]]]:
    """The modules whose weight and bias stay in float32."""
    yield "embedding_norm", [network.encoder.get_submodule("embeddings.LayerNorm")]
    for index, layer in enumerate(network.layers):
        for name, path in _NORMS.items():
            yield f"layers.{index}.{name}", [layer.get_submodule(path)]
    yield "heads", [network.emissions, network.categories, network.post]


def _ranges(network: Network, texts: Sequence[str]) -> Measurements:
    """For each linear map, the four rows of `quantise.Inputs`."""
    _architecture(network)
    seen: dict[str, list[Tensor]] = {name: [] for name, _ in _linears(network)}

    def watch(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        x = inputs[0][0].double()
        seen[name].append(torch.stack([x.amin(0), x.amax(0), x.sum(0), x.square().sum(0)]))

    hooks = [m[0].register_forward_pre_hook(partial(watch, name)) for name, m in _linears(network)]
    was_training, tokens = network.training, 0
    try:
        with torch.no_grad():
            for index in np.random.default_rng(0).permutation(len(texts)):
                for window in network.splitter.encode([texts[index]])[0].windows[:2]:
                    network.eval().encoder(torch.from_numpy(window.ids)[None].to(network.device))
                    tokens += len(window.ids)
                if tokens >= _RANGE_TOKENS:
                    break
    finally:
        network.train(was_training)
        for hook in hooks:
            hook.remove()
    if not tokens:
        raise ModelError("A model cannot be quantised without text to measure it on. Give some posts.")

    def summary(windows: list[Tensor]) -> Floats:
        low, high, total, squares = torch.stack(windows, dim=1)
        mean = total.sum(0) / tokens
        return _array(torch.stack([low.amin(0), high.amax(0), mean, squares.sum(0) / tokens - mean.square()]))

    return {name: summary(windows) for name, windows in seen.items()}


def _calibration(tagger: Tagger, posts: Sequence[Labelled]) -> Floats:
    """Platt scaling, from a span's CRF probability to the chance that it touches a labelled span."""
    found = [
        (span.score, any(span.start < true.end and true.start < span.end for true in post.spans or ()))
        for post, reading in zip(posts, tagger.tag([post.text for post in posts]), strict=True)
        for span in reading.spans
    ]
    if len(found) < _FEWEST_SPANS:
        return _UNCALIBRATED
    scores, right = np.array(found).T
    odds = log_odds(scores)
    hits, misses = right.sum(), (1 - right).sum()
    targets = np.where(
        right, (hits + 1) / (hits + 2), 1 / (misses + 2)
    )  # Short of certainty, as Platt's are.

    def loss(line: np.ndarray) -> float:
        logits = line[0] * odds + line[1]
        return float(np.mean(np.logaddexp(0, logits) - targets * logits))

    return minimize(loss, [1, 0], bounds=[(0, None), (None, None)]).x.astype(np.float32)


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().float().cpu().numpy().copy()


def _parts(modules: list[nn.Module], part: str) -> list[Tensor]:
    return [module.get_parameter(part) for module in modules]


def _joined(modules: list[nn.Module], part: str) -> Floats:
    return _array(torch.cat(_parts(modules, part)))


def _fill(tensors: list[Tensor], joined: Floats) -> None:
    for tensor, values in zip(tensors, torch.tensor(joined).split([len(t) for t in tensors]), strict=True):
        tensor.detach().copy_(values)


def _prefixed(prefix: str, tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}
