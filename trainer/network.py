"""The torch model: one encoder pass gives CRF emissions, span categories and the post-level heads."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torchcrf import CRF
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel

from modelserver.readings import CATEGORIES

TAGS = "OBIES"
POST_HEADS = {
    "stress": slice(0, 1),
    "wellness": slice(1, 7),
    "depression": slice(7, 8),
    "severity": slice(8, 12),
    "suicidal_ideation": slice(12, 13),
}
POST_WIDTH = 13
_ILLEGAL = -1e4


class Outputs(NamedTuple):
    """Logits: per token for tags and categories, per window for the post-level heads."""

    emissions: Tensor
    categories: Tensor
    post: Tensor


class Network(nn.Module):
    """An encoder, its tokenizer and the heads.

    Every token has a tag, word pieces and special tokens too. So a mask has no holes and its first
    position is always on, which is what pytorch-crf needs to be right.
    """

    calibration: Tensor

    def __init__(self, encoder: PreTrainedModel, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.encoder = encoder
        self.tokenizer = tokenizer
        width = encoder.config.hidden_size
        self.emissions = nn.Linear(width, len(TAGS))
        self.categories = nn.Linear(width, len(CATEGORIES))
        self.post = nn.Linear(width, POST_WIDTH)
        self.crf = CRF(len(TAGS), batch_first=True)
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))
        opens = torch.tensor([tag in "OBS" for tag in TAGS])
        closes = torch.tensor([tag in "OES" for tag in TAGS])
        # A legal path gives these no gradient, and Viterbi never takes them.
        with torch.no_grad():
            self.crf.start_transitions.copy_(~opens * _ILLEGAL)
            self.crf.transitions.copy_((closes[:, None] != opens[None, :]) * _ILLEGAL)
            self.crf.end_transitions.copy_(~closes * _ILLEGAL)

    @classmethod
    def from_pretrained(cls, name: str, layers: int | None = None) -> Self:
        """Put new heads on an encoder from the model hub or a folder, keeping `layers` evenly spaced layers."""
        encoder = AutoModel.from_pretrained(name, add_pooling_layer=False, dtype=torch.float32)
        if layers is not None:
            stack = encoder.encoder.layer
            kept = np.linspace(0, len(stack) - 1, layers).round().astype(int)
            encoder.encoder.layer = nn.ModuleList(stack[index] for index in kept)
            encoder.config.num_hidden_layers = layers
        tokenizer = AutoTokenizer.from_pretrained(name).backend_tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return cls(encoder, tokenizer)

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
        self.tokenizer.save(str(folder / "tokenizer.json"))
        save_file(self.state_dict(), folder / "network.safetensors")

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Outputs:
        hidden = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        with torch.autocast(hidden.device.type, enabled=False):
            hidden = hidden.float()
            weights = attention_mask.unsqueeze(-1).float()
            pooled = (hidden * weights).sum(1) / weights.sum(1)
            return Outputs(self.emissions(hidden), self.categories(hidden), self.post(pooled))

    def crf_loss(self, emissions: Tensor, tags: Tensor, attention_mask: Tensor) -> Tensor:
        """Each window's negative log-likelihood. Padding may hold any tag, -100 included."""
        mask = attention_mask.bool()
        return -self.crf(emissions, tags.masked_fill(~mask, 0), mask, reduction="none")

    def transitions(self) -> tuple[Tensor, Tensor, Tensor]:
        """The scores of starting with a tag, of moving from a row's tag to a column's, and of ending."""
        crf = self.crf
        return crf.start_transitions.detach(), crf.transitions.detach(), crf.end_transitions.detach()
