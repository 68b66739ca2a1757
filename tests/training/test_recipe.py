"""`structip train` and `structip evaluate`, end to end, on a few synthetic cells."""

import csv
import json
import shutil
import subprocess
import sys
from functools import cache
from itertools import count
from threading import Barrier
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from structip_web.cli import main
from structip_web.imaging import encode_image
from structip_web.karyotype.synthetic import draw_spread
from structip_web.karyotype.vision.networks import SHIPPED_MODEL_DIRECTORY, load_models

draw_cached_spread = cache(draw_spread)


def write_spread_dataset(directory, splits, label_overrides=None):
    directory.mkdir()
    cell_rows, box_rows = ["cell,case,split,file"], ["cell,label,x0,y0,x1,y1"]
    for index, split in enumerate(splits):
        spread = draw_cached_spread(index)
        (directory / f"{index}.png").write_bytes(encode_image(spread.image, "png"))
        cell_rows.append(f"{index},case {index},{split},{index}.png")
        for label, box in zip(spread.labels, spread.boxes, strict=True):
            values = [index, (label_overrides or {}).get(label, label), *np.add(box, [-3, -3, 3, 3])]
            box_rows.append(",".join(map(str, values)))
    (directory / "cells.csv").write_text("\n".join(cell_rows))
    (directory / "boxes.csv").write_text("\n".join(box_rows))
    return directory


def write_cutout_dataset(directory, cutouts, labels):
    """Write two training cells of different cases, which both consist of `cutouts`."""
    (directory / "cell").mkdir(parents=True)
    for index, image in enumerate(cutouts):
        (directory / f"cell/{index}.png").write_bytes(encode_image(image, "png"))
    label_rows = [f"{cell},{index}.png,{label}" for cell in "ab" for index, label in enumerate(labels)]
    (directory / "cells.csv").write_text("cell,case,split,file\na,a,train,cell\nb,b,train,cell")
    (directory / "labels.csv").write_text("\n".join(["cell,member,label", *label_rows]))
    return directory


def run_command(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture
def step_clock(monkeypatch):
    """Make each training step take one second of the budget, so that the step count is the same on every machine."""
    pytest.importorskip("torch")
    monkeypatch.setattr("structip_web.training.loop.time", SimpleNamespace(process_time=count().__next__))


@pytest.fixture
def small_batches(monkeypatch, step_clock):
    monkeypatch.setattr("structip_web.training.segmenter.BATCH_SIZE", 4)
    for module_name, batch_size in {"detector": 2, "classifier": 24, "mapper.trainer": 4}.items():
        monkeypatch.setattr(f"structip_web.training.{module_name}.BATCH_SIZES", {"cpu": batch_size})
    monkeypatch.setattr("structip_web.training.recipe.get_fastest_device", lambda: sys.modules["torch"].device("cpu"))


@pytest.mark.slow
def test_evaluate_counts_edits_and_writes_charts(tmp_path):
    data_directory = write_spread_dataset(tmp_path / "data", ["train", "test"], label_overrides={"Y": "21"})
    output_directory = tmp_path / "out"
    metrics = json.loads(run_command("evaluate", data_directory, "--json", "--out", output_directory).stdout)
    assert (metrics["cells"], metrics["edits a cell"], metrics["relabelled a cell"]) == (1, 1, 1)
    assert metrics["cells with a suggestion, %"] == 0
    assert metrics["planted rearrangements marked, %"] >= 50
    rows = {row["true"]: row for row in csv.DictReader((output_directory / "confusion.csv").read_text().splitlines())}
    assert (rows["21"]["21"], rows["21"]["Y"]) == ("2", "1")
    assert all((output_directory / name).stat().st_size for name in ("confusion.png", "calibration.png"))


@pytest.mark.slow
def test_evaluate_needs_no_extra_except_for_charts(tmp_path):
    script = """
import sys
sys.modules["matplotlib"] = None
from structip_web.cli import main
try:
    main()
finally:
    assert not {"torch", "onnx"} & sys.modules.keys()
"""
    data_directory, output_directory = write_spread_dataset(tmp_path / "data", ["test"]), tmp_path / "out"
    command = [sys.executable, "-c", script, "evaluate", data_directory, "--json", "--out", output_directory]
    result = subprocess.run(command, capture_output=True, text=True)
    assert json.loads(result.stdout)["cells"] == 1
    assert sorted(path.name for path in output_directory.iterdir()) == [
        "confusion.csv",
        "figures.json",
        "structure.csv",
    ]
    assert result.returncode == 0
    assert "Skipped the charts, which need matplotlib" in result.stderr


@pytest.mark.parametrize("module_name", ["torch", "onnx", "onnxscript"])
def test_train_names_the_missing_extra(tmp_path, monkeypatch, module_name):
    monkeypatch.setitem(sys.modules, module_name, None)
    result = run_command("train", tmp_path, "--out", tmp_path / "models")
    assert result.exit_code == 1
    assert result.output == "Error: Training needs torch, onnx and onnxscript: pip install 'structip[train]'\n"


@pytest.mark.slow
@pytest.mark.usefixtures("small_batches")
def test_adaptation_keeps_models_that_it_does_not_improve(tmp_path):
    model_directory = shutil.copytree(SHIPPED_MODEL_DIRECTORY, tmp_path / "models")
    data_directory = write_spread_dataset(tmp_path / "data", ["train"] * 2)
    result = run_command("train", data_directory, "--adapt", "--minutes", 0.01, "--out", model_directory)
    assert "0.00 before" in result.output
    assert "nothing was replaced" in result.output
    assert load_models(model_directory).version == load_models(SHIPPED_MODEL_DIRECTORY).version


@pytest.mark.slow
@pytest.mark.usefixtures("small_batches")
def test_adaptation_replaces_models_that_it_improves(tmp_path):
    onnx = pytest.importorskip("onnx")
    from structip_web.training.export import read_float_model

    model_directory = shutil.copytree(SHIPPED_MODEL_DIRECTORY, tmp_path / "models")
    # Shift the batch normalization statistics, as another camera would. A few training steps correct them.
    model = read_float_model(model_directory / "classifier.onnx")
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    mean, variance = (onnx.numpy_helper.to_array(tensors[f"stem.1.running_{name}"]) for name in ("mean", "var"))
    tensors["stem.1.running_mean"].raw_data = (mean + 3 * np.sqrt(variance)).tobytes()
    onnx.save(model, model_directory / "classifier.onnx")
    initial_version = load_models(model_directory).version
    spread = draw_spread(0, ["1", "2", "4", "7", "9", "11", "13", "16", "18", "21"], crossings=0)
    cutouts = [spread.image[y0 - 4 : y1 + 5, x0 - 4 : x1 + 5] for x0, y0, x1, y1 in spread.boxes.astype(int)]
    data_directory = write_cutout_dataset(tmp_path / "data", cutouts, spread.labels)

    result = run_command("train", data_directory, "--adapt", "--minutes", 0.4, "--out", model_directory)

    assert "STRUCTIP_MODEL_DIR" in result.output
    assert load_models(model_directory).version != initial_version


@pytest.mark.slow
@pytest.mark.usefixtures("small_batches")
def test_training_from_random_weights_reports_missing_inputs(tmp_path):
    bar_image = np.pad(np.zeros((60, 14), np.uint8), 9, constant_values=255)
    upright_option = ("--upright", write_cutout_dataset(tmp_path / "upright", [bar_image], ["1"]))
    data_directory = write_spread_dataset(tmp_path / "data", ["train"] * 8)
    output_option = ("--out", tmp_path / "models")
    assert "needs many spreads" in run_command("train", *upright_option, *output_option).output
    assert "p arm up" in run_command("train", data_directory, *output_option).output
    result = run_command("train", data_directory, *upright_option, "--minutes", 0.01, *output_option)
    assert "train for longer" in result.output
    assert not list((tmp_path / "models").glob("*.onnx"))


@pytest.mark.slow
@pytest.mark.usefixtures("step_clock")
def test_interrupted_fit_resumes_from_checkpoint(tmp_path):
    import torch

    from structip_web.training.loop import fit_network

    progress_values, step_weights = [], []

    def compute_losses(network, progress):
        progress_values.append(progress)
        step_weights.append(network.weight.item())
        return {"error": (network(torch.ones(1, 1)).float() - 3).square().mean()}

    def fit_new_network(minutes):
        progress_values.clear()
        step_weights.clear()
        return fit_network(torch.nn.Linear(1, 1), compute_losses, tmp_path / "line.pt", minutes, report_progress=str)

    initial_network = fit_new_network(minutes=0.25)
    checkpoint_weight = torch.load(tmp_path / "line.pt")["network"]["weight"].item()
    assert len(progress_values) == 15

    assert torch.equal(fit_new_network(minutes=0.25).weight, initial_network.weight)
    assert progress_values == []

    resumed_network = fit_new_network(minutes=1)
    assert progress_values == [second / 60 for second in range(15, 60)]
    assert step_weights[0] == checkpoint_weight
    assert resumed_network.weight > initial_network.weight
    assert torch.load(tmp_path / "line.pt")["steps"] == 60


@pytest.mark.slow
@pytest.mark.usefixtures("step_clock")
def test_each_thread_adds_its_gradient_to_the_step(tmp_path):
    import torch

    from structip_web.training.loop import fit_network

    barrier, slopes = Barrier(2, timeout=10), [1.0, -3.0]

    def compute_losses(network, progress):
        return {"error": slopes[barrier.wait()] * network.weight.sum()}

    fit_network(
        torch.nn.Linear(1, 1), compute_losses, tmp_path / "line.pt", 1 / 60, thread_count=2, report_progress=str
    )

    (state,) = torch.load(tmp_path / "line.pt")["adam"]["state"].values()
    assert state["exp_avg"].item() == pytest.approx(0.1 * sum(slopes))


@pytest.mark.slow
@pytest.mark.usefixtures("small_batches")
def test_mapper_only_training_completes_a_model_directory_and_is_seeded(tmp_path, monkeypatch):
    old_directory = shutil.copytree(SHIPPED_MODEL_DIRECTORY, tmp_path / "old", ignore=shutil.ignore_patterns("mapper*"))
    assert load_models(old_directory).version == load_models(SHIPPED_MODEL_DIRECTORY).version
    monkeypatch.setenv("STRUCTIP_MODEL_DIR", str(old_directory))
    data_directory = write_spread_dataset(tmp_path / "data", ["train"] * 2)
    for name in ("first", "second"):
        run_command(
            "train", data_directory, "--only", "mapper", "--seed", 7, "--minutes", 0.05, "--out", tmp_path / name
        )
    first, second, shipped = (
        load_models(path).version for path in (tmp_path / "first", tmp_path / "second", old_directory)
    )
    assert first == second != shipped

    from structip_web.training.export import load_weights
    from structip_web.training.mapper.network import BandMapper

    run_command(
        "train", data_directory, "--only", "mapper", "--continue", "--minutes", 0.05, "--out", tmp_path / "third"
    )
    shipped_weights, first_weights, continued_weights = (
        load_weights(BandMapper(), path / "mapper.onnx").token_head.weight
        for path in (SHIPPED_MODEL_DIRECTORY, tmp_path / "first", tmp_path / "third")
    )
    assert 0 < (continued_weights - shipped_weights).norm() < 0.1 * (first_weights - shipped_weights).norm()
