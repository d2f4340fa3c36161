"""The cross-media auto-encoder: two layers of sparse pretraining, and then fine-tuning on the labels."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from modelserver.media.network import Network
from trainer.media.inputs import Example, Inputs

UNITS = 100
CROPPINGS = (("text", "image", "counts"), ("text", "image"), ("text", "counts"), ("text",))
"""The paper's four."""
_WITHOUT_TEXT = (("image", "counts"), ("image",))  # For fine-tuning only, so that text may be missing too.
_WHOLE = CROPPINGS[:1]


@dataclass(frozen=True)
class Recipe:
    cropped: bool = True
    """Without croppings, this is the paper's stacked auto-encoder."""
    batch: int = 128
    pretraining_epochs: int = 8
    epochs: int = 20
    fewest_steps: int = 100
    learning_rate: float = 0.01
    weight_decay: float = 0.003
    sparsity: float = 0.2
    sparse_penalty: float = 0.1
    dropout: float = 0.3
    seed: int = 0


def fit(examples: Sequence[Example], labels: Sequence[str], recipe: Recipe) -> Network:
    """Classes weigh the same, however many posts each has. The same examples give the same network."""
    inputs = Inputs(examples)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        fitting = Fitting(inputs, examples, recipe)
        joint, _ = fitting.joint_layer()
        high = fitting.high_layer(joint)
        classes = fitting.fine_tune(joint, high, torch.tensor([labels.index(one.label) for one in examples]))
    layers = nn.ModuleDict({"joint": joint, "high": high, "classes": classes})
    weights = {name: tensor.numpy() for name, tensor in layers.state_dict().items()}
    return Network(inputs.folded(weights.pop("joint.weight")) | weights)


class Fitting:
    def __init__(self, inputs: Inputs, examples: Sequence[Example], recipe: Recipe) -> None:
        self._values, self._present = map(torch.from_numpy, inputs.matrix(examples))
        self._modality = inputs.modality
        self._recipe = recipe

    def joint_layer(self) -> tuple[nn.Linear, nn.Linear]:
        """An encoder and a decoder that rebuild all that a post has from any cropping of it."""
        masks = self._masks(CROPPINGS)
        return self._auto_encoder(
            len(self._modality),
            lambda rows: (self._crop(rows, masks), self._values[rows], self._present[rows]),
        )

    def high_layer(self, joint: nn.Linear) -> nn.Linear:
        """An encoder from which the joint layer can be rebuilt."""
        masks = self._masks(CROPPINGS)

        def batch(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            hidden = functional.softplus(joint(self._crop(rows, masks))).detach()
            return hidden, hidden, torch.ones(())

        return self._auto_encoder(UNITS, batch)[0]

    def _auto_encoder(
        self, width: int, batch: Callable[[Tensor], tuple[Tensor, Tensor, Tensor]]
    ) -> tuple[nn.Linear, nn.Linear]:
        """A sparse encoder and its decoder. `batch` gives rows' inputs, targets, and which targets exist."""
        recipe, encoder, decoder = self._recipe, nn.Linear(width, UNITS), nn.Linear(UNITS, width)
        nn.init.constant_(encoder.bias, float(np.log(recipe.sparsity / (1 - recipe.sparsity))))

        def energy(rows: Tensor) -> Tensor:
            given, wanted, known = batch(rows)
            drive = encoder(given)
            error = ((decoder(functional.softplus(drive)) - wanted).square() * known).sum(dim=1).mean() / 2
            return error + recipe.sparse_penalty * _divergence(recipe.sparsity, drive)

        self._descend((encoder, decoder), energy, recipe.pretraining_epochs)
        return encoder, decoder

    def fine_tune(self, joint: nn.Linear, high: nn.Linear, targets: Tensor) -> nn.Linear:
        """Trains both layers on the labels, and returns the classifier on top."""
        sizes = torch.bincount(targets)
        classes = nn.Linear(UNITS, len(sizes))
        masks = self._masks(2 * CROPPINGS + _WITHOUT_TEXT)
        dropout = nn.Dropout(self._recipe.dropout)
        network = nn.Sequential(dropout, joint, nn.Softplus(), high, nn.Softplus(), classes)

        def loss(rows: Tensor) -> Tensor:
            return functional.cross_entropy(network(self._crop(rows, masks)), targets[rows], 1 / sizes)

        self._descend((joint, high, classes), loss, self._recipe.epochs)
        return classes

    def _masks(self, croppings: Sequence[Sequence[str]]) -> Tensor:
        kept = croppings if self._recipe.cropped else _WHOLE
        return torch.from_numpy(np.array([np.isin(self._modality, cropping) for cropping in kept]))

    def _crop(self, rows: Tensor, masks: Tensor) -> Tensor:
        """The rows under random masks. One that would keep neither words nor an image stays whole."""
        kept = masks[torch.randint(len(masks), rows.shape)]
        content = len(self._modality) - self._modality.count("counts")
        emptied = ~(kept & self._present[rows])[:, :content].any(dim=1, keepdim=True)
        return self._values[rows] * (kept | emptied)

    def _descend(self, layers: Iterable[nn.Linear], loss: Callable[[Tensor], Tensor], epochs: int) -> None:
        recipe, posts, layers = self._recipe, len(self._values), list(layers)
        steps = max(recipe.fewest_steps, epochs * posts // recipe.batch)
        weights, biases = [layer.weight for layer in layers], [layer.bias for layer in layers]
        optimiser = torch.optim.Adam(weights, weight_decay=recipe.weight_decay, fused=True)
        optimiser.add_param_group({"params": biases, "weight_decay": 0})
        for step in range(steps):
            for group in optimiser.param_groups:
                group["lr"] = recipe.learning_rate * (1 - step / steps)
            optimiser.zero_grad()
            loss(torch.randint(posts, (recipe.batch,))).backward()
            optimiser.step()


def _divergence(sparsity: float, drive: Tensor) -> Tensor:
    """Kullback-Leibler's, from `sparsity` to how often each unit is on.

    Softplus has no upper bound, so a unit counts as on by its slope, which is the sigmoid.
    """
    on = torch.sigmoid(drive).mean(dim=0).clamp(1e-6, 1 - 1e-6)
    return (sparsity * (sparsity / on).log() + (1 - sparsity) * ((1 - sparsity) / (1 - on)).log()).sum()
