"""What Stresswatch is timed against: bare encoders, and the rate of int8 matrix products."""

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measuring import Result, timed

ROBERTA = "FacebookAI/roberta-base"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
PEER_BATCH_TOKENS = 1024


def peer_batches(tokenizer: Any, texts: list[str]) -> Iterator[dict[str, Any]]:
    """Windows of up to 512 tokens, sorted by length and padded to the longest of their batch."""
    split = tokenizer(texts, truncation=True, max_length=512, stride=16, return_overflowing_tokens=True)
    windows = sorted(split["input_ids"], key=len, reverse=True)
    while windows:
        size = PEER_BATCH_TOKENS // len(windows[0])
        yield dict(tokenizer.pad({"input_ids": windows[:size]}, return_tensors="np"))
        del windows[:size]


def transformers_peer(name: str, texts: list[str]) -> Result:
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    encoder = AutoModel.from_pretrained(name, add_pooling_layer=False, dtype=torch.float32).eval()

    @torch.inference_mode()
    def read(texts: list[str]) -> None:
        for batch in peer_batches(tokenizer, texts):
            encoder(**{key: torch.from_numpy(array) for key, array in batch.items()})

    return timed(read, texts)


def export_peer(name: str, path: Path) -> None:
    """Export and quantise dynamically, with the two calls that Optimum wraps."""
    import torch
    from transformers import AutoModel

    from modelserver.runtime import import_onnxruntime

    warnings.simplefilter("ignore")  # The tracer has much to say.
    import_onnxruntime()
    from onnxruntime.quantization import QuantType, quantize_dynamic

    encoder = AutoModel.from_pretrained(name, add_pooling_layer=False, attn_implementation="eager").eval()

    class Bare(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = encoder

        def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
            return self.encoder(input_ids, attention_mask=attention_mask).last_hidden_state

    names = ["input_ids", "attention_mask"]
    example = (torch.full((2, 8), 100), torch.ones(2, 8, dtype=torch.long).tril(6))
    axes = {key: {0: "batch", 1: "tokens"} for key in names}
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as scratch:
        exported, quantised = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
        torch.onnx.export(
            Bare().eval(), example, exported, input_names=names, dynamic_axes=axes, dynamo=False
        )
        quantize_dynamic(exported, quantised, weight_type=QuantType.QInt8)
        quantised.replace(path)


def onnx_peer(name: str, path: Path, texts: list[str]) -> Result:
    from transformers import AutoTokenizer

    from modelserver.runtime import import_onnxruntime

    tokenizer = AutoTokenizer.from_pretrained(name)
    session = import_onnxruntime().InferenceSession(path, providers=["CPUExecutionProvider"])

    def read(texts: list[str]) -> None:
        for batch in peer_batches(tokenizer, texts):
            session.run(None, batch)

    return timed(read, texts)


def matrix_limit(folder: str, texts: list[str]) -> Result:
    """How long the encoder's int8 products alone would take, at the best rate that one such product gets."""
    import numpy as np
    from onnx import TensorProto, helper, numpy_helper

    from modelserver.bundle import Bundle
    from modelserver.runtime import cores, open_session

    rows, width, repeats = 512, 768, 300
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "w"], ["y"])],
        "limit",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, [rows, width])],
        [helper.make_tensor_value_info("y", TensorProto.INT32, [rows, width])],
        [numpy_helper.from_array(np.ones((width, width), np.int8), "w")],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    session = open_session(model.SerializeToString())
    inputs = [{"x": np.ones((rows, width), np.uint8)}] * repeats

    def multiply(_: object) -> None:
        with ThreadPoolExecutor(cores()) as pool:
            sum(pool.map(lambda given: len(session.run(None, given)), inputs))

    product = min((timed(multiply, []) for _ in range(3)), key=lambda result: result.seconds)
    bundle = Bundle.load(Path(folder))
    each_token = sum(
        x.size for name, x in bundle.weights.items() if name.startswith("layers.") and x.ndim == 2
    )
    tokens = sum(len(one.ids) for one in bundle.splitter().tokenizer.encode_batch(texts))
    share = each_token * tokens / (repeats * rows * width * width)
    return Result(sum(map(len, texts)), share * product.seconds, share * product.cpu_seconds, 0)
