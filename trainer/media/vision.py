"""Turns a pretrained image encoder into the ONNX graph that `modelserver.media.encoders` runs."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers

from modelserver.errors import ModelError

_SIDE = 112  # A quarter of the usual pixels, and so of the work.
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, as DINOv2 was trained with.


class _Pooled(torch.nn.Module):
    """From RGB bytes to the class token and the mean of the patches."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        scaled = (pixels.float() / 255 - torch.tensor(_MEAN)) / torch.tensor(_DEVIATION)
        tokens = self.network(scaled.permute(2, 0, 1)[None]).last_hidden_state[0]
        return torch.cat([tokens[0], tokens[1:].mean(dim=0)])


def export(name: str) -> bytes:
    """`name` is a DINOv2 model on the hub, or a folder that holds one."""
    try:
        network = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager"
        )
    except (OSError, ValueError) as error:
        raise ModelError(
            f"The image encoder {name} cannot be loaded ({error}). Give --image-encoder a folder, or none."
        ) from error
    if network.config.model_type != "dinov2":
        raise ModelError(f"{name} is not a DINOv2 model. Give --image-encoder one that is, or none.")
    # Tracing warns that it fixes the shapes, which is what is wanted.
    with TemporaryDirectory() as scratch, torch.no_grad(), warnings.catch_warnings(action="ignore"):
        graph = Path(scratch, "graph.onnx")
        # The positions are fitted to the size once, here, and not for each image.
        embeddings = network.embeddings
        tokens = torch.empty(1, 1 + (_SIDE // network.config.patch_size) ** 2, network.config.hidden_size)
        positions = embeddings.interpolate_pos_encoding(tokens, _SIDE, _SIDE).detach()
        embeddings.interpolate_pos_encoding = lambda *_: positions
        blank = torch.zeros(_SIDE, _SIDE, 3, dtype=torch.uint8)
        torch.onnx.export(_Pooled(network).eval(), (blank,), graph, input_names=["pixels"], dynamo=False)
        return graph.read_bytes()
