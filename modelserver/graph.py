"""A bundle's encoder and heads as an ONNX graph, in int8 or in floats from the same weights."""

from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any, Literal

import numpy as np

from modelserver.bundle import Bundle

Precision = Literal["int8", "float16", "float32"]

_FUSED = "com.microsoft"  # ONNX Runtime's own operators.
_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int64": 7, "float16": 10}  # As ONNX numbers them.


def build(bundle: Bundle, precision: Precision) -> bytes:
    """The serialised model.

    `ids` holds windows of one length, with no padding. `rows` picks tokens from the flattened `ids`,
    and `logits` has a row for each.
    """
    graph = _Graph(bundle, precision)
    hidden = graph.embed(graph.input("ids", "windows", "tokens"))
    for layer in range(bundle.architecture.layers):
        last = layer == bundle.architecture.layers - 1
        hidden = graph.layer(f"layers.{layer}", hidden, graph.input("rows", "rows") if last else None)
    weight, bias = (graph.constant(bundle.weights[f"heads.{part}"]) for part in ("weight", "bias"))
    logits = graph.node("Gemm", hidden, weight, bias, transB=1)
    if precision == "float16":
        graph.node("Cast", logits, to=_TYPES["float32"])
    return graph.finish("logits")


@cache
def _schema() -> Any:
    """ONNX's protobuf classes. They are loaded alone: all of `onnx` takes most of a second to import."""
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    if not (spec and spec.loader):
        raise ModuleNotFoundError("No module named 'onnx.onnx_ml_pb2'", name="onnx")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class _Graph:
    """Each method adds nodes, and takes and returns the names of tensors."""

    def __init__(self, bundle: Bundle, precision: Precision) -> None:
        self.bundle = bundle
        self.precision = precision
        self._floats = "float16" if precision == "float16" else "float32"
        operator_sets = [{"domain": "", "version": 17}, {"domain": _FUSED, "version": 1}]
        self._model = _schema().ModelProto(ir_version=9, opset_import=operator_sets, graph={"name": "tagger"})
        self._graph = self._model.graph

    def input(self, name: str, *axes: str) -> str:
        self._graph.input.add(name=name, type=_tensor_type("int64", axes))
        return name

    def finish(self, name: str) -> bytes:
        """Make the last node's result the output, and serialise."""
        self._graph.node[-1].output[0] = name
        self._graph.output.add(name=name, type=_tensor_type("float32", ("rows", "columns")))
        return self._model.SerializeToString()

    def constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant{len(self._graph.initializer)}"
        if array.dtype.kind == "f":
            array = array.astype(self._floats, copy=False)
        self._graph.initializer.add(
            name=name, dims=array.shape, data_type=_TYPES[array.dtype.name], raw_data=array.tobytes()
        )
        return name

    def node(self, operator: str, *inputs: str, domain: str = "", **attributes: float) -> str:
        output = f"{operator}{len(self._graph.node)}"
        node = self._graph.node.add(op_type=operator, domain=domain, input=inputs, output=[output])
        for name, value in attributes.items():
            typed = {"type": "INT", "i": value} if isinstance(value, int) else {"type": "FLOAT", "f": value}
            node.attribute.add(name=name, **typed)
        return output

    def embed(self, ids: str) -> str:
        weights = self.bundle.weights
        words = self.node("Gather", self.constant(weights["words.weight"]), ids)
        scales = self.node("Gather", self.constant(weights["words.scale"][:, None]), ids)
        words = self.node("Mul", self.node("Cast", words, to=_TYPES[self._floats]), scales)
        length = self.node("Shape", ids, start=1)
        positions = self.node("Slice", self.constant(weights["positions"]), self.constant([0]), length)
        return self.add_and_norm("embedding_norm", words, positions)

    def layer(self, name: str, hidden: str, rows: str | None) -> str:
        architecture = self.bundle.architecture
        query_key_value = self.linear(f"{name}.attend", hidden, parts=3)
        context = self.node(
            "MultiHeadAttention", *query_key_value, num_heads=architecture.heads, domain=_FUSED
        )
        if rows:  # After the last attention, no token needs another: only those asked for go on.
            context, hidden = (
                self.node("Gather", self.node("Flatten", tensor, axis=2), rows)
                for tensor in (context, hidden)
            )
        (mixed,) = self.linear(f"{name}.mix", context)
        hidden = self.add_and_norm(f"{name}.mix_norm", mixed, hidden)
        (wide,) = self.linear(f"{name}.expand", hidden)
        wide = (
            self.node("Gelu", wide, domain=_FUSED)
            if architecture.activation == "gelu"
            else self.node("Relu", wide)
        )
        (narrow,) = self.linear(f"{name}.contract", wide)
        return self.add_and_norm(f"{name}.contract_norm", narrow, hidden)

    def linear(self, name: str, inputs: str, parts: int = 1) -> list[str]:
        """A linear map, with its outputs cut into `parts` tensors."""
        weights = self.bundle.weights
        biases = [self.constant(bias) for bias in np.split(weights[f"{name}.bias"], parts)]
        if self.precision != "int8":
            return [
                self.node("Add", self.node("MatMul", inputs, self.constant(matrix.T)), bias)
                for matrix, bias in zip(np.split(self.bundle.matrix(name), parts), biases, strict=True)
            ]
        one, zero = self.constant(np.float32(1)), self.constant(weights[f"{name}.zero"])
        # QuantizeLinear is only fast with one scale for the whole tensor, so the gains come before it.
        levels = self.node("Mul", inputs, self.constant(weights[f"{name}.gain"]))
        levels = self.node("QuantizeLinear", levels, one, zero)
        matrices = [self.constant(matrix.T) for matrix in np.split(weights[f"{name}.weight"], parts)]
        scales = [self.constant(scale) for scale in np.split(weights[f"{name}.scale"], parts)]
        return [
            self.node("MatMulIntegerToFloat", levels, matrix, one, scale, zero, "", bias, domain=_FUSED)
            for matrix, scale, bias in zip(matrices, scales, biases, strict=True)
        ]

    def add_and_norm(self, name: str, left: str, right: str) -> str:
        weight, bias = (self.constant(self.bundle.weights[f"{name}.{part}"]) for part in ("weight", "bias"))
        total = self.node("Add", left, right)
        return self.node("LayerNormalization", total, weight, bias, epsilon=self.bundle.architecture.epsilon)


def _tensor_type(dtype: str, axes: tuple[str, ...]) -> dict[str, Any]:
    shape = {"dim": [{"dim_param": axis} for axis in axes]}
    return {"tensor_type": {"elem_type": _TYPES[dtype], "shape": shape}}
