"""Setting torch up for a command."""

import torch
from transformers.utils import logging

from modelserver.errors import ModelError


def prepare(device: str = "cpu", threads: int | None = None) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise ModelError("torch finds no CUDA device. Install a CUDA build of torch, or give --device cpu.")
    if threads:
        torch.set_num_threads(threads)
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)  # It holds for a CPU too.
    logging.set_verbosity_error()  # It reports every pretraining head that an encoder leaves behind.
