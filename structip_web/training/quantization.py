"""Quantization of the convolutional networks to 8-bit integers, which halves their inference time."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quant_pre_process, quantize_static
from onnxscript.optimizer import optimize

from structip_web.karyotype.vision.networks import Network, get_model_path, load_models
from structip_web.training.datasets import LabelledCell
from structip_web.training.scoring import analyze_labelled_cell

# The band mapper stays in floating point: it takes little time, and its small likelihood ratios matter.
QUANTIZED_NETWORK_NAMES = ("detector", "segmenter", "classifier")

type Inputs = Sequence[np.ndarray]


class InputRecorder:
    """A network that keeps the inputs of each call."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.calls: list[Inputs] = []

    def __call__(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        self.calls.append(inputs)
        return self.network(*inputs)


class CalibrationReader(CalibrationDataReader):
    def __init__(self, input_names: Sequence[str], calls: Iterable[Inputs]) -> None:
        self._feeds = (dict(zip(input_names, inputs, strict=True)) for inputs in calls)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def quantize_models(model_directory: Path, cells: Iterable[LabelledCell]) -> None:
    """Quantize the networks in `model_directory` in place, for the activation ranges that `cells` produce.

    A network is left as it is if it is quantized already, or if no cell needs it.
    """
    models = load_models(model_directory)
    recorders = {
        name: InputRecorder(getattr(models, name))
        for name in QUANTIZED_NETWORK_NAMES
        if not onnx.load(get_model_path(model_directory, name)).training_info
    }
    if not recorders:
        return
    for cell in cells:
        analyze_labelled_cell(cell, replace(models, **recorders))  # type: ignore[arg-type]
    for name, recorder in recorders.items():
        if recorder.calls:
            _quantize_network(get_model_path(model_directory, name), recorder.calls)


def _quantize_network(path: Path, calls: Iterable[Inputs]) -> None:
    """Replace the file at `path` atomically. Its floating-point graph moves to `training_info`, for fine-tuning."""
    float_graph = onnx.load(path).graph
    # The size limits allow the kernels to be cast from half precision, and batch normalization to be folded into them.
    folded_model = optimize(onnx.load(path), input_size_limit=2**20, output_size_limit=2**20)
    layer_names = [node.name for node in folded_model.graph.node if node.op_type in ("Conv", "Gemm")]
    with TemporaryDirectory(dir=path.parent) as directory:
        prepared_path, quantized_path = Path(directory, "prepared.onnx"), Path(directory, "quantized.onnx")
        quant_pre_process(folded_model, prepared_path, skip_symbolic_shape=True, skip_optimization=True)
        quantize_static(
            prepared_path,
            quantized_path,
            CalibrationReader([each.name for each in float_graph.input], calls),
            op_types_to_quantize=["Conv", "Add", "Relu", "Resize"],
            nodes_to_exclude=[layer_names[0], layer_names[-1]],  # they take little time, and cause much of the error
            activation_type=QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # on a processor without VNNI, sums of 8-bit products saturate
        )
        model = onnx.load(quantized_path)
        model.training_info.add().algorithm.CopyFrom(float_graph)
        onnx.save(model, quantized_path)
        quantized_path.replace(path)
