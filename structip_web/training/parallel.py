"""A process pool for the work that is done once for each cell. It does not import torch, so workers start quickly."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from structip_web.karyotype.vision.networks import Network, load_network

MIN_CELLS_PER_PROCESS = 20  # fewer do not repay a process's imports


class PicklableNetwork:
    """The network at `path`, which each process loads on its first call."""

    def __init__(self, path: Path) -> None:
        self.path, self.modification_time = path, path.stat().st_mtime_ns

    def __call__(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        return _load_cached_network(self.path, self.modification_time)(*inputs)


@lru_cache(maxsize=3)
def _load_cached_network(path: Path, _modification_time: int) -> Network:
    return load_network(path)


def map_cells[Cell, Result](function: Callable[[Cell], Result], cells: Sequence[Cell]) -> Iterator[Result]:
    """Yield `function` of each of `cells`, in order, using every core. `function` must be picklable."""
    if (process_count := min(os.process_cpu_count() or 1, len(cells) // MIN_CELLS_PER_PROCESS)) < 2:
        yield from map(function, cells)
        return
    executor = ProcessPoolExecutor(process_count, initializer=_use_one_thread)
    try:
        yield from executor.map(function, cells)
    finally:
        executor.shutdown(cancel_futures=True)


def _use_one_thread() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"  # read by load_network
    cv2.setNumThreads(1)
