"""A bundle's encoder and heads as an ONNX graph, in int8 or in float32 from the same weights."""

from typing import Any, Literal

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from modelserver.bundle import Bundle

Precision = Literal["int8", "float32"]

_FUSED = "com.microsoft"  # ONNX Runtime's own operators.


def build(bundle: Bundle, precision: Precision) -> bytes:
    """The serialised model.

    `ids` holds windows of one length, with no padding. `rows` picks tokens from the flattened `ids`,
    and `logits` has a row for each.
    """
    graph = _Graph(bundle, precision)
    hidden = graph.embed("ids")
    for layer in range(bundle.architecture.layers):
        last = layer == bundle.architecture.layers - 1
        hidden = graph.layer(f"layers.{layer}", hidden, "rows" if last else None)
    weight, bias = (graph.constant(bundle.weights[f"heads.{part}"]) for part in ("weight", "bias"))
    graph.nodes.append(helper.make_node("Gemm", [hidden, weight, bias], ["logits"], transB=1))
    inputs = [
        helper.make_tensor_value_info("ids", TensorProto.INT64, ["windows", "tokens"]),
        helper.make_tensor_value_info("rows", TensorProto.INT64, ["rows"]),
    ]
    output = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["rows", "columns"])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "tagger", inputs, [output]),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
        ir_version=9,
    )
    model.graph.initializer.extend(graph.constants)
    return model.SerializeToString()


class _Graph:
    """Each method adds nodes, and takes and returns the names of tensors."""

    def __init__(self, bundle: Bundle, precision: Precision) -> None:
        self.bundle = bundle
        self.precision = precision
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def embed(self, ids: str) -> str:
        weights = self.bundle.weights
        words = self.node("Gather", self.constant(weights["words.weight"]), ids)
        scales = self.node("Gather", self.constant(weights["words.scale"][:, None]), ids)
        words = self.node("Mul", self.node("Cast", words, to=TensorProto.FLOAT), scales)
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
        if self.precision == "float32":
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
