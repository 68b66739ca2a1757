"""Landmark matching: point correspondences, and the transform between two point sets."""

import lazy_loader

# The names in __init__.pyi load on first use, so that matching points does not import OpenCV.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
