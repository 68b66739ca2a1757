"""The check for matplotlib, which only the `papers` and `train` extras install."""

import sys
from importlib.util import find_spec


def can_draw_charts() -> bool:
    """Return whether matplotlib is installed. If it is not, say on stderr that the charts are skipped."""
    is_installed = find_spec("matplotlib") is not None
    if not is_installed:
        print("Skipped the charts, which need matplotlib. Install StructIP with its `papers` extra.", file=sys.stderr)
    return is_installed
