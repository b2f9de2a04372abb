"""Fetches microsoft/resnet-50 (Apache-2.0), and writes resnet50.onnx and labels.txt to a folder."""

import json
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from network import Network
from safetensors.numpy import load_file

REVISION = "34c2154c194f829b11125337b98c8f5f9965ff19"


def fetch(name: str) -> Path:
    return Path(hf_hub_download("microsoft/resnet-50", name, revision=REVISION))


def main(folder: Path) -> None:
    config = json.loads(fetch("config.json").read_bytes())
    weights = load_file(fetch("model.safetensors"))
    net = Network()

    def conv(x: str, name: str, stride: int = 1) -> str:
        """A convolution, with the batch normalisation that follows it folded in."""
        gain, shift, mean, variance = (
            weights[f"resnet.{name}.normalization.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + 1e-5)
        kernel = weights[f"resnet.{name}.convolution.weight"] * scale[:, None, None, None]
        return net.conv(x, kernel, shift - mean * scale, stride)

    x = net.node("Relu", conv("image", "embedder.embedder", stride=2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(config["depths"]):
        for layer in range(depth):
            name = f"encoder.stages.{stage}.layers.{layer}"
            stride = 2 if stage > 0 and layer == 0 else 1
            y = net.node("Relu", conv(x, f"{name}.layer.0"))
            y = net.node("Relu", conv(y, f"{name}.layer.1", stride))
            y = conv(y, f"{name}.layer.2")
            shortcut = conv(x, f"{name}.shortcut", stride) if layer == 0 else x
            x = net.node("Relu", net.node("Add", y, shortcut))

    folder.mkdir(parents=True, exist_ok=True)
    labels = config["id2label"]
    (folder / "labels.txt").write_text("".join(f"{labels[str(i)]}\n" for i in range(len(labels))))
    head = weights["classifier.1.weight"], weights["classifier.1.bias"]
    net.save_classifier(x, *head, folder / "resnet50.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
