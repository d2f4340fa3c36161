"""The model.py of a Triton repository: it runs a bundle's graph on ONNX Runtime.

It is copied there and runs in Triton's own Python, so it imports nothing of this project.
"""

import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        options = onnxruntime.SessionOptions()  # As in modelserver.runtime, and so the same to the last bit.
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False
        provider = json.loads(arguments["model_config"])["parameters"]["provider"]["string_value"]
        device = {"device_id": arguments["model_instance_device_id"]} if "CUDA" in provider else {}
        if device:
            onnxruntime.preload_dlls()
        graph = Path(__file__).with_name("graph.onnx")
        self._session = onnxruntime.InferenceSession(graph, options, providers=[(provider, device)])
        if provider not in self._session.get_providers():  # It would fall back to the CPU without a word.
            raise RuntimeError(f"ONNX Runtime cannot use {provider} here.")

    def execute(self, requests: list[Any]) -> list[Any]:
        """Requests whose windows have the same length run together, so nothing is ever padded."""
        ids, rows = (
            [triton.get_input_tensor_by_name(request, name).as_numpy()[0] for request in requests]
            for name in ("ids", "rows")
        )
        by_length = defaultdict(list)
        for number, windows in enumerate(ids):
            by_length[windows.shape[1]].append(number)
        responses = {}
        for numbers in by_length.values():
            starts = np.cumsum([0, *(ids[number].size for number in numbers)])
            inputs = {
                "ids": np.concatenate([ids[number] for number in numbers]),
                "rows": np.concatenate([rows[number] + starts[i] for i, number in enumerate(numbers)]),
            }
            (logits,) = self._session.run(None, inputs)
            for number in numbers:
                own, logits = np.split(logits, [len(rows[number])])
                responses[number] = triton.InferenceResponse([triton.Tensor("logits", own[None])])
        return [responses[number] for number in range(len(requests))]
