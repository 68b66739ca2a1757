"""The entry point for one cut-out chromosome, with no cell around it."""

import numpy as np
from scipy.special import expit

from structip_web.errors import InputError
from structip_web.imaging import Readable, read_sources
from structip_web.karyotype.cell import Chromosome, solve
from structip_web.karyotype.vision.classification import classify_shapes
from structip_web.karyotype.vision.cutouts import build_cutout_sheet
from structip_web.karyotype.vision.description import describe_shapes
from structip_web.karyotype.vision.detection import rescale_image
from structip_web.karyotype.vision.networks import Models, load_models
from structip_web.karyotype.vision.normalization import Banding
from structip_web.karyotype.vision.straightening import compute_cell_statistics

WORKING_WIDTH_PIXELS = 18  # about the median chromosome's, at the working scale


def analyze_chromosome(file: Readable, *, banding: Banding | None = None, models: Models | None = None) -> Chromosome:
    """Classify one cut-out chromosome, and check it for structural abnormalities.

    Parameters
    ----------
    file : str, path-like or Source
        An image of one chromosome on a plain background.
    banding : {"G", "Q"}, optional
        The staining method. By default it is detected from the image.
    models : Models, optional
        The networks to use. By default, those in STRUCTIP_MODEL_DIR, or else the shipped ones.

    Returns
    -------
    Chromosome
        Its label, segments and probability of being abnormal. Coordinates are relative to a crop of the image.

    Raises
    ------
    InputError
        If `file` cannot be read, or is not one image of one chromosome.
    """
    models, sources = models or load_models(), read_sources(file)
    if len(sources) != 1:
        raise InputError(f"Expected one image of one chromosome, got {len(sources)} files.")
    sheet, banding, (shape,) = build_cutout_sheet(sources, banding)
    scale = WORKING_WIDTH_PIXELS * shape.length / shape.area
    # The sheet's background is flat, and the chromosome would fill the window of an illumination estimate.
    intensity = (sheet if banding == "Q" else 255 - sheet).astype(np.float32) / 255
    image, shapes = rescale_image(intensity, scale), [shape.scale_by(scale)]
    statistics = compute_cell_statistics(image, shapes)
    classifications = classify_shapes(models.classifier, image, shapes, statistics, banding)
    (description,) = describe_shapes(models.mapper, image, classifications, statistics)
    (chromosome,) = solve([description.to_finding(sources[0].name, 1 / scale)])
    # With no cell, the probability is summed over every class, and no neighbour can explain an odd shape.
    probability = expit(description.abnormal_objectness - description.normal_objectness)
    return chromosome.model_copy(update={"abnormal_probability": float(probability)})
