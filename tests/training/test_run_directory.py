"""A training run that version 0.1.0 left unfinished must still resume."""

from pathlib import Path

import numpy as np

from structip_web.training.datasets import LabelledCell, LabelledDataset
from structip_web.training.examples import Examples
from structip_web.training.run_directory import get_examples_path, get_run_directory


def test_run_directory_name_is_stable():
    spread = LabelledCell(Path("lab/a.png"), "A", ["1"], np.array([[1, 2, 3, 4]], np.float32), None)
    cutouts = LabelledCell(Path("lab/b.zip"), "B", ["X"], None, ["1.png"])
    datasets = [LabelledDataset("lab", [spread], [cutouts]), LabelledDataset("upright", [cutouts], [], True)]
    assert get_run_directory(Path("models"), "train 78", datasets) == Path("models/run-1c896a5690")


def test_examples_file_format_is_stable(tmp_path):
    np.savez(tmp_path / "examples-0-learn.npz", strips=[0], sizes=[1], classes=[2], whole=[3], directions=[4])
    examples = Examples.from_file(get_examples_path(tmp_path, 0, "train"))
    assert examples == Examples(strips=0, size_features=1, classes=2, objectness=3, directions=4)
    examples.to_file(get_examples_path(tmp_path, 1, "validation"))
    assert Examples.from_file(tmp_path / "examples-1-check.npz") == examples
