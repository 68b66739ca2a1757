"""Karyotyping: detect a cell's chromosomes, label them jointly, and write the result in ISCN."""

import lazy_loader

# The names in __init__.pyi load on first use, so that solving and parsing do not import the image libraries.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
