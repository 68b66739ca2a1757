"""Synthetic specimens: a network of veins whose junctions are the landmarks."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from structip_web.imaging import Source, encode_image
from structip_web.matching.formats import ImageInfo
from structip_web.matching.formats.tps import Specimen

MEAN_SHAPE = np.array([[-130, 10], [-70, -45], [-50, 25], [10, -15], [25, 60], [70, -60], [85, 20], [135, -10.0]])
VEINS = [(0, 1), (0, 2), (1, 3), (2, 3), (2, 4), (1, 5), (3, 6), (4, 6), (5, 7), (6, 7), (3, 5)]
IMAGE_SIDE = 400


def make_specimen(seed, angle=0.0, scale=1.0, mirrored=False):
    """Return (grey image, landmarks). Each landmark varies independently, by 4 pixels along each axis."""
    rng = np.random.default_rng(seed)
    shape = (MEAN_SHAPE + rng.normal(0, 4, MEAN_SHAPE.shape)) * (-1 if mirrored else 1, 1)
    rotation = scale * np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    landmarks = shape @ rotation + IMAGE_SIDE / 2 + rng.uniform(-15, 15, 2)
    image = np.full((IMAGE_SIDE, IMAGE_SIDE), 200, np.uint8)
    for vein in VEINS:
        start, end = (16 * landmarks[list(vein)]).round().astype(int).tolist()
        cv2.line(image, start, end, 70, 3, cv2.LINE_AA, 4)
    texture = 40 * gaussian_filter(rng.normal(size=image.shape), 2) + rng.normal(0, 4, image.shape)
    return (gaussian_filter(image, 1) + texture).clip(0, 255).astype(np.uint8), landmarks


def make_specimen_file(seed, **pose):
    return Source(f"s{seed}.png", encode_image(make_specimen(seed, **pose)[0], "png"))


def make_tps_file(seeds, *, has_curve=False):
    """Return a tpsDig file for the images of `make_specimen_file`, optionally with a curve along a vein."""
    records = []
    for seed in seeds:
        landmarks = make_specimen(seed)[1].round(2)
        curves = {"CURVES": [np.linspace(landmarks[1], landmarks[5], 4)[1:3].round(2)]} if has_curve else {}
        specimen = Specimen(landmarks, curves, {"ID": f"fly {seed}", "SCALE": "0.002"})
        records.append(specimen.encode(ImageInfo(IMAGE_SIDE, IMAGE_SIDE, f"C:\\wings\\s{seed}.png")))
    return Source("examples.tps", b"".join(records))
