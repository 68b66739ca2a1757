"""Box proposals by voting: each stained pixel votes for its chromosome's box, and agreeing votes are clustered."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import expit

from structip_web.karyotype.geometry.boxes import compute_ious
from structip_web.karyotype.geometry.shapes import scale_points
from structip_web.karyotype.vision.networks import Network

DETECTOR_DIAGONAL_PIXELS = 56  # the median box diagonal in the detector's input
WORKING_DIAGONAL_PIXELS = 100  # the median box diagonal at the working scale, where masks and strips are computed
DETECTOR_SCALE = DETECTOR_DIAGONAL_PIXELS / WORKING_DIAGONAL_PIXELS
DETECTOR_STRIDE_PIXELS = 4
MIN_CLUSTER_IOU = 0.7  # two votes with a higher IoU are for the same box
MIN_VOTE_QUALITY = 0.1
MAX_PROPOSAL_COUNT = 400
HINT_POINT_COUNT = 16
HINT_QUANTILES = np.linspace(0, 0.85, HINT_POINT_COUNT)  # of the votes, weighted by their quality
MAX_BLANK_INTENSITY = 0.15
CONTEXT_PIXELS = 10  # of background that the detector sees around stain
# Test-time augmentations, as (transpose, flip_x, flip_y).
VIEWS = ((0, 0, 0), (1, 1, 1), (0, 1, 0), (1, 0, 1), (0, 1, 1), (1, 0, 0), (0, 0, 1), (1, 1, 0))


@dataclass(frozen=True)
class Votes:
    points: np.ndarray
    boxes: np.ndarray
    quality: np.ndarray
    area_per_vote: float  # in pixels

    def __getitem__(self, rows: np.ndarray) -> Votes:
        return Votes(self.points[rows], self.boxes[rows], self.quality[rows], self.area_per_vote)


@dataclass(frozen=True)
class Proposals:
    boxes: np.ndarray
    hints: np.ndarray  # a sample of the points that voted for each box
    quality: np.ndarray  # the mean vote quality, weighted towards the best votes
    support: np.ndarray  # the quality-weighted area of the votes, divided by the box's diagonal

    def __getitem__(self, rows: np.ndarray) -> Proposals:
        return Proposals(self.boxes[rows], self.hints[rows], self.quality[rows], self.support[rows])


def rescale_image(image: np.ndarray, scale: float) -> np.ndarray:
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def predict_votes(detector: Network, normalized_image: np.ndarray, scale: float, view_count: int = 1) -> Votes:
    """Run `detector` on `normalized_image`, resized by `scale`, in the first `view_count` of VIEWS.

    The votes are in the coordinates of `normalized_image`.
    """
    scaled_image = rescale_image(normalized_image, scale)
    # Blank rows and columns are skipped. They make up most of an image in which chromosomes have been masked out.
    is_stained = cv2.blur(scaled_image, (5, 5)) > MAX_BLANK_INTENSITY
    columns, rows = (_select_indices(is_stained.any(axis)) for axis in (0, 1))
    compact_image = scaled_image[rows][:, columns]
    compact_image = np.pad(compact_image, [(0, -side % 32) for side in compact_image.shape])
    points, boxes, quality = [], [], []
    for transpose, flip_x, flip_y in VIEWS[:view_count]:
        view = compact_image[:: -1 if flip_y else 1, :: -1 if flip_x else 1]
        logits, side_distances = detector(np.ascontiguousarray(view.T if transpose else view)[None, None])
        y, x = np.nonzero(expit(logits[0]) > MIN_VOTE_QUALITY)
        positions, distances = DETECTOR_STRIDE_PIXELS * np.stack([x, y], 1), side_distances[0, :, y, x]
        # Each vote has three points: its position and two opposite corners of its box.
        coordinates = np.stack([positions, positions - distances[:, :2], positions + distances[:, 2:]], 1)
        coordinates = coordinates[..., :: -1 if transpose else 1]
        coordinates = np.where([flip_x, flip_y], np.array(compact_image.shape[::-1]) - 1 - coordinates, coordinates)
        for axis, indices in enumerate((columns, rows)):
            skipped_counts = indices - np.arange(len(indices))
            coordinates[..., axis] += skipped_counts.take(coordinates[:, :1, axis].astype(int), mode="clip")
        coordinates = scale_points(coordinates, 1 / scale)
        points.append(coordinates[:, 0])
        boxes.append(np.sort(coordinates[:, 1:], 1).reshape(-1, 4))
        quality.append(expit(logits[0, y, x]))
    area_per_vote = (DETECTOR_STRIDE_PIXELS / scale) ** 2 / view_count
    return Votes(np.vstack(points), np.vstack(boxes).astype(np.float32), np.hstack(quality), area_per_vote)


def _select_indices(is_stained: np.ndarray) -> np.ndarray:
    """Return the indices within CONTEXT_PIXELS of stain, or only the first if there is no stain."""
    is_selected = maximum_filter1d(is_stained, 2 * CONTEXT_PIXELS + 1)
    return np.flatnonzero(is_selected) if is_selected.any() else np.zeros(1, int)


def cluster_votes(votes: Votes) -> Proposals:
    """Cluster `votes` greedily: the best remaining vote and the votes that overlap it form one proposal."""
    rows: list[list[float]] = []
    remaining_indices, hints = np.argsort(-votes.quality), []
    boxes = np.asfortranarray(votes.boxes[remaining_indices])  # each coordinate is contiguous
    while len(remaining_indices) and len(rows) < MAX_PROPOSAL_COUNT:
        is_member = compute_ious(boxes[:1], boxes)[0] > MIN_CLUSTER_IOU
        is_member[0] = True
        member_indices, remaining_indices = remaining_indices[is_member], remaining_indices[~is_member]
        boxes = boxes.T.compress(~is_member, 1).T
        quality, points = votes.quality[member_indices], votes.points[member_indices]
        weights = quality**3 / (quality**3).sum()
        box = weights @ votes.boxes[member_indices]
        hints.append(points[np.searchsorted(quality.cumsum(), HINT_QUANTILES * quality.sum())])
        rows.append([*box, weights @ quality, quality.sum() * votes.area_per_vote / np.hypot(*(box[2:] - box[:2]))])
    table = np.array(rows).reshape(-1, 6)
    return Proposals(table[:, :4], np.reshape(hints, (-1, HINT_POINT_COUNT, 2)), table[:, 4], table[:, 5])
