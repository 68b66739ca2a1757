"""Export of a network to ONNX, and import of its weights, since fine-tuning starts from the ONNX files."""

import logging
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn
from torch.export import Dim

ONNX_OPSET_VERSION = 20
_DYNAMIC_DIMENSION_SIZE = 64  # in the example input; valid as a batch size and as an image side
_FLOAT16_SUFFIX = ".half"  # stored in model files

# The exporter warns on every call that torchvision, which no network here uses, is not installed.
logging.getLogger("torch.onnx._internal.exporter._registration").setLevel(logging.ERROR)


def export_network(network: nn.Module, path: Path) -> None:
    """Write `network` to `path` atomically.

    `network.input_shapes` maps each input's name to its shape, with None for a dynamic dimension.
    """
    input_shapes: dict[str, tuple[int | None, ...]] = network.input_shapes  # type: ignore[assignment]
    shapes = input_shapes.values()
    program = torch.onnx.export(
        network.eval(),
        tuple(torch.ones([size or _DYNAMIC_DIMENSION_SIZE for size in shape]) for shape in shapes),
        input_names=list(input_shapes),
        dynamic_shapes=tuple([Dim.STATIC if size else Dim.DYNAMIC for size in shape] for shape in shapes),
        opset_version=ONNX_OPSET_VERSION,
        optimize=False,  # optimization folds batch normalization into the kernels, which `load_weights` cannot undo
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    _remove_metadata(model.graph)
    _convert_kernels_to_float16(model.graph)
    temporary_path = path.with_suffix(".partial")
    onnx.save(model, temporary_path, format="protobuf")
    temporary_path.replace(path)


def _remove_metadata(graph: onnx.GraphProto) -> None:
    """Remove the exporter's annotations, which include stack traces with this machine's paths."""
    graph.ClearField("value_info")
    for element in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        element.ClearField("metadata_props")


def _convert_kernels_to_float16(graph: onnx.GraphProto) -> None:
    """Store the convolution kernels and the large matrices in half precision, which halves the file size."""
    for tensor in graph.initializer:
        if len(tensor.dims) == 4 or (len(tensor.dims) == 2 and min(tensor.dims) >= 128):
            name, float16_name = tensor.name, tensor.name + _FLOAT16_SUFFIX
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), float16_name))
            graph.node.insert(0, helper.make_node("Cast", [float16_name], [name], to=onnx.TensorProto.FLOAT))


def read_float_model(path: Path) -> onnx.ModelProto:
    """Return the model at `path` as it was exported. A quantized one keeps that graph in its `training_info`."""
    model = onnx.load(path)
    if model.training_info:
        model.graph.CopyFrom(model.training_info.pop().algorithm)
    return model


def load_weights(network: nn.Module, path: Path) -> nn.Module:
    """Load the weights of the ONNX file at `path` into `network`, and return `network`."""
    graph = read_float_model(path).graph
    weights = {
        tensor.name.removesuffix(_FLOAT16_SUFFIX): torch.tensor(numpy_helper.to_array(tensor))
        for tensor in graph.initializer
    }
    # Files written by torch's TorchScript exporter store equal tensors once, with an Identity node for each copy.
    identity_nodes = [node for node in graph.node if node.op_type == "Identity" and node.input[0] in weights]
    weights |= {node.output[0]: weights[node.input[0]] for node in identity_nodes}
    names = [name for name, tensor in network.state_dict().items() if tensor.is_floating_point()]
    network.load_state_dict({name: weights[name] for name in names})
    return network
