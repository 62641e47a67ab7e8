"""Turn dlib's face network into the ONNX file that kofn ships: python -m kofn.lab.face.convert DAT ONNX"""

import argparse
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from kofn.common.face.networks import Floats

_SOURCE = "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30"
_STAGES = ((32, 3), (64, 4), (128, 3), (256, 3), (256, 1))  # channels and blocks; all but the first start by halving


def convert(dat: bytes) -> bytes:
    graph = _Graph(_parameters(dat))
    flow = graph.add("Relu", graph.convolve("face", 3, 32, size=7, stride=2))
    flow, channels, side = graph.add("MaxPool", flow, kernel_shape=[3, 3], strides=[2, 2]), 32, 35
    for stage, (width, blocks) in enumerate(_STAGES):
        for block in range(blocks):
            halving = stage > 0 and block == 0
            inner = graph.add("Relu", graph.convolve(flow, channels, width, stride=1 + halving))
            inner = graph.convolve(inner, width, width)
            if halving:
                # dlib adds tensors of different shapes as though the smaller ended in zeros.
                flow = graph.add("AveragePool", flow, kernel_shape=[2, 2], strides=[2, 2])
                flow = graph.pad(flow, channels=width - channels)
                inner = graph.pad(inner, pixels=1 - side % 2)
                channels, side = width, side // 2
            flow = graph.add("Relu", graph.add("Add", flow, inner))
    flow = graph.add("Flatten", graph.add("GlobalAveragePool", flow))
    graph.nodes.append(helper.make_node("MatMul", [flow, graph.constant(graph.next().reshape(256, 128))], ["vector"]))
    face = helper.make_tensor_value_info("face", TensorProto.FLOAT, (1, 3, 150, 150))
    vector = helper.make_tensor_value_info("vector", TensorProto.FLOAT, (1, 128))
    whole = helper.make_graph(graph.nodes, "dlib_face_recognition_resnet_model_v1", [face], [vector], graph.constants)
    return bytes(
        helper.make_model(whole, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]).SerializeToString()
    )


def _parameters(dat: bytes) -> Iterator[Floats]:
    """Each layer's numbers, from the input on. dlib writes an integer as its length, then its bytes."""
    for tag in re.finditer(b"con_4|affine_|fc_2", dat):
        at, numbers = tag.end(), []
        for _ in range(7 if tag[0] == b"fc_2" else 5):  # (outputs and inputs,) a version and four dimensions
            numbers.append(int.from_bytes(dat[at + 1 : at + 1 + dat[at]], "little"))
            at += 1 + dat[at]
        yield np.frombuffer(dat, "<f4", int(np.prod(numbers[-4:])), at)


class _Graph:
    def __init__(self, parameters: Iterator[Floats]) -> None:
        self.next = parameters.__next__
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operation: str, *inputs: str, **attributes: int | list[int]) -> str:
        name = f"node{len(self.nodes)}"
        node = helper.make_node(operation, inputs, [name])
        node.attribute.extend(helper.make_attribute(*each) for each in attributes.items())
        self.nodes.append(node)
        return name

    def constant(self, values: NDArray[np.generic]) -> str:
        self.constants.append(numpy_helper.from_array(values, f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)

    def pad(self, flow: str, channels: int = 0, pixels: int = 0) -> str:
        ends = np.array([0, 0, 0, 0, 0, channels, pixels, pixels], np.int64)
        return self.add("Pad", flow, self.constant(ends)) if ends.any() else flow

    def convolve(self, flow: str, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> str:
        """A convolution with the affine layer after it folded in, and its weights stored in 8 bits."""
        both, (gain, offset) = self.next(), self.next().reshape(2, outputs)
        weights = both[:-outputs].reshape(outputs, inputs, size, size) * gain[:, None, None, None]
        step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / 127
        levels = self.add("Cast", self.constant(np.rint(weights / step).astype(np.int8)), to=TensorProto.FLOAT)
        return self.add(
            "Conv",
            flow,
            self.add("Mul", levels, self.constant(step)),
            self.constant(both[-outputs:] * gain + offset),
            kernel_shape=[size, size],
            strides=[stride, stride],
            pads=[int(stride == 1)] * 4,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dat", type=Path)
    parser.add_argument("onnx", type=Path)
    args = parser.parse_args()
    if hashlib.sha256(source := args.dat.read_bytes()).hexdigest() != _SOURCE:
        parser.error(f"{args.dat} is not dlib_face_recognition_resnet_model_v1.dat")
    args.onnx.write_bytes(convert(source))
