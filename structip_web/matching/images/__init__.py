"""Matching from images alone, which detects its points and works across modalities, stains and rotations."""

from structip_web.matching.images.detectors import DETECTORS
from structip_web.matching.images.match import ImageHypothesis, match_images
from structip_web.matching.images.pair import ImagePair, Proposal

__all__ = ["DETECTORS", "ImageHypothesis", "ImagePair", "Proposal", "match_images"]
