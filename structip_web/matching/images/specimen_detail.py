"""The correlation of the fine edge orientations of two specimens, such as the folds of a cortex in MRI and in PET.

Faint and strong edges count alike, and orientations that vary slowly are removed. Outlines, which fit at several scales
and in either handedness, therefore contribute little.
"""

import cv2
import numpy as np
from scipy.optimize import minimize

from structip_web.matching.images.pyramid import build_similarity
from structip_web.matching.images.specimen import EXTENT_PIXELS, GRID_SIDE_PIXELS, Specimen

EDGE_SIGMA_PIXELS, LOW_FREQUENCY_SIGMA_PIXELS = 1.1, 4
MARGIN_PIXELS = 3  # outside the outline
ANISOTROPY_PENALTY = 3  # of the correlation, for the squared log ratio of the transform's two scale factors
_TO_CENTRE = build_similarity(source=((GRID_SIDE_PIXELS - 1) / 2,) * 2)


class DetailCorrelation:
    """The correlation as a function of the matrix from the image of `moving` to that of `fixed`."""

    def __init__(self, moving: Specimen, fixed: Specimen) -> None:
        self._moving, self._fixed = _DetailField(moving), _DetailField(fixed)

    def compute_correlation(self, matrix: np.ndarray) -> float:
        """Return the mean of the correlations over the two specimens."""
        forward = self._moving.correlate_field(self._fixed, matrix)
        return (forward + self._fixed.correlate_field(self._moving, np.linalg.inv(matrix))) / 2

    def refine_matrix(self, start: np.ndarray) -> np.ndarray:
        """Return the affine matrix near `start` at which the correlation has a local maximum."""
        to_grid = _TO_CENTRE @ self._moving.matrix
        from_grid = start @ np.linalg.inv(to_grid)

        def build_matrix(parameters: np.ndarray) -> np.ndarray:
            """Each of `parameters` moves a typical point by one pixel of the grid."""
            scale, angle, stretch, shear = parameters[2:] / (0.4 * EXTENT_PIXELS)
            change = [[scale + stretch, shear - angle, parameters[0]], [shear + angle, scale - stretch, parameters[1]]]
            return from_grid @ (np.eye(3) + np.vstack([change, [0, 0, 0]])) @ to_grid

        def compute_loss(parameters: np.ndarray) -> float:
            matrix = build_matrix(parameters)
            anisotropy = np.log(np.linalg.cond(matrix[:2, :2]))
            return float(ANISOTROPY_PENALTY * anisotropy**2 - self.compute_correlation(matrix))

        options = {"initial_simplex": np.eye(7, 6, -1), "xatol": 0.15, "maxfev": 120}
        return build_matrix(minimize(compute_loss, np.zeros(6), method="Nelder-Mead", options=options).x)


class _DetailField:
    """The high-pass field of the doubled edge angles of a specimen, and its samples on a chequerboard."""

    def __init__(self, source: Specimen) -> None:
        is_inside = source.compute_depth() > -MARGIN_PIXELS
        dy, dx = np.gradient(cv2.GaussianBlur(source.contrast, (0, 0), EDGE_SIGMA_PIXELS))
        energy = dx * dx + dy * dy
        gain = 1 / (energy + np.median(energy[is_inside]) + 1e-9)
        planes = np.dstack([gain * (dx * dx - dy * dy), gain * 2 * dx * dy])
        self.planes = planes - cv2.GaussianBlur(planes, (0, 0), LOW_FREQUENCY_SIGMA_PIXELS)
        self.matrix = source.matrix
        rows, columns = np.nonzero(is_inside & (np.indices(is_inside.shape).sum(axis=0) % 2 == 0))
        self._design = np.column_stack([columns, rows, np.ones(len(rows))]).astype(np.float32)
        self._samples = self.planes[rows, columns].view(np.complex64)

    def correlate_field(self, other: _DetailField, matrix: np.ndarray) -> float:
        """Return the correlation of the samples with `other`, whose image `matrix` maps this one to."""
        pose = (other.matrix @ matrix @ np.linalg.inv(self.matrix)).astype(np.float32)
        positions = (self._design @ pose[:2].T)[None]
        values = cv2.remap(other.planes, positions, None, cv2.INTER_LINEAR).view(np.complex64)
        samples = self._samples if np.linalg.det(pose) > 0 else self._samples.conj()
        rotation = np.exp(2j * np.arctan2(pose[1, 0], pose[0, 0]))
        norm = np.linalg.norm(values) * np.linalg.norm(samples)
        return float((rotation * np.vdot(values, samples)).real / (norm + 1e-9))
