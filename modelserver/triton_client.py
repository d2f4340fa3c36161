"""Runs a bundle's graph on a Triton server, over gRPC. Only token ids are sent, never text."""

import time
import weakref
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tritonclient import grpc
from tritonclient.utils import InferenceServerException

from modelserver.bundle import Floats
from modelserver.errors import ModelError
from modelserver.heads import POST_COLUMNS
from modelserver.runtime import Runtime
from modelserver.tokens import Ints
from modelserver.triton_repository import MODEL, version_of

_IN_FLIGHT = 12  # Requests, so that the batcher has some to gather.
_WAITS = (0.1, 0.3, 1.0, 3.0)  # Seconds between the tries of a request.
_PASSING = ("StatusCode.UNAVAILABLE", "StatusCode.DEADLINE_EXCEEDED")
_CHANNEL = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),  # By default a restarted server is left alone for two minutes.
    ("grpc.enable_http_proxy", 0),
]


class Triton(NamedTuple):
    """`url` is the host and the gRPC port. `timeout` is in seconds, for one request."""

    url: str
    timeout: float = 60
    tls: bool = False
    ca_file: Path | None = None


class TritonRuntime(Runtime):
    """The in-process runtime's grouping of windows, with each of its calls sent to the server."""

    def __init__(self, server: Triton, model_id: str) -> None:
        self.precision = "on Triton"  # type: ignore[assignment]
        self._columns = POST_COLUMNS.stop
        self._session = _Session(server, model_id)
        self._workers = ThreadPoolExecutor(_IN_FLIGHT, "triton")


class _Session:
    """Stands for ONNX Runtime's session."""

    def __init__(self, server: Triton, model_id: str) -> None:
        self._server = server
        self._version = version_of(model_id)
        self._client = grpc.InferenceServerClient(
            server.url, ssl=server.tls, root_certificates=server.ca_file, channel_args=_CHANNEL
        )
        weakref.finalize(self, self._client.close)
        try:
            ready = self._client.is_model_ready(MODEL, self._version, client_timeout=min(server.timeout, 5))
        except InferenceServerException as error:
            if error.status() in _PASSING:
                raise self._failure(error) from error
            ready = False
        if not ready:
            raise ModelError(
                f"Triton at {server.url} has not loaded the model {model_id}. "
                "`stresswatch triton` writes it into the server's repository."
            )

    def run(self, outputs: None, inputs: Mapping[str, Ints]) -> list[Floats]:
        tensors = [
            grpc.InferInput(name, [1, *array.shape], "INT64").set_data_from_numpy(array[None])
            for name, array in inputs.items()
        ]
        waits = iter(_WAITS)
        while True:
            try:
                result = self._client.infer(
                    MODEL, tensors, self._version, client_timeout=self._server.timeout
                )
                return [result.as_numpy("logits")[0]]
            except InferenceServerException as error:
                if error.status() not in _PASSING or (wait := next(waits, None)) is None:
                    raise self._failure(error) from error
                time.sleep(wait)

    def _failure(self, error: InferenceServerException) -> ModelError:
        return ModelError(
            f"Triton at {self._server.url} failed ({error}). Check that it is up, and that this port is gRPC."
        )
