from .collection.transfer import LandmarkModel, LandmarkProposal, transfer_landmarks
from .images import match_images
from .mapping.apply import apply_transform
from .mapping.registration import Registration
from .points.solver import Hypothesis, match_points
from .series.registration import SeriesResult, register_series
from .transforms.fitting import Fit, fit_transform
from .transforms.transform import KINDS, Transform

__all__ = [
    "KINDS",
    "Fit",
    "Hypothesis",
    "LandmarkModel",
    "LandmarkProposal",
    "Registration",
    "SeriesResult",
    "Transform",
    "apply_transform",
    "fit_transform",
    "match_images",
    "match_points",
    "register_series",
    "transfer_landmarks",
]
