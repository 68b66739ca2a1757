"""Loading and running the trained networks with onnxruntime."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from structip_web.errors import InputError

SHIPPED_MODEL_DIRECTORY = Path(__file__).parent.parent / "weights"
# Each network's name in model files, checkpoints and training output. Users' model directories depend on these
# spellings, and the model version depends on this order.
STORED_NETWORK_NAMES = {
    "detector": "detector",
    "segmenter": "tracer",
    "classifier": "classifier",
    "rescorer": "judge",
    "mapper": "mapper",
}

type Network = Callable[..., Sequence[np.ndarray]]


@dataclass(frozen=True)
class Models:
    version: str  # a hash of the model files
    detector: Network
    segmenter: Network
    classifier: Network
    rescorer: Network
    mapper: Network


def get_model_directory() -> Path:
    return Path(os.environ.get("STRUCTIP_MODEL_DIR") or SHIPPED_MODEL_DIRECTORY)


def get_model_path(directory: Path, network_name: str) -> Path:
    return directory / f"{STORED_NETWORK_NAMES[network_name]}.onnx"


def find_model_path(directory: Path, network_name: str) -> Path:
    """Return the file from which to load a network. A directory without a band mapper uses the shipped one."""
    path = get_model_path(directory, network_name)
    return (
        get_model_path(SHIPPED_MODEL_DIRECTORY, network_name)
        if network_name == "mapper" and not path.exists()
        else path
    )


def load_models(directory: Path | None = None) -> Models:
    """Load the models in `directory`, by default the configured one. They are cached until their files change."""
    directory = directory or get_model_directory()
    paths = tuple(find_model_path(directory, network_name) for network_name in STORED_NETWORK_NAMES)
    if missing_names := [path.name for path in paths if not path.is_file()]:
        raise InputError(f"The model folder {directory} has no {', '.join(missing_names)}.")
    return _load_cached_models(paths, tuple(path.stat().st_mtime_ns for path in paths))


@lru_cache(maxsize=2)
def _load_cached_models(paths: tuple[Path, ...], _modification_times: tuple[int, ...]) -> Models:
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths))
    return Models(digest.hexdigest()[:12], *map(load_network, paths))


def load_network(path: Path) -> Network:
    """Load the ONNX file at `path` as a function from its positional inputs to the list of its outputs."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that imported onnxruntime before this package
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS") or min(4, os.process_cpu_count() or 1))
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads must not busy-wait
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's exceptions have no narrower base class
        raise InputError(f"{path} is not a usable model: {error}") from error
    input_names = [model_input.name for model_input in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(input_names, inputs, strict=True)))
