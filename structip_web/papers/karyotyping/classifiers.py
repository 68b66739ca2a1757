"""The two classifiers. Each is trained on one block to score the other, and the scores are cached on disk."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from structip_web.papers.karyotyping.copenhagen import Sample
from structip_web.papers.karyotyping.ecgi import Ecgi

type ProgressCallback = Callable[[float], None]  # called with the fraction of the work that has just been completed


def _score_with_ecgi(train: Sequence[Sample], test: Sequence[Sample], report_progress: ProgressCallback) -> np.ndarray:
    return Ecgi.train(train).compute_log_posteriors(test, report_progress)


def _score_with_network(
    train: Sequence[Sample], test: Sequence[Sample], report_progress: ProgressCallback
) -> np.ndarray:
    from structip_web.training import profile_network  # torch is optional and slow to import

    def to_profiles(samples: Sequence[Sample]) -> profile_network.ProfileDataset:
        return profile_network.ProfileDataset(
            [sample.steps.cumsum() for sample in samples], [sample.centromere for sample in samples]
        )

    networks = profile_network.train_ensemble(
        to_profiles(train), [sample.label for sample in train], report_progress=report_progress
    )
    return profile_network.compute_log_posteriors(networks, to_profiles(test))


@dataclass(frozen=True)
class Classifier:
    title: str
    fit_and_score: Callable[[Sequence[Sample], Sequence[Sample], ProgressCallback], np.ndarray]
    source_path: str  # in the package; its contents are part of the cache key, so an edit invalidates cached scores
    required_module: str = "numpy"

    @property
    def is_installed(self) -> bool:
        return find_spec(self.required_module) is not None

    def get_held_out_scores(
        self, train: Sequence[Sample], test: Sequence[Sample], report_progress: ProgressCallback
    ) -> np.ndarray:
        """Return the (len(test), 22) log posteriors of a model trained only on `train`, from the cache if possible."""
        source = files("structip_web").joinpath(self.source_path).read_bytes()
        key = hashlib.sha256(source + repr((train, test)).encode())
        path = user_cache_path("structip", appauthor=False) / "folds" / f"{key.hexdigest()[:32]}.npy"
        if path.exists():
            report_progress(1)
            return np.load(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        scores = self.fit_and_score(train, test, report_progress)
        # Write to a temporary file and rename it, so that a cache entry is never partial.
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            np.save(file, scores)
        Path(file.name).replace(path)
        return scores


CLASSIFIERS = {
    "ecgi": Classifier("ECGI", _score_with_ecgi, "papers/karyotyping/ecgi.py"),
    "best": Classifier("Profile network", _score_with_network, "training/profile_network.py", required_module="torch"),
}
