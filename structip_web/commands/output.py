"""Writing of a command's results to its --out directory."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from structip_web.commands.progress import show_progress
from structip_web.errors import InputError

if TYPE_CHECKING:  # `--help` must not import NumPy
    from structip_web.imaging import Source


def write_results(
    output_directory: Path, contents: Mapping[str, bytes | Source], manifest_name: str, input_paths: Sequence[Path]
) -> None:
    """Write `contents`, a mapping from file name to content, to `output_directory`.

    `manifest_name` names the JSON file in `contents` whose "files" key lists the other files. Raise InputError, before
    writing anything, if a file in `input_paths` would be overwritten.
    """

    def is_input(path: Path) -> bool:
        return path.exists() and any(input_path.exists() and path.samefile(input_path) for input_path in input_paths)

    for name in contents:
        if is_input(output_directory / name):
            raise InputError(f"{output_directory / name} is an input, and would be overwritten. Choose another --out.")
    output_directory.mkdir(parents=True, exist_ok=True)
    # Delete the output of a previous run, so that it cannot be mistaken for this run's.
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        previous_names = set(json.loads((output_directory / manifest_name).read_bytes())["files"])
        for path in list(output_directory.iterdir()):
            if path.name in previous_names and not is_input(path):
                path.unlink()
    for name, content in contents.items():
        if isinstance(content, bytes):
            (output_directory / name).write_bytes(content)
        else:
            save_file(content, output_directory / name)


def save_file(file: Source, path: Path) -> None:
    """Write `file` to `path`, with a progress bar if it is computed while it is written."""
    with show_progress(f"Writing {path.name}") as on_progress:
        file.save(path, on_progress)
