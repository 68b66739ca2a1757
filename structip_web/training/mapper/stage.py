"""Preparation of the band mapper's examples in a run's directory."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched, islice
from pathlib import Path

import numpy as np

from structip_web.errors import InputError
from structip_web.karyotype.vision.networks import get_model_path
from structip_web.training.datasets import LabelledDataset
from structip_web.training.examples import DATASET_SIZE_EXPONENT
from structip_web.training.mapper.examples import MapperExamples, Role, encode_cell, save_cells
from structip_web.training.parallel import PicklableNetwork, map_cells
from structip_web.training.run_directory import Split, get_strips_path

CELLS_PER_FILE = 100  # an interrupted run prepares at most this many again


def load_mapper_examples(
    datasets: Sequence[LabelledDataset], split: Split, run_directory: Path, report_progress: Callable[[str], None]
) -> tuple[MapperExamples, np.ndarray]:
    """Return the examples of `split` and their sampling weights. The networks in `run_directory` prepare them."""
    detector, segmenter, classifier = (
        PicklableNetwork(get_model_path(run_directory, name)) for name in ("detector", "segmenter", "classifier")
    )
    encode = partial(encode_cell, detector=detector, segmenter=segmenter, classifier=classifier)
    paths: list[Path] = []
    cell_weights = []
    for dataset_index, dataset in enumerate(datasets):
        cells = dataset.train_cells if split == "train" else dataset.validation_cells
        batches = {
            get_strips_path(run_directory, dataset_index, split, file_index): batch
            for file_index, batch in enumerate(batched(cells, CELLS_PER_FILE, strict=False))
        }
        pending_cells = [cell for path, batch in batches.items() if not path.exists() for cell in batch]
        results = map_cells(encode, pending_cells)
        for file_index, (path, batch) in enumerate(batches.items()):
            if not path.exists():
                report_progress(
                    f"mapper: preparing {dataset.name}: {file_index * CELLS_PER_FILE} of {len(cells)} cells"
                )
                if not (encoded_cells := list(filter(None, islice(results, len(batch))))):
                    raise InputError(f"The models find no chromosome in {batch[0].path}. Train for longer.")
                save_cells(encoded_cells, path)
            with np.load(path) as arrays:
                cell_weights += [len(cells) ** DATASET_SIZE_EXPONENT] * len(arrays["row_ends"])
        paths += batches
    examples = MapperExamples.from_files(paths)
    if not (examples.rows["role"] == Role.SOURCE).any():
        raise InputError("The classifier agrees with no label, so the band mapper has no examples. Train for longer.")
    return examples, np.array(cell_weights)[examples.cell_indices]
