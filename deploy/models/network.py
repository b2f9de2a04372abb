"""Builds ImageNet classifiers as ONNX graphs."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[np.floating[Any]]


class Network:
    """Each method adds layers, and returns the name of their result. The input is "image"."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def node(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._weight(value) for value in inputs]
        output = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], name=output, **attributes))
        return output

    def conv(self, x: str, weight: Array, bias: Array, stride: int = 1, groups: int = 1) -> str:
        pads = [weight.shape[-1] // 2] * 4
        return self.node("Conv", x, weight, bias, strides=[stride] * 2, pads=pads, group=groups)

    def save_classifier(self, features: str, weight: Array, bias: Array, path: Path) -> None:
        pooled = self.node("Flatten", self.node("GlobalAveragePool", features))
        self.node("Gemm", pooled, weight, bias, transB=1)
        self.nodes[-1].output[0] = "logits"
        graph = helper.make_graph(
            self.nodes,
            path.stem,
            [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 224, 224])],
            [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", len(bias)])],
            self.weights,
        )
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        unfinished = path.with_suffix(".part")
        unfinished.write_bytes(model.SerializeToString())
        unfinished.rename(path)

    def _weight(self, array: Array) -> str:
        name = f"weight_{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(array.astype(np.float32), name))
        return name
