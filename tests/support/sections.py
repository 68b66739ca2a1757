"""Synthetic sections with a mirror symmetry."""

import cv2
import numpy as np


def make_symmetric_section(*, has_lesion=False):
    """Return a 256x256 texture that is symmetric about its vertical axis, except for an optional disc on the left."""
    noise = np.random.default_rng(0).normal(size=(256, 256))
    texture = cv2.GaussianBlur(noise + noise[:, ::-1], (0, 0), 2.5)
    section = cv2.normalize(texture, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.circle(section, (60, 150), 16, 255, cv2.FILLED) if has_lesion else section
