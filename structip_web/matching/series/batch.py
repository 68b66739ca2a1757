"""Registration of a series of image files, and its output files."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import Source, open_source
from structip_web.matching.formats import ImageInfo
from structip_web.matching.io.channels import read_raster
from structip_web.matching.io.inputs import read_image_input, read_pairs
from structip_web.matching.io.visualization import draw_warped
from structip_web.matching.mapping.images import encode_ome_tiff, map_image
from structip_web.matching.mapping.registration import Direction, Registration
from structip_web.matching.series.registration import register_series

PREVIEW_SIDE_PIXELS = 1024


def register_files(
    paths: Sequence[Path],
    reference: Path | None,
    pair_files: Sequence[tuple[Path, Path, Path]],
    *,
    kind: str = "auto",
    unit: str = "auto",
    track: Callable[[list[int]], Iterable[int]] = iter,
) -> tuple[dict[str, Any], list[Source]]:
    """Return the report and the output files. Each of `pair_files` is (moving image, fixed image, known pairs)."""
    images = list(map(_read_image_info, paths))
    anchors = {}
    for moving_path, fixed_path, pairs_path in pair_files:
        moving_index, fixed_index = _find_index(paths, moving_path), _find_index(paths, fixed_path)
        if abs(moving_index - fixed_index) != 1:
            raise InputError(f"{moving_path} and {fixed_path} are not neighbours in the series.")
        pairs = read_pairs(pairs_path, images[moving_index], images[fixed_index], unit)
        assert pairs.partners is not None
        anchors[moving_index, fixed_index] = np.stack([pairs.points, pairs.partners], axis=1)
    result = register_series(
        paths, _find_index(paths, reference) if reference else None, anchors, kind=kind, track=track
    )

    sections, files, previews = [], [], []
    for number, (path, image, transform) in enumerate(zip(paths, images, result.transforms, strict=True), 1):
        section: dict[str, Any] = {"image": str(path), "aligned": transform is not None}
        sections.append(section)
        if transform is not None:
            registration, stem = Registration(transform, image, images[result.reference]), f"{number:03}-{path.stem}"
            warped_file = map_image(open_source(path), Direction(registration), stem, all_pages=False)
            files += [registration.build_file(f"{stem}.transform.json"), warped_file]
            section |= {"transform": files[-2].name, "warped": warped_file.name}
            previews.append(draw_warped(read_raster(path), transform, images[result.reference], PREVIEW_SIDE_PIXELS))
    files.append(Source("stack.ome.tif", encode_ome_tiff(np.array(previews)[:, None], [], None)))
    links = [
        {
            "moving": str(paths[link.moving_index]),
            "fixed": str(paths[link.fixed_index]),
            "aligned": link.aligned,
            "pair_count": len(link.moving),
            "error": None if link.error is None else round(link.error, 4),
            "pixel_size": images[link.fixed_index].calibration.pixel_size,
        }
        for link in result.links
    ]
    return {"reference": str(paths[result.reference]), "sections": sections, "links": links}, files


def _read_image_info(path: Path) -> ImageInfo:
    image = read_image_input(path, allow_slide=True).image_info
    assert image is not None
    return image


def _find_index(paths: Sequence[Path], path: Path) -> int:
    for index, candidate in enumerate(paths):
        if candidate.samefile(path):
            return index
    raise InputError(f"{path} is not one of the images of the series.")
