"""Groups input files into cells, and analyses the files of one cell. The web app and the command both use this."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import groupby
from os.path import commonprefix
from pathlib import PurePosixPath

from structip_web import imaging, karyotype
from structip_web.errors import InputError
from structip_web.imaging import Source
from structip_web.karyotype.analysis import analyze_image_file
from structip_web.karyotype.cell import Cell, Point
from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.hypothesis import CellKind
from structip_web.karyotype.input_kind import CUTOUT_REGION_MESSAGE, InputKind
from structip_web.karyotype.iscn.syntax import format_count
from structip_web.karyotype.vision.cutouts import select_cutouts
from structip_web.karyotype.vision.normalization import Banding

MAX_ZIP_DEPTH = 2  # allows a zip that holds one zip for each cell
CLASS_DIRECTORY_PATTERN = re.compile(r"(chr[a-z]*[ _-]?)?(\d\d?|x|y|mar)", re.IGNORECASE)
MAX_CLASS_IMAGE_COUNT = 6
TOP_LEVEL = PurePosixPath()


@dataclass(frozen=True)
class CellInput:
    """The files of one cell: a single spread, or its cut-outs."""

    name: str
    path: str  # a longer name, which includes the enclosing zips and directories
    files: Sequence[Source]
    fingerprint: str  # a digest of the pixels, independent of file names and formats


def group_files(
    sources: Sequence[Source],
    kind: InputKind | None = None,
    container: PurePosixPath = TOP_LEVEL,
    container_name: str = "",
    depth: int = 0,
) -> Iterator[CellInput | InputError]:
    """Yield a cell for each spread, page and directory of cut-outs in `sources`, and an error for each unusable file.

    If `kind` is None, it is detected for each directory. `container` is the path of the zip or directory that holds
    `sources`, and `container_name`, if given, names a cell of cut-outs at its top level. `depth` counts the enclosing
    zips.
    """
    archives = [source for source in sources if depth < MAX_ZIP_DEPTH and imaging.is_zip(source)]
    plain_files = _merge_class_directories([source for source in sources if source not in archives])
    plain_files.sort(key=_get_directory)
    for directory, members in groupby(plain_files, _get_directory):
        files = list(members)
        if kind == "cutouts" or (kind is None and karyotype.is_cutouts(files)):
            yield from _group_cutouts(files, directory or container_name, container / directory, kind is not None)
        else:
            for file in files:
                yield from _split_spreads(file, container)
    for archive in archives:
        try:
            yield from group_files(imaging.unpack_zip(archive), kind, container / archive.name, archive.name, depth + 1)
        except InputError as error:
            yield error


def disambiguate_names(results: Iterable[CellInput | InputError]) -> list[CellInput | InputError]:
    """Return `results`, with each cell whose name is not unique renamed to its path."""
    results = list(results)
    name_counts = Counter(result.name for result in results if isinstance(result, CellInput))
    return [
        replace(result, name=result.path) if isinstance(result, CellInput) and name_counts[result.name] > 1 else result
        for result in results
    ]


def analyze_files(
    files: Sequence[Source],
    banding: Banding | None,
    kind: InputKind | None = None,
    region: Sequence[Point] | None = None,
) -> tuple[Cell, CellKind]:
    """Analyse the `files` of a `CellInput`. If `banding` or `kind` is None, it is inferred from the files."""
    if len(files) > 1 or kind == "cutouts":
        if region:
            raise InputError(CUTOUT_REGION_MESSAGE)
        return karyotype.analyze_cutouts(files, banding=banding), "cutouts"
    return analyze_image_file(files[0], banding, kind, region)


def _get_directory(source: Source) -> str:
    return source.name.rpartition("/")[0]


def _merge_class_directories(sources: list[Source]) -> list[Source]:
    """Return `sources`, with "cell/7/a.png" renamed "cell/7-a.png" if "cell" has a small directory for most classes."""
    image_counts = Counter(_get_directory(source) for source in sources if imaging.is_image(source))
    paths = [
        PurePosixPath(directory)
        for directory, count in image_counts.items()
        if count <= MAX_CLASS_IMAGE_COUNT and CLASS_DIRECTORY_PATTERN.fullmatch(PurePosixPath(directory).name)
    ]
    class_counts = Counter(path.parent for path in paths)
    parents = {path.parent for path in paths if path.name[-1] in "xX"}  # cells may be numbered too, but none is named X
    merged = {str(path) for path in paths if path.parent in parents and class_counts[path.parent] > len(CLASSES) / 2}
    return [
        Source("-".join(source.name.rsplit("/", 1)), source.data) if _get_directory(source) in merged else source
        for source in sources
    ]


def _split_spreads(file: Source, container: PurePosixPath) -> Iterator[CellInput | InputError]:
    try:
        for page in imaging.split_pages(file):
            yield CellInput(page.name, str(container / page.name), [page], _compute_fingerprint(page))
    except InputError as error:
        yield error


def _group_cutouts(
    files: list[Source], name: str, directory: PurePosixPath, allow_spreads: bool
) -> Iterator[CellInput | InputError]:
    """Yield one cell. Its name counts the images that were left out, since each may show as a false loss."""
    suffixes = {PurePosixPath(file.name).suffix for file in files if imaging.is_image(file)}
    images = [file for file in files if PurePosixPath(file.name).suffix in suffixes]
    yield from (InputError(f"{file.name} is not an image, so it was left out.") for file in files if file not in images)
    cutouts, errors = select_cutouts(images, allow_spreads)
    yield from errors
    if not cutouts:
        return
    prefix = commonprefix([file.name for file in cutouts]).strip(" _-.")  # noqa: RUF071
    name = name or (prefix if len(prefix) > 2 else f"{len(cutouts)} cut-outs")
    path = directory if directory.name == PurePosixPath(name).name else directory / name
    suffix = f" ({format_count(len(errors), 'image')} left out)" if errors else ""
    fingerprint = sha256("".join(sorted(map(_compute_fingerprint, cutouts))).encode()).hexdigest()
    sources = [Source(PurePosixPath(file.name).name, file.data) for file in cutouts]
    yield CellInput(name + suffix, f"{path}{suffix}", sources, fingerprint)


def _compute_fingerprint(source: Source) -> str:
    return imaging.compute_pixel_digest(imaging.read_first_field(source))
