"""The torch model: one encoder pass gives CRF emissions, span categories and the post-level heads."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torchcrf import CRF
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel
from transformers.pytorch_utils import prune_linear_layer

from modelserver.bioes import LEGAL, LEGAL_END, LEGAL_START, TAGS
from modelserver.heads import POST_WIDTH
from modelserver.readings import CATEGORIES
from modelserver.tokens import Encoded, Splitter

WINDOW = 128  # Labelled posts are about this long, so it is as much context as a model learns to use.
OVERLAP = 16
_ILLEGAL = -1e4


class Batch(NamedTuple):
    """Posts as tensors. `input_ids` and `attention_mask` have a row per window, the others one per post."""

    input_ids: Tensor
    attention_mask: Tensor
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
    """Pad posts into one batch. Empty posts are welcome."""
    lengths = [len(window.ids) for post in posts for window in post.windows] or [1]
    counts = np.array([len(post.words) for post in posts])
    width = max(lengths)
    input_ids = np.zeros((len(lengths), width), np.int64)
    first_token = np.zeros((len(posts), max(1, counts.max())), np.int64)
    row = 0
    for post, places in zip(posts, first_token, strict=True):
        kept = []
        for window in post.windows:
            input_ids[row, : len(window.ids)] = window.ids
            kept.append(row * width + np.arange(window.keep.start, window.keep.stop))
            row += 1
        if kept:
            places[: len(post.words)] = np.concatenate(kept)[post.first_token]
    attention_mask = np.arange(width) < np.array(lengths)[:, None]
    words = np.arange(first_token.shape[1]) < counts[:, None]
    return Batch(*map(torch.from_numpy, (input_ids, attention_mask, first_token, words)))


class Network(nn.Module):
    """An encoder, its tokenizer and the heads.

    A word is read at its first token, and the CRF runs over the words of a whole post. So its mask has no
    holes, with which pytorch-crf would silently give a wrong loss.
    """

    def __init__(self, encoder: PreTrainedModel, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.encoder = encoder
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
        encoder = AutoModel.from_pretrained(name, dtype=torch.float32)
        encoder.pooler = None
        if layers is not None:
            encoder.encoder.layer = encoder.encoder.layer[:layers]
            encoder.config.num_hidden_layers = len(encoder.encoder.layer)
        if inner is not None:
            for layer in encoder.encoder.layer:
                up, down = layer.intermediate.dense, layer.output.dense
                units = (up.weight.norm(dim=1) * down.weight.norm(dim=0)).topk(inner).indices
                layer.intermediate.dense = prune_linear_layer(up, units)
                layer.output.dense = prune_linear_layer(down, units, dim=1)
            encoder.config.intermediate_size = inner
        return cls(encoder, AutoTokenizer.from_pretrained(name).backend_tokenizer)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read a float checkpoint that `save` wrote."""
        config = AutoConfig.from_pretrained(folder)
        encoder = AutoModel.from_config(config, add_pooling_layer=False, dtype=torch.float32)
        network = cls(encoder, Tokenizer.from_file(str(folder / "tokenizer.json")))
        network.load_state_dict(load_file(folder / "network.safetensors"))
        return network.eval()

    def save(self, folder: Path) -> None:
        """Write a float checkpoint."""
        self.encoder.config.save_pretrained(folder)
        self.splitter.tokenizer.save(str(folder / "tokenizer.json"))
        save_file(self.state_dict(), folder / "network.safetensors")

    @property
    def device(self) -> torch.device:
        return self.post.weight.device

    def forward(self, batch: Batch) -> Outputs:
        hidden = self.encoder(batch.input_ids, attention_mask=batch.attention_mask).last_hidden_state
        with torch.autocast(hidden.device.type, enabled=False):
            tokens = hidden.flatten(0, 1).float()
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
