"""Synthetic items with known true answers, whose proposals contain a few plausible mistakes."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from structip_web.imaging import Source, encode_image
from structip_web.imaging.tables import write_csv
from structip_web.interaction.protocol import Analysis, Uploads
from structip_web.interaction.registry import get_task
from structip_web.karyotype.cell import Cell, Finding
from structip_web.karyotype.classes import CLASSES, LABELS
from structip_web.karyotype.synthetic import CHROMOSOME_RADIUS_PIXELS, draw_spread
from structip_web.karyotype.vision.classification import CENTROMERIC_INDICES
from structip_web.matching.images.synthetic import demo_pair
from structip_web.matching.points.synthetic import make_warped_points, scramble_points
from structip_web.tasks.karyotype.uploads import build_analysis
from structip_web.tasks.matching.actions import NO_PARTNER

CONFUSABLE_CLASSES = [("4", "5"), ("8", "10"), ("14", "15"), ("9", "11"), ("19", "20"), ("17", "18"), ("21", "22")]
POINT_COUNT = 30

_draw_spread_cached = cache(draw_spread)
_get_demo_pair_cached = cache(demo_pair)


@dataclass(frozen=True)
class Sample:
    uploads: Uploads
    analysis: Analysis
    true_answers: dict[str, str]  # by entity id


def build_cell_sample(number: int, labels: tuple[str, ...], rng: np.random.Generator) -> Sample:
    """Return a drawn spread with synthetic evidence, since the networks make too few mistakes on drawn spreads."""
    drawing = _draw_spread_cached(number, labels)
    class_probabilities = [{label: 1.0} for label in labels]
    weights = 1 / np.arange(1, len(CONFUSABLE_CLASSES) + 1)
    for confused_pair in rng.choice(
        CONFUSABLE_CLASSES, rng.integers(4), replace=False, p=weights / weights.sum()
    ).tolist():
        error_probability = rng.choice([0.3, 0.6, 0.7, 0.93], p=[0.25, 0.4, 0.27, 0.08])
        for label, other_label in (confused_pair, confused_pair[::-1]):
            class_probabilities[labels.index(label)] = {label: 1 - error_probability, other_label: error_probability}
    if "Y" in labels and rng.random() < 0.15:
        class_probabilities[labels.index("Y")] = {"22": 1.0}
    detections = tuple(
        map(
            _build_detection, range(len(labels)), labels, drawing.axes, drawing.boxes, class_probabilities, strict=False
        )
    )
    uploads = {"cell": [Source(f"synthetic spread {number}.png", encode_image(drawing.image, "png"))]}
    true_answers = {f"c{index}": label for index, label in enumerate(labels, 1)}
    return Sample(uploads, build_analysis(Cell(drawing.image, "G", "synthetic evidence", detections)), true_answers)


def _build_detection(
    index: int, label: str, axis: np.ndarray, box: np.ndarray, probabilities: dict[str, float]
) -> Finding:
    axis_points = axis[np.linspace(0, len(axis) - 1, 9).astype(int)]
    tangents = np.gradient(axis_points, axis=0)
    normal_offsets = (
        CHROMOSOME_RADIUS_PIXELS * tangents[:, ::-1] * (1, -1) / np.linalg.norm(tangents, axis=1, keepdims=True)
    )
    dx, dy = axis[0] - axis[-1]
    scores = np.log([probabilities.get(candidate_label or "", 1e-6) for candidate_label in LABELS])
    return Finding(
        name=f"object {index + 1}",
        box=box.tolist(),
        outline=np.vstack([axis_points + normal_offsets, (axis_points - normal_offsets)[::-1]]).round(1).tolist(),
        axis=axis_points.round(1).tolist(),
        width=2 * CHROMOSOME_RADIUS_PIXELS,
        centromere=axis[round(CENTROMERIC_INDICES[CLASSES.index(label)] * (len(axis) - 1))].round(1).tolist(),
        angle=round(np.degrees(np.arctan2(dx, -dy)), 1),
        scores=tuple(scores.round(3).tolist()),
    )


def build_pair_sample(number: int, rng: np.random.Generator, *, with_images: bool) -> Sample:
    """Return a pair whose points are noisy enough for the real solver to mismatch some."""
    uploads: dict[str, list[Source]] = {}
    if with_images:
        photograph, angiogram, transform = _get_demo_pair_cached()
        center_mask = cv2.circle(np.zeros(photograph.shape[:2], np.uint8), (450, 450), 330, (1,), -1)
        corners = cv2.goodFeaturesToTrack(
            photograph[..., 1].copy(), POINT_COUNT, 0.01, 25, mask=center_mask, blockSize=9
        )[:, 0]
        point_sets = corners, transform(corners) + rng.normal(0, 9, corners.shape)
        uploads["moving"] = [Source(f"photograph {number}.png", encode_image(photograph, "png"))]
        uploads["fixed"] = [Source(f"mock angiogram {number}.png", encode_image(angiogram, "png"))]
    else:
        point_sets = make_warped_points(POINT_COUNT, rng, warp_amplitude=35, noise=12)
    moving, fixed, partners = scramble_points(*point_sets, rng, apply_similarity=not with_images)
    for side, points in (("moving", moving), ("fixed", fixed)):
        file = Source(f"synthetic {side} {number}.csv", write_csv([("x", "y"), *points.round(1).tolist()]))
        uploads[f"{side}_points" if with_images else side] = [file]
    true_answers = {
        f"m{row}": f"f{partner + 1}" if partner >= 0 else NO_PARTNER for row, partner in enumerate(partners, 1)
    }
    return Sample(uploads, get_task("matching").analyse(uploads, {}), true_answers)
