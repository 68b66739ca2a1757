import numpy as np
import pytest

from structip_web.papers.karyotyping import classifiers
from structip_web.papers.karyotyping.copenhagen import STEP_SYMBOLS


@pytest.fixture
def data_directory(tmp_path):
    """A directory with a small synthetic set. Each class is a random string, copied with two errors to eight cells."""
    rng = np.random.default_rng(0)
    lines = ["metaphase,class,centromere,half,string"]
    for label in range(1, 23):
        pattern = rng.choice(list("ba==AB"), 36 - label)
        for cell in range(8):
            string = np.delete(pattern, rng.integers(len(pattern)))
            string[rng.integers(len(string))] = rng.choice(list(STEP_SYMBOLS[5:8]))
            lines.append(f"{cell},{label},5,{'ab'[cell // 4]},{''.join(string)}")
    (tmp_path / "copenhagen.csv").write_text("\n".join(lines))
    return tmp_path


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(classifiers, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    return tmp_path / "cache"
