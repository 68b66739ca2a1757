"""The names under which a training run stores its state.

An interrupted run must resume after an upgrade, so these spellings are fixed, whatever the code calls the same values.
The networks' file names are in `karyotype.vision.networks.STORED_NETWORK_NAMES`.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from structip_web.training.datasets import LabelledDataset

type Split = Literal["train", "validation"]

STORED_SPLIT_NAMES = {"train": "learn", "validation": "check"}
# The array names in an examples file, by field of `Examples`.
STORED_EXAMPLE_KEYS = {
    "strips": "strips",
    "size_features": "sizes",
    "classes": "classes",
    "objectness": "whole",
    "directions": "directions",
}
# A checkpoint's other keys are "network", "average", "muon" and "adam".
STEP_COUNT_KEY = "steps"
ELAPSED_SECONDS_KEY = "spent"


def get_run_directory(output_directory: Path, configuration: str, datasets: Sequence[LabelledDataset]) -> Path:
    """Return a directory named by a hash of `configuration` and `datasets`, so that no other run resumes from it.

    The hash includes the repr of each LabelledCell, so that class's name and field names are fixed too.
    """
    descriptions = ", ".join(
        f"LabelledSet(name={dataset.name!r}, learn={dataset.train_cells}, check={dataset.validation_cells}, "
        f"upright={dataset.is_upright})"
        for dataset in datasets
    )
    digest = hashlib.sha256(f"{configuration} [{descriptions}]".encode()).hexdigest()
    return output_directory / f"run-{digest[:10]}"


def get_examples_path(run_directory: Path, dataset_index: int, split: Split) -> Path:
    return run_directory / f"examples-{dataset_index}-{STORED_SPLIT_NAMES[split]}.npz"


def get_strips_path(run_directory: Path, dataset_index: int, split: Split, file_index: int) -> Path:
    return run_directory / f"strips-{dataset_index}-{STORED_SPLIT_NAMES[split]}-{file_index}.npz"
