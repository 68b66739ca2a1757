"""The training stages, in order, and the fine-tuning of existing models on one lab's data."""

import os
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from structip_web.errors import InputError
from structip_web.karyotype.vision.networks import (
    STORED_NETWORK_NAMES,
    Network,
    find_model_path,
    get_model_path,
    load_models,
)
from structip_web.training.classifier import ClassifierTrainer, calibrate_temperature
from structip_web.training.datasets import LabelledCell, LabelledDataset, subsample_cells
from structip_web.training.detector import DetectorTrainer
from structip_web.training.examples import (
    DATASET_SIZE_EXPONENT,
    Examples,
    build_cutout_examples,
    build_spread_examples,
    load_spread,
)
from structip_web.training.export import export_network, load_weights
from structip_web.training.loop import CPU, LossFunction, fit_network, get_fastest_device
from structip_web.training.mapper.network import BandMapper
from structip_web.training.mapper.stage import load_mapper_examples
from structip_web.training.mapper.trainer import MapperTrainer
from structip_web.training.networks import NETWORK_CLASSES, Classifier
from structip_web.training.parallel import PicklableNetwork, map_cells
from structip_web.training.quantization import quantize_models
from structip_web.training.rescorer import RescorerTrainer, build_rescorer_example
from structip_web.training.run_directory import STEP_COUNT_KEY, Split, get_examples_path, get_run_directory
from structip_web.training.scoring import evaluate_cell, summarize_scores
from structip_web.training.segmenter import SegmenterTrainer

# The default minutes, in training order. Any other budget is divided in the same proportions.
STAGE_MINUTES = {"detector": 43.2, "segmenter": 8, "classifier": 26, "rescorer": 0.8, "mapper": 60}
# More cells than these would only cost time.
MAX_SEGMENTER_CELL_COUNT = 900
MAX_RESCORER_CELL_COUNT = 600
MAX_CALIBRATION_CELL_COUNT = 120
MAX_QUANTIZATION_CELL_COUNT = 8  # of each dataset
MAX_WITHHELD_FRACTION = 1 / 6  # of the spreads, which train the rescorer and not the classifier
FINE_TUNING_LEARNING_RATE_FACTOR = 0.15
CONTINUED_LEARNING_RATE_FACTOR = 1 / 3
EDITS_METRIC, MARKED_METRIC = "edits a cell", "planted rearrangements marked, %"
MAX_MARKED_LOSS_PERCENT = 10  # about the sampling error of a few validation cells
LEARNING_RATE_FACTORS = {"mapper": 0.6}
MAX_MAPPER_THREAD_COUNT = 2  # each adds a batch to the step, so more would leave too few steps in the budget

type ProgressCallback = Callable[[str], None]


class TrainingRun:
    """One training run. It resumes from the checkpoints and prepared examples in its directory."""

    def __init__(
        self,
        datasets: Sequence[LabelledDataset],
        output_directory: Path,
        configuration: str,
        report_progress: ProgressCallback,
        seed: int,
    ) -> None:
        self.seed = seed
        self.datasets, self.output_directory, self.report_progress = datasets, output_directory, report_progress
        self.spread_weights = {
            cell: len(dataset.train_cells) ** DATASET_SIZE_EXPONENT
            for dataset in datasets
            for cell in dataset.train_cells
            if cell.boxes is not None
        }
        # The classifier is not trained on these cells, so that the rescorer sees its errors on unseen data.
        self.rescorer_cells: list[LabelledCell] = []
        self.directory = get_run_directory(output_directory, configuration, datasets)
        self.directory.mkdir(parents=True, exist_ok=True)

    def train_network(
        self,
        network_name: str,
        minutes: float,
        initial_model_directory: Path | None = None,
        pretrained_rate_factor: float = FINE_TUNING_LEARNING_RATE_FACTOR,
    ) -> None:
        """Train one network for `minutes` of CPU time and export it, unless this run has already done so.

        With an `initial_model_directory`, it starts from those weights, at `pretrained_rate_factor` of the usual rate.
        """
        model_path = get_model_path(self.directory, network_name)
        if model_path.exists():
            self.report_progress(f"{model_path.stem}: already done")
            return
        # A resumed run must not repeat the batches that it has already seen.
        checkpoint_path = model_path.with_suffix(".pt")
        seed = self.seed + (torch.load(checkpoint_path, CPU)[STEP_COUNT_KEY] if checkpoint_path.exists() else 0)
        torch.manual_seed(seed)
        # The segmenter's batches are built on the CPU, which would keep a GPU waiting, and the rescorer is tiny.
        device = CPU if network_name in ("segmenter", "rescorer") else get_fastest_device()
        max_thread_count = MAX_MAPPER_THREAD_COUNT if network_name == "mapper" and device == CPU else 1
        network = NETWORK_CLASSES[network_name]()
        if initial_model_directory:
            load_weights(network, find_model_path(initial_model_directory, network_name))
        network = fit_network(
            network,
            self._create_loss_function(network_name, device, seed),
            checkpoint_path,
            minutes,
            device=device,
            learning_rate_factor=LEARNING_RATE_FACTORS.get(network_name, 1.0)
            * (pretrained_rate_factor if initial_model_directory else 1.0),
            thread_count=min(os.process_cpu_count() or 1, max_thread_count),
            report_progress=self.report_progress,
        )
        if isinstance(network, Classifier):
            temperature = calibrate_temperature(network, Examples.from_parts(self._load_all_examples("validation")))
            self.report_progress(f"classifier: temperature {temperature:.2f}")
        elif isinstance(network, BandMapper):
            temperature, offset = self._create_mapper_trainer("validation", device, seed).calibrate_network(network)
            self.report_progress(f"mapper: temperature {temperature:.2f}, offset {offset:.2f}")
        export_network(network, model_path)

    def copy_other_networks(self, model_directory: Path, trained_names: Collection[str]) -> None:
        """Take from `model_directory` the networks that are not among `trained_names`."""
        for network_name in STORED_NETWORK_NAMES.keys() - trained_names:
            shutil.copyfile(
                find_model_path(model_directory, network_name), get_model_path(self.directory, network_name)
            )

    def quantize_networks(self) -> None:
        cell_groups = (subsample_cells(each.train_cells, MAX_QUANTIZATION_CELL_COUNT) for each in self.datasets)
        quantize_models(self.directory, chain.from_iterable(cell_groups))

    def publish_models(self) -> None:
        """Replace each model file in the output directory atomically, since a server may be reading it."""
        for network_name in STORED_NETWORK_NAMES:
            temporary_path = shutil.copyfile(get_model_path(self.directory, network_name), self.directory / "next")
            temporary_path.replace(get_model_path(self.output_directory, network_name))

    def _create_loss_function(self, network_name: str, device: torch.device, seed: int) -> LossFunction:
        match network_name:
            case "detector":
                weights = list(self.spread_weights.values())
                return DetectorTrainer(self._load_spreads(network_name), weights, device, seed).compute_losses
            case "segmenter":
                return SegmenterTrainer(self._load_spreads(network_name, MAX_SEGMENTER_CELL_COUNT), seed).compute_losses
            case "classifier":
                return ClassifierTrainer(self._load_all_examples("train"), device, seed).compute_losses
            case "mapper":
                return self._create_mapper_trainer("train", device, seed).compute_losses
            case _:
                detector, segmenter, classifier = map(self._load_network, ("detector", "segmenter", "classifier"))
                build_example = partial(build_rescorer_example, detector, segmenter, classifier)
                examples = self._map_cells(build_example, self.rescorer_cells, network_name)
                return RescorerTrainer(filter(None, examples), seed).compute_losses

    def _create_mapper_trainer(self, split: Split, device: torch.device, seed: int) -> MapperTrainer:
        examples, weights = load_mapper_examples(self.datasets, split, self.directory, self.report_progress)
        return MapperTrainer(examples, weights, device, seed)

    def _load_network(self, network_name: str) -> Network:
        return PicklableNetwork(get_model_path(self.directory, network_name))

    def _map_cells[Result](
        self, function: Callable[[LabelledCell], Result], cells: Sequence[LabelledCell], network_name: str
    ) -> Iterator[Result]:
        """Yield `function` of each of `cells`, and report progress periodically."""
        for index, result in enumerate(map_cells(function, cells)):
            if index % 500 == 0:
                self.report_progress(f"{STORED_NETWORK_NAMES[network_name]}: preparing: {index} of {len(cells)} cells")
            yield result

    def _load_spreads(self, network_name: str, max_count: int | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        cells = subsample_cells(list(self.spread_weights), max_count)
        spreads = self._map_cells(partial(load_spread, correct_lighting=False), cells, network_name)
        return ((normalized_image, boxes) for normalized_image, boxes, _ in spreads)

    def _load_all_examples(self, split: Split) -> list[Examples]:
        return [self._load_examples(dataset_index, split) for dataset_index in range(len(self.datasets))]

    def _load_examples(self, dataset_index: int, split: Split) -> Examples:
        """Load one dataset's classifier examples, building and saving them on first use."""
        dataset, path = self.datasets[dataset_index], get_examples_path(self.directory, dataset_index, split)
        if not path.exists():
            cells = dataset.train_cells
            if split == "validation":
                cells = subsample_cells(dataset.validation_cells, MAX_CALIBRATION_CELL_COUNT)
            cells = [cell for cell in cells if cell not in self.rescorer_cells]
            build_examples = partial(build_cutout_examples, is_upright=dataset.is_upright)
            if cells[0].boxes is not None:
                detector, segmenter = self._load_network("detector"), self._load_network("segmenter")
                build_examples = partial(build_spread_examples, detector=detector, segmenter=segmenter)
            Examples.from_parts(self._map_cells(build_examples, cells, "classifier")).to_file(path)
        return Examples.from_file(path)


def train_models(
    datasets: Sequence[LabelledDataset],
    model_directory: Path,
    output_directory: Path,
    minutes: float,
    report_progress: ProgressCallback = print,
    seed: int = 0,
    *,
    network_names: Collection[str] = (),
    is_continued: bool = False,
) -> None:
    """Train `network_names`, or else every network, and write them with the others of `model_directory`.

    They share `minutes`, and start from random weights, or from those in `model_directory` if `is_continued`.
    """
    stage_minutes = {name: value for name, value in STAGE_MINUTES.items() if name in (network_names or STAGE_MINUTES)}
    rescorer_fraction = MAX_WITHHELD_FRACTION if "classifier" in stage_minutes else 1
    rescorer_cells = [
        cell
        for dataset in datasets
        for cell in dataset.train_cells[
            : min(MAX_RESCORER_CELL_COUNT, int(rescorer_fraction * len(dataset.train_cells)))
        ]
        if not cell.members
    ]
    if not rescorer_cells and stage_minutes.keys() & {"detector", "segmenter", "rescorer"}:
        raise InputError(
            "Training from nothing needs many spreads with boxes. With few, or cut-outs alone, use --adapt."
        )
    if "classifier" in stage_minutes and not is_continued and not any(dataset.is_upright for dataset in datasets):
        raise InputError("Training from nothing needs cut-outs stored p arm up (--upright). Without, use --adapt.")
    _check_no_finished_model(output_directory)
    configuration = " ".join(["continue" if is_continued else "train", *sorted(network_names), str(minutes)])
    run = TrainingRun(datasets, output_directory, configuration, report_progress, seed)
    if "rescorer" in stage_minutes:
        run.rescorer_cells = rescorer_cells
    run.copy_other_networks(model_directory, stage_minutes)
    for network_name, share in stage_minutes.items():
        run.train_network(
            network_name,
            minutes * share / sum(stage_minutes.values()),
            model_directory if is_continued else None,
            CONTINUED_LEARNING_RATE_FACTOR,
        )
    run.quantize_networks()
    run.publish_models()
    shutil.rmtree(run.directory)


def _check_no_finished_model(output_directory: Path) -> None:
    if existing_path := next(output_directory.glob("*.onnx"), None):
        raise InputError(f"{existing_path} is a finished model. Choose another folder, or use --adapt to improve it.")


def adapt_models(
    datasets: Sequence[LabelledDataset],
    model_directory: Path,
    output_directory: Path,
    minutes: float,
    report_progress: ProgressCallback = print,
    seed: int = 0,
) -> bool:
    """Fine-tune the models in `model_directory`, and return whether they do better on the validation cells.

    Better models need fewer edits, and mark about as many planted rearrangements. Only they are written to
    `output_directory`. Models that are already there take the place of `model_directory`,
    so that they are never replaced by worse ones.
    """
    if next(output_directory.glob("*.onnx"), None):
        model_directory = output_directory
    initial_models = load_models(model_directory)
    run = TrainingRun(datasets, output_directory, f"adapt {initial_models.version} {minutes}", report_progress, seed)
    time_fractions = (
        {"detector": 0.3, "classifier": 0.35, "mapper": 0.35}
        if run.spread_weights
        else {"classifier": 0.5, "mapper": 0.5}
    )
    run.copy_other_networks(model_directory, time_fractions)
    for network_name, time_fraction in time_fractions.items():
        run.train_network(network_name, minutes * time_fraction, model_directory)
    run.quantize_networks()
    cells = [cell for dataset in datasets for cell in dataset.validation_cells]
    before, after = (
        summarize_scores([evaluate_cell(cell, models) for cell in cells])
        for models in (initial_models, load_models(run.directory))
    )
    for name in (EDITS_METRIC, MARKED_METRIC):
        report_progress(
            f"{name.capitalize()} on {len(cells)} cells held back: {before[name]:.2f} before, {after[name]:.2f} after."
        )
    is_better = (
        after[EDITS_METRIC] < before[EDITS_METRIC]
        and after[MARKED_METRIC] >= before[MARKED_METRIC] - MAX_MARKED_LOSS_PERCENT
    )
    if is_better:
        run.publish_models()
    shutil.rmtree(run.directory)
    return is_better
