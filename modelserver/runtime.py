"""Runs a bundle's graph in this process, on ONNX Runtime."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any, Literal

import numpy as np

from modelserver import graph
from modelserver.bundle import Bundle, Floats
from modelserver.errors import ModelError
from modelserver.tokens import Encoded, Ints

Device = Literal["cpu", "cuda"]

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
# On a CPU more is no faster: the activations would leave the core's cache.
_TOKENS_PER_CALL = {"cpu": 512, "cuda": 16_384}

# A window's ids, the tokens in it that start a word, and where the first of those words' logits go.
_Piece = tuple[Ints, Ints, int]


def import_onnxruntime() -> ModuleType:
    """Import ONNX Runtime with its telemetry off. The official builds send it unless told before loading."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # For Windows, and for a host program that imported it first.
    return onnxruntime


def open_session(model: bytes, *, as_built: bool = False, device: Device = "cpu") -> Any:
    """Each call runs on one core. `as_built` is for the graphs of `modelserver.graph`."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # A batch per core beats all cores on one batch.
    if as_built:
        # The graph is fused already, and the optimiser's SkipLayerNormalization is slower than its parts.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # It would keep a plan for every shape ever seen.
    if (provider := _PROVIDERS[device]) in onnxruntime.get_available_providers():
        if device == "cuda":
            onnxruntime.preload_dlls()
        session = onnxruntime.InferenceSession(model, options, providers=[provider])
        if provider in session.get_providers():  # It falls back to the CPU where CUDA fails to start.
            return session
    raise ModelError(
        "ONNX Runtime cannot use a CUDA device here. Install 'onnxruntime-gpu[cuda,cudnn]' in place of "
        "onnxruntime, on a machine with an NVIDIA driver, or give --device cpu."
    )


class Runtime:
    """Turns encoded posts into logits. Any number of threads may call it; they share `threads` workers.

    Only windows of the very same length run together. Nothing is padded and no scale depends on the
    batch, so on a CPU a post's logits are the same to the last bit whatever it is run with.
    """

    _device: Device = "cpu"

    def __init__(
        self, bundle: Bundle, precision: graph.Precision, threads: int | None = None, device: Device = "cpu"
    ) -> None:
        self.precision = precision
        self._device = device
        self._columns = len(bundle.weights["heads.bias"])
        self._session = open_session(graph.build(bundle, precision), as_built=True, device=device)
        self._workers = ThreadPoolExecutor(threads or cores(), "inference")

    def logits(self, posts: Sequence[Encoded]) -> Floats:
        """One row for each word, the posts laid end to end."""
        by_length: defaultdict[int, list[_Piece]] = defaultdict(list)
        words = 0
        for post in posts:
            tokens = first = 0
            for window in post.windows:
                shift = window.keep.start - tokens
                tokens += window.keep.stop - window.keep.start
                end = int(post.first_token.searchsorted(tokens))
                if end > first:
                    piece = (window.ids, post.first_token[first:end] + shift, words + first)
                    by_length[len(window.ids)].append(piece)
                first = end
            words += len(post.words)

        logits = np.empty((words, self._columns), np.float32)
        calls = []
        for length, pieces in sorted(by_length.items(), reverse=True):
            size = max(1, _TOKENS_PER_CALL[self._device] // length)
            for start in range(0, len(pieces), size):
                calls.append(self._workers.submit(self._run, pieces[start : start + size], logits))
        for call in calls:
            call.result()
        return logits

    def _run(self, pieces: list[_Piece], logits: Floats) -> None:
        ids = np.stack([ids for ids, _, _ in pieces])
        rows = [tokens + index * ids.shape[1] for index, (_, tokens, _) in enumerate(pieces)]
        # One spare row, since a product with a single row takes another kernel, which rounds differently.
        (result,) = self._session.run(None, {"ids": ids, "rows": np.concatenate([*rows, [0]])})
        for _, tokens, place in pieces:
            logits[place : place + len(tokens)], result = result[: len(tokens)], result[len(tokens) :]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
