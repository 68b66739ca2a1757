"""Entry points that karyotype a spread or a set of cut-outs."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import get_args

import numpy as np

from structip_web.errors import InputError
from structip_web.imaging import Readable, Source, is_image, read_first_field, read_sources, to_display, to_grey
from structip_web.karyotype.cell import Cell, Point
from structip_web.karyotype.geometry.regions import Region
from structip_web.karyotype.hypothesis import CellKind
from structip_web.karyotype.input_kind import CUTOUT_REGION_MESSAGE, InputKind
from structip_web.karyotype.vision.band_pattern import check_band_pattern
from structip_web.karyotype.vision.cutouts import build_cutout_sheet, is_cutout, is_cutouts, select_cutouts
from structip_web.karyotype.vision.networks import Models, load_models
from structip_web.karyotype.vision.normalization import Banding, detect_banding, select_stain_channel
from structip_web.karyotype.vision.sheet_chromosomes import find_sheet_chromosomes
from structip_web.karyotype.vision.sheet_layout import read_layout
from structip_web.karyotype.vision.sheets import extract_sheet
from structip_web.karyotype.vision.spreads import describe_cutouts, find_chromosomes
from structip_web.karyotype.vision.strays import set_aside_strays

MIN_SINGLE_CUTOUT_CONFIDENCE = 0.7  # a letter, a rod or a disc gets a class too, but a less probable one


def analyze(
    file: Readable,
    *,
    banding: Banding | None = None,
    kind: InputKind | None = None,
    region: Sequence[Point] | None = None,
    models: Models | None = None,
) -> Cell:
    """Karyotype one cell from a spread or from its cut-outs.

    Parameters
    ----------
    file : str, path-like or Source
        An image of a spread or of a finished karyogram sheet, or a directory or zip file of one cell's cut-outs.
    banding : {"G", "Q"}, optional
        The staining method. By default it is detected from the image.
    kind : {"spread", "cutouts", "sheet"}, optional
        What `file` shows. By default it is detected from the images.
    region : sequence of (x, y), optional
        A polygon around the cell, or two opposite corners of a rectangle. Objects outside it are left out.
    models : Models, optional
        The networks to use. By default, those in STRUCTIP_MODEL_DIR, or else the shipped ones.

    Returns
    -------
    Cell
        The detected objects and their labels. It has no chromosomes if the image shows no cell.

    Raises
    ------
    InputError
        If `file` cannot be read or contains several spreads, or if `banding`, `kind` or `region` is invalid.

    Warns
    -----
    UserWarning
        For each unusable image among a cell's cut-outs, which is left out.
    """
    if banding is not None and banding not in get_args(Banding):
        raise InputError(f'banding must be "G" or "Q", got {banding!r}.')
    if kind is not None and kind not in get_args(InputKind):
        raise InputError(f"kind must be one of {get_args(InputKind)}, got {kind!r}.")
    sources = read_sources(file)
    image_sources = [source for source in sources if is_image(source)] or sources[:1]
    if kind == "cutouts" or (kind is None and is_cutouts(image_sources)):
        if region is not None:
            raise InputError(CUTOUT_REGION_MESSAGE)
        cutouts, errors = select_cutouts(image_sources, allow_spreads=kind is not None)
        if not cutouts:
            raise errors[0]
        for error in errors:
            warnings.warn(str(error), stacklevel=2)
        return analyze_cutouts(cutouts, banding=banding, models=models)
    if len(image_sources) > 1:
        name = file.name if isinstance(file, Source) else file
        raise InputError(
            f'{name} holds whole spreads, not one cell\'s cut-outs. Give each spread by itself, or pass kind="cutouts".'
        )
    return analyze_image_file(image_sources[0], banding, kind, region, models)[0]


def analyze_image_file(
    source: Source,
    banding: Banding | None,
    kind: InputKind | None,
    region: Sequence[Point] | None,
    models: Models | None = None,
) -> tuple[Cell, CellKind]:
    """Analyse `source` as a spread or a sheet. If it is neither and `kind` is None, it may be a single cut-out."""
    pixels = read_first_field(source)
    grey = to_grey(stain := select_stain_channel(pixels))
    cell = analyze_spread(grey, banding=banding, kind=kind, region=region, models=models)
    if stain is not pixels:  # the picture keeps the probes' signals
        cell = replace(cell, image=to_display(to_grey(pixels)))
    has_sure_label = any(chromosome.label and not chromosome.needs_review for chromosome in cell.chromosomes)
    if not (has_sure_label or kind or region) and is_cutout(grey):
        with suppress(InputError):  # it is blank
            cutout_cell = analyze_cutouts([source], banding=banding, models=models)
            if cutout_cell.chromosomes[0].confidence >= MIN_SINGLE_CUTOUT_CONFIDENCE:
                return cutout_cell, "cutouts"
    return cell, "spread"


def analyze_spread(
    grey: np.ndarray,
    *,
    banding: Banding | None = None,
    kind: InputKind | None = None,
    region: Sequence[Point] | None = None,
    models: Models | None = None,
) -> Cell:
    """Karyotype a spread or a finished karyogram sheet that is already in memory.

    Parameters
    ----------
    grey : (height, width) ndarray
        The spread, as `imaging.to_grey` returns it.
    banding : {"G", "Q"}, optional
        The staining method. By default it is detected from `grey`.
    kind : {"spread", "sheet"}, optional
        What `grey` shows. By default it is detected.
    region : sequence of (x, y), optional
        A polygon around the cell, or two opposite corners of a rectangle. Objects outside it are left out.
    models : Models, optional
        The networks to use. By default, those in STRUCTIP_MODEL_DIR, or else the shipped ones.

    Returns
    -------
    Cell
        The detected objects, longest first, in the pixel coordinates of `grey`.
    """
    boundary = None if region is None else Region.from_points(region, grey.shape)
    image, origin = boundary.crop_image(grey) if boundary else (grey, np.zeros(2))
    models, banding = models or load_models(), banding or detect_banding(image)
    sheet = None if kind == "spread" else extract_sheet(image, banding, is_sheet=kind == "sheet")
    findings = find_sheet_chromosomes(models, sheet, banding) if sheet else find_chromosomes(models, image, banding)
    if boundary:
        findings = [finding.translate_by(origin) for finding in findings]
        findings = [finding for finding in findings if boundary.contains_middle(finding.axis)]
    if sheet:
        findings = read_layout(findings) or findings
    cell = Cell(to_display(grey), banding, models.version, tuple(findings))
    return check_band_pattern(models, cell if sheet or boundary else set_aside_strays(cell))


def analyze_cutouts(sources: Sequence[Source], *, banding: Banding | None = None, models: Models | None = None) -> Cell:
    """Karyotype a cell from images of one chromosome each.

    Parameters
    ----------
    sources : sequence of Source
        The cut-out image files.
    banding : {"G", "Q"}, optional
        The staining method. By default it is detected from the images.
    models : Models, optional
        The networks to use. By default, those in STRUCTIP_MODEL_DIR, or else the shipped ones.

    Returns
    -------
    Cell
        One finding for each source, in the same order. The cell's image is a sheet that contains all the cut-outs.

    Raises
    ------
    InputError
        If there are too many sources, or if one is unreadable or does not show one chromosome.
    """
    models = models or load_models()
    sheet, banding, shapes = build_cutout_sheet(sources, banding)
    findings = describe_cutouts(models, sheet, banding, shapes, [source.name for source in sources])
    return check_band_pattern(models, Cell(sheet, banding, models.version, tuple(findings)))
