"""The torch model: one encoder pass gives CRF emissions, span categories and the post-level heads."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from tokenizers import Regex, Tokenizer, normalizers
from torch import Tensor, nn
from torchcrf import CRF
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel
from transformers.pytorch_utils import prune_linear_layer

from modelserver.bioes import LEGAL, LEGAL_END, LEGAL_START, TAGS
from modelserver.errors import ModelError
from modelserver.heads import POST_WIDTH
from modelserver.readings import CATEGORIES
from modelserver.tokens import Encoded, Splitter

WINDOW = 128  # Labelled posts are about this long, so it is as much context as a model learns to use.
OVERLAP = 16
_ILLEGAL = -1e4
_KINDS = ("bert", "roberta", "xlm-roberta")  # Others cannot be served, and some misread packed rows.


class Batch(NamedTuple):
    """Posts as tensors. A row of the first two holds windows end to end. The others have a row per post."""

    input_ids: Tensor
    positions: Tensor
    """Each token's place in its window. Padding is at place 0, and so a window of its own."""
    first_token: Tensor
    """Each word's place in the flattened `input_ids`."""
    words: Tensor
    """True for a word, False for padding."""

    def to(self, device: torch.device | str) -> "Batch":
        return Batch(*(tensor.to(device) for tensor in self))


class Outputs(NamedTuple):
    """Logits: per word for tags and categories, per post for the heads of POST_HEADS."""

    emissions: Tensor
    categories: Tensor
    post: Tensor


def collate(posts: Sequence[Encoded]) -> Batch:
    """Pack posts into one batch, the short ones sharing rows. Empty posts are welcome."""
    lengths = [len(window.ids) for post in posts for window in post.windows] or [1]
    counts = np.array([len(post.words) for post in posts])
    width = max(lengths)
    starts = _packed(lengths, width)
    input_ids, positions = np.zeros((2, (max(starts) // width + 1) * width), np.int64)
    first_token = np.zeros((len(posts), max(1, counts.max())), np.int64)
    remaining = iter(starts)
    for post, places in zip(posts, first_token, strict=True):
        kept = []
        for window, start in zip(post.windows, remaining, strict=False):
            tokens = start + np.arange(len(window.ids))
            input_ids[tokens], positions[tokens] = window.ids, tokens - start
            kept.append(tokens[window.keep])
        if kept:
            places[: len(post.words)] = np.concatenate(kept)[post.first_token]
    words = np.arange(first_token.shape[1]) < counts[:, None]
    arrays = input_ids.reshape(-1, width), positions.reshape(-1, width), first_token, words
    return Batch(*map(torch.from_numpy, arrays))


def _packed(lengths: Sequence[int], width: int) -> list[int]:
    """Where each window starts in the flattened rows. A row takes the longest that still fits."""
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    starts, start = [0] * len(lengths), 0
    while waiting:
        room = width - start % width
        if fitting := bisect_right(waiting, room, key=lengths.__getitem__):
            window = waiting.pop(fitting - 1)
            starts[window], room = start, lengths[window]
        start += room
    return starts


class Network(nn.Module):
    """An encoder, its tokenizer and the heads.

    A word is read at its first token, and the CRF runs over the words of a whole post. So its mask has no
    holes, with which pytorch-crf would silently give a wrong loss.
    """

    def __init__(self, encoder: PreTrainedModel, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.encoder = encoder
        self.mixed = False
        """Whether to compute in bfloat16 on a CPU too."""
        self.units = torch.arange(encoder.config.intermediate_size).repeat(len(self.layers), 1)
        """For each layer, which of the feed-forward units that it came with it still has."""
        self.splitter = Splitter(tokenizer, WINDOW, OVERLAP)
        width = encoder.config.hidden_size
        self.emissions = nn.Linear(width, len(TAGS))
        self.categories = nn.Linear(width, len(CATEGORIES))
        self.post = nn.Linear(width, POST_WIDTH)
        self.crf = CRF(len(TAGS), batch_first=True)
        # Illegal moves get no gradient, since no path with any probability takes them.
        with torch.no_grad():
            for scores, legal in zip(self.transitions(), (LEGAL_START, LEGAL, LEGAL_END), strict=True):
                scores.copy_(torch.from_numpy(~legal * _ILLEGAL))

    @classmethod
    def from_pretrained(cls, name: str, layers: int | None = None, inner: int | None = None) -> Self:
        """Put new heads on an encoder from the hub or a folder.

        To make it smaller, keep only its first `layers` layers, and in each the `inner` feed-forward
        units with the largest weights.
        """
        if (kind := AutoConfig.from_pretrained(name).model_type) not in _KINDS:
            raise ModelError(f"{name} is a {kind} model. Take an encoder of type {', '.join(_KINDS)}.")
        encoder = AutoModel.from_pretrained(name, dtype=torch.float32)
        encoder.pooler = None
        if layers is not None:
            encoder.encoder.layer = encoder.encoder.layer[:layers]
            encoder.config.num_hidden_layers = len(encoder.encoder.layer)
        tokenizer = AutoTokenizer.from_pretrained(name).backend_tokenizer
        if kind == "roberta" and tokenizer.normalizer is None:
            # Phones curl their quotes, and RoBERTa spends two more tokens on "I’m" than on "I'm".
            quotes = normalizers.Replace(Regex("[‘’]"), "'"), normalizers.Replace(Regex("[“”]"), '"')
            tokenizer.normalizer = normalizers.Sequence(list(quotes))
        network = cls(encoder, tokenizer)
        if inner is not None:
            maps = [(layer.intermediate.dense, layer.output.dense) for layer in encoder.encoder.layer]
            sizes = torch.stack([up.weight.norm(dim=1) * down.weight.norm(dim=0) for up, down in maps])
            network.keep_units(sizes.topk(inner).indices)
        return network

    @property
    def device(self) -> torch.device:
        return self.post.weight.device

    @property
    def layers(self) -> list[nn.Module]:
        return list(self.encoder.get_submodule("encoder.layer").children())

    @property
    def first_position(self) -> int:
        """RoBERTa counts positions from after its padding token's id, and BERT from 0."""
        return getattr(self.encoder.embeddings, "padding_idx", -1) + 1

    def keep_units(self, units: Tensor) -> None:
        """Cut each layer, and any adapter on it, down to the feed-forward units in its row of `units`."""
        for layer, kept in zip(self.layers, units, strict=True):
            for side, part in enumerate(map(layer.get_submodule, ("intermediate", "output"))):
                for name, linear in list(part.named_modules()):
                    if isinstance(linear, nn.Linear) and linear.weight.shape[side] == self.units.shape[1]:
                        part.set_submodule(name, prune_linear_layer(linear, kept, side))
        self.units = self.units.gather(1, units.cpu())
        self.encoder.config.intermediate_size = units.shape[1]

    def states(self, batch: Batch) -> Tensor:
        """The encoder's output for each token of the flattened `input_ids`. It sees only its own window."""
        windows = (batch.positions == 0).cumsum(1)
        together = windows[:, None, :, None] == windows[:, None, None, :]
        output = self.encoder(batch.input_ids, together, position_ids=batch.positions + self.first_position)
        return output.last_hidden_state.flatten(0, 1)

    def forward(self, batch: Batch) -> Outputs:
        tokens = self.states(batch).float()
        with torch.autocast(tokens.device.type, enabled=False):
            emissions, categories, post = (
                head(tokens).index_select(0, batch.first_token.flatten()).unflatten(0, batch.words.shape)
                for head in (self.emissions, self.categories, self.post)
            )
            words = batch.words.unsqueeze(-1)
            return Outputs(emissions, categories, (post * words).sum(1) / words.sum(1).clamp(min=1))

    def crf_loss(self, emissions: Tensor, tags: Tensor, words: Tensor) -> Tensor:
        """Each post's negative log-likelihood, 0 for an empty post. Padding may hold any tag, even -100."""
        mask = words.clone()
        mask[:, 0] = True  # pytorch-crf refuses a masked first position.
        return -self.crf(emissions, tags.masked_fill(~words, 0), mask, reduction="none") * words[:, 0]

    def transitions(self) -> tuple[Tensor, Tensor, Tensor]:
        """The scores of starting with a tag, of moving from a row's tag to a column's, and of ending."""
        crf = self.crf
        return crf.start_transitions.detach(), crf.transitions.detach(), crf.end_transitions.detach()
