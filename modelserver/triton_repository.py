"""Writes a Triton model repository. Each bundle is one version of the model `stresswatch`."""

from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from modelserver import graph
from modelserver.bundle import Bundle
from modelserver.heads import POST_COLUMNS

MODEL = "stresswatch"
VERSIONS_KEPT = 3  # The serving model, and those that a slow worker or a rollback may still want.

# A request is a batch of one, whose `ids` hold any number of windows. So the batcher counts requests and
# not windows, and no post is too long for it.
_CONFIG = Template("""\
name: "$model"
backend: "python"
max_batch_size: $requests
input [
  { name: "ids", data_type: TYPE_INT64, dims: [-1, -1], allow_ragged_batch: true },
  { name: "rows", data_type: TYPE_INT64, dims: [-1], allow_ragged_batch: true }
]
output [{ name: "logits", data_type: TYPE_FP32, dims: [-1, $columns] }]
dynamic_batching { max_queue_delay_microseconds: $delay }
instance_group [{ kind: $kind, count: $instances }]
version_policy { all {} }
parameters { key: "provider", value: { string_value: "$provider" } }
model_warmup [{
  name: "zeros"
  batch_size: 1
  inputs { key: "ids", value: { data_type: TYPE_INT64, dims: [4, 16], zero_data: true } }
  inputs { key: "rows", value: { data_type: TYPE_INT64, dims: [16], zero_data: true } }
}]
""")
_CPU = {"kind": "KIND_CPU", "provider": "CPUExecutionProvider", "requests": 4, "delay": 0}
_GPU = {"kind": "KIND_GPU", "provider": "CUDAExecutionProvider", "requests": 64, "delay": 2000}


def version_of(model_id: str) -> str:
    """A worker asks for the very version whose tokenizer and decoder it holds."""
    return str(int(model_id, 16))


def write(
    repository: Path,
    bundle: Bundle,
    precision: graph.Precision,
    instances: int,
    *,
    gpu: bool,
    beside: int = 0,
) -> None:
    """Adds the bundle as a version, whole or not at all, so a server that polls the folder may be running.

    `beside` counts the models for other languages, which need room too.
    """
    model = repository / MODEL
    model.mkdir(parents=True, exist_ok=True)
    version = model / version_of(bundle.model_id)
    files = {
        model / "config.pbtxt": _CONFIG.substitute(
            _GPU if gpu else _CPU, model=MODEL, columns=POST_COLUMNS.stop, instances=instances
        ).encode(),
        version / "graph.onnx": graph.build(bundle, precision),
        version / "model.py": Path(__file__).with_name("triton_backend.py").read_bytes(),
        # A file, so that Python can cache no bytecode here: Triton would take that for a change, and reload.
        version / "__pycache__": b"",
    }
    # Triton passes over a hidden folder. It reloads whatever is touched, so only what differs is written.
    with TemporaryDirectory(prefix=".", dir=repository) as scratch:
        staged = Path(scratch, version.name)
        staged.mkdir()
        for path, content in files.items():
            if not path.exists() or path.read_bytes() != content:
                (staged / path.name).write_bytes(content)
                if path.parent.exists():
                    (staged / path.name).replace(path)
        if not version.exists():
            staged.rename(version)
        for old in _note_use(repository, version.name, VERSIONS_KEPT + beside):
            if (model / old).exists():
                (model / old).rename(Path(scratch, old))


def _note_use(repository: Path, version: str, kept: int) -> list[str]:
    """Records the version as the latest written, and returns those that are now one too many."""
    record = repository / ".versions"
    versions = [
        *(v for v in (record.read_text().split() if record.exists() else ()) if v != version),
        version,
    ]
    record.write_text("\n".join(versions[-kept:]))
    return versions[:-kept]
