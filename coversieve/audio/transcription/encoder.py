"""Whisper's encoder as an ONNX graph of the same weights, at a fraction of the cost.

Its early layers need little context, so they hear a window as three separate parts. Singing is
slower than speech, so neighbouring frames are then averaged, which leaves the late layers
half as many. The decoder is given every second one of those.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from coversieve.arrays import F32, Array

_PARTS = 3
_RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's fused operators."""


def write_encoder(path: Path, tensor: Callable[[str], F32], layers: int, heads: int) -> None:
    """The graph takes `log_mel`, (1, bands, 3000), to (1, 375, width)."""
    graph = _Graph(tensor, heads)
    width, bands, _ = tensor("conv1.weight").shape
    frames = graph.convolved(graph.convolved("log_mel", "conv1", stride=1), "conv2", stride=2)
    frames = graph.node("Transpose", frames, perm=[0, 2, 1])
    frames = graph.node("Add", frames, tensor("embed_positions.weight"))
    frames = graph.node("Reshape", frames, np.array([_PARTS, -1, width]))
    for number in range(layers):
        if number == layers // 2:
            pairs = graph.node("Reshape", frames, np.array([1, -1, 2, width]))
            frames = graph.node("ReduceMean", pairs, axes=[2], keepdims=0)
        frames = graph.layer(frames, f"layers.{number}")
    frames = graph.normed(graph.node("Gather", frames, np.arange(0, 750, 2), axis=1), "layer_norm")

    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("log_mel", (1, bands, 3000)), (frames, (1, 375, width)))
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", ends[0], ends[1], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)],
        ir_version=8,
    )
    onnx.save(model, path)


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, tensor: Callable[[str], F32], heads: int) -> None:
        self._tensor = tensor
        self._heads = heads
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def convolved(self, frames: str, name: str, stride: int) -> str:
        sums = self.node("Conv", frames, *self._parameters(name), pads=[1, 1], strides=[stride])
        return self.node("Gelu", sums, domain=_RUNTIME)

    def normed(self, frames: str, name: str) -> str:
        return self.node("LayerNormalization", frames, *self._parameters(name))

    def layer(self, frames: str, name: str) -> str:
        normed = self.normed(frames, f"{name}.self_attn_layer_norm")
        roles = [self._linear(normed, f"{name}.self_attn.{role}_proj") for role in "qkv"]
        heard = self.node("MultiHeadAttention", *roles, num_heads=self._heads, domain=_RUNTIME)
        frames = self.node("Add", frames, self._linear(heard, f"{name}.self_attn.out_proj"))
        wide = self._linear(self.normed(frames, f"{name}.final_layer_norm"), f"{name}.fc1")
        wide = self.node("Gelu", wide, domain=_RUNTIME)
        return self.node("Add", frames, self._linear(wide, f"{name}.fc2"))

    def _linear(self, frames: str, name: str) -> str:
        """In 8 bits, with a scale for each frame and for each output: a few are far larger."""
        weight, bias = self._parameters(name)
        scales = np.maximum(np.abs(weight).max(axis=1) / 127, np.finfo(np.float32).tiny)
        weight_codes = np.rint(weight.T / scales).astype(np.int8)
        step, zero = np.array(1 / 127, np.float32), np.array(128, np.uint8)
        peaks = self.node("ReduceMax", self.node("Abs", frames), axes=[2])
        codes = self.node("QuantizeLinear", self.node("Div", frames, peaks), step, zero)
        sums = self.node(
            "MatMulIntegerToFloat", codes, weight_codes, step, scales, zero, domain=_RUNTIME
        )
        return self.node("Add", self.node("Mul", sums, peaks), bias)

    def _parameters(self, name: str) -> tuple[F32, F32]:
        return self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")

    def _constant(self, values: Array) -> str:
        self.constants.append(numpy_helper.from_array(values, f"constant{len(self.constants)}"))
        return self.constants[-1].name
