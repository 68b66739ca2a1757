"""The results of a whole matching case: a row for each pair, and exports."""

from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZipFile

from django.conf import settings
from django.http import Http404

from structip_web.cases.models import Case, Item
from structip_web.cases.storage import read_files
from structip_web.errors import ConflictError
from structip_web.imaging import Source
from structip_web.imaging.sources import build_natural_sort_key
from structip_web.imaging.tables import write_csv
from structip_web.interaction.actions import get_state
from structip_web.interaction.background.definitions import Download, report_progress
from structip_web.interaction.merge_patch import Json
from structip_web.matching.formats.records import sanitize_name
from structip_web.matching.mapping.images import map_image
from structip_web.matching.mapping.registration import Direction, Registration
from structip_web.tasks.matching import TASK_NAME
from structip_web.tasks.matching.exports import get_image_info, get_registration
from structip_web.tasks.matching.series import Section, build_link, find_series, list_paired_points

SUMMARY_COLUMNS = ("name", "status", "aligned", "accepted", "kind", "pair_count", "to_check", "error", "error_um")

type SectionRegistration = tuple[str, Section, Registration]  # with a file name stem


def get_pair_items(case: Case) -> list[Item]:
    if case.task != TASK_NAME:
        raise Http404("This is not a landmark matching case.")
    return list(case.items.filter(trashed=False))


def summarize_pair(item: Item) -> Json:
    """Return the row of `item`, with the keys SUMMARY_COLUMNS, "id" and "standard_error"."""
    transform, summary, link = item.hypothesis.get("transform"), item.summary or {}, build_link(item)
    error = link.error
    width, height = item.hypothesis.get("fixed", {}).get("pixel_size") or (None, None)
    return {
        "id": item.pk,
        "name": item.name,
        "status": item.status,
        "aligned": transform is not None,
        "accepted": summary.get("accepted", False),
        "kind": transform and transform["kind"],
        "pair_count": len(list_paired_points(item)),
        "to_check": summary.get("to_check", 0),
        "error": error and round(error, 6),
        "standard_error": None if error is None else round(link.standard_error, 6),
        "error_um": round(error * width, 6) if error is not None and width and width == height else None,
    }


def build_case_export(case: Case, name: str) -> Download:
    items, download_name = get_pair_items(case), f"{case.name[:100]} {name}"
    match name:
        case "summary.csv":
            rows = [[row[column] for column in SUMMARY_COLUMNS] for row in map(summarize_pair, items)]
            return Download.from_source(Source(download_name, write_csv([SUMMARY_COLUMNS, *rows])))
        case "pairs.csv":
            return Download.from_source(Source(download_name, write_csv(_iter_pair_rows(items))))
        case "transforms.zip":
            return Download.from_members(download_name, _iter_transform_files(items))
        case "sections.zip":
            if not (registrations := _register_sections(items)):
                raise ConflictError("The pairs of this case do not form a series.")
            return Download(download_name, partial(_write_aligned_sections, registrations))
    raise Http404("A matching case exports summary.csv, pairs.csv, transforms.zip and sections.zip.")


def _iter_pair_rows(items: list[Item]) -> Iterator[list[Any]]:
    yield [
        "pair",
        "name",
        "moving_x",
        "moving_y",
        "fixed_x",
        "fixed_y",
        "fixed_name",
        "confirmed",
        "probability",
        "error",
    ]
    for item in items:
        for point in list_paired_points(item):
            partner = item.hypothesis["fixed_points"][point["answer"]]
            assessment = [point["locked"], point["confidence"], point.get("error")]
            yield [item.name, point["label"], *point["at"], *partner["at"], partner["label"], *assessment]


def _iter_transform_files(items: list[Item]) -> Iterator[Source]:
    for number, item in enumerate(items, 1):
        if "transform" in item.hypothesis:
            yield get_registration(get_state(item)).build_file(f"pairs/{_format_stem(number, item.name)}.json")
    for stem, _, registration in _register_sections(items):
        yield registration.build_file(f"series/{stem}.json")


def _register_sections(items: list[Item]) -> list[SectionRegistration]:
    """Return each section that is aligned, with its transform to the reference."""
    sections = find_series(items, match_keyframes=True)
    image_by_section = {section: get_image_info(get_state(section.item), section.side) for section in sections}
    return [
        (
            _format_stem(number, PurePosixPath(section.name).stem),
            section,
            Registration(section.placement.transform, image_by_section[section], image_by_section[sections[0]]),
        )
        for number, section in enumerate(sorted(sections, key=lambda section: build_natural_sort_key(section.name)), 1)
        if section.placement
    ]


def _write_aligned_sections(registrations: list[SectionRegistration], output: IO[bytes]) -> None:
    """Write a zip archive of the sections in the frame of the reference. No slide is held in memory."""
    with ZipFile(output, "w") as archive:
        for index, (stem, section, registration) in enumerate(registrations):

            def report_section_progress(fraction: float, index: int = index) -> None:
                report_progress((index + fraction) / len(registrations))

            report_section_progress(0)
            file = map_image(read_files(section.item, section.side)[0], Direction(registration), stem, all_pages=False)
            with (
                TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as buffer,
                archive.open(file.name, "w", force_zip64=True) as member,
            ):
                # A TIFF writer seeks, which an archive's member cannot.
                file.write_to(buffer, report_section_progress)
                buffer.seek(0)
                copyfileobj(buffer, member)


def _format_stem(number: int, name: str) -> str:
    return f"{number:03} {sanitize_name(name[:100]).replace('/', '_').replace('\\', '_')}"
