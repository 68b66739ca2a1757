import shutil

import numpy as np
import pytest

from structip_web.imaging import encode_image
from structip_web.karyotype.synthetic import draw_spread
from structip_web.karyotype.vision.networks import SHIPPED_MODEL_DIRECTORY, get_model_path, load_models, load_network
from structip_web.training.datasets import LabelledCell
from structip_web.training.scoring import analyze_labelled_cell

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")

from structip_web.training.export import export_network, load_weights, read_float_model  # noqa: E402
from structip_web.training.networks import NETWORK_CLASSES  # noqa: E402
from structip_web.training.quantization import QUANTIZED_NETWORK_NAMES, quantize_models  # noqa: E402

# Every dynamic dimension differs from the size at which the network is exported.
INPUT_SHAPES = {
    "detector": [(1, 1, 32, 96)],
    "segmenter": [(3, 2, 48, 48)],
    "classifier": [(1, 2, 80, 24), (1, 5)],
    "rescorer": [(3, 17), (3, 8), (3, 8, 6)],
    "mapper": [(3, 2, 128, 24), (3, 2)],
}


@pytest.mark.slow
@pytest.mark.filterwarnings("error::DeprecationWarning", "error::FutureWarning", "error::UserWarning")
@pytest.mark.parametrize("network_name", INPUT_SHAPES)
def test_shipped_weights_are_exported_unchanged(tmp_path, network_name):
    shipped_path, exported_path = (get_model_path(path, network_name) for path in (SHIPPED_MODEL_DIRECTORY, tmp_path))
    network = load_weights(NETWORK_CLASSES[network_name](), shipped_path)

    export_network(network, exported_path)

    inputs = [np.random.default_rng(0).random(shape, np.float32) for shape in INPUT_SHAPES[network_name]]
    expected_outputs = network(*map(torch.from_numpy, inputs))
    if isinstance(expected_outputs, torch.Tensor):
        expected_outputs = [expected_outputs]
    for actual, expected in zip(load_network(exported_path)(*inputs), expected_outputs, strict=True):
        np.testing.assert_allclose(actual, expected.detach(), atol=1e-3, rtol=1e-3)
    exported_names, shipped_names = (
        [model_input.name for model_input in onnx.load(path).graph.input] for path in (exported_path, shipped_path)
    )
    assert exported_names == shipped_names
    reloaded_network = load_weights(NETWORK_CLASSES[network_name](), exported_path)
    torch.testing.assert_close(reloaded_network.state_dict(), network.state_dict(), atol=0, rtol=0)
    assert b"structip_web" not in exported_path.read_bytes()  # the exporter records source paths


@pytest.mark.slow
def test_quantized_networks_give_the_same_labels_and_keep_their_weights(tmp_path, caplog):
    directory = shutil.copytree(SHIPPED_MODEL_DIRECTORY, tmp_path / "models")
    paths = {name: get_model_path(directory, name) for name in QUANTIZED_NETWORK_NAMES}
    for path in paths.values():
        onnx.save(read_float_model(path), path)
    cells = []
    for seed in range(2):
        spread = draw_spread(seed)
        (path := tmp_path / f"{seed}.png").write_bytes(encode_image(spread.image, "png"))
        cells.append(LabelledCell(path, str(seed), spread.labels, spread.boxes, None))
    float_weights = {name: load_weights(NETWORK_CLASSES[name](), path).state_dict() for name, path in paths.items()}

    quantize_models(directory, cells[:1])

    assert not caplog.records
    labels = [each.label for each in analyze_labelled_cell(cells[1], load_models(directory)).chromosomes if each.label]
    assert sorted(labels) == sorted(cells[1].labels)
    for name, path in paths.items():
        operations = {node.op_type for node in onnx.load(path).graph.node}
        assert ("QuantizeLinear" in operations, "BatchNormalization" in operations) == (True, False)
        weights = load_weights(NETWORK_CLASSES[name](), path).state_dict()
        torch.testing.assert_close(weights, float_weights[name], atol=0, rtol=0)
    version = load_models(directory).version
    quantize_models(directory, cells)
    assert load_models(directory).version == version
