"""The interactive karyotyping paper: its classifier, its approximate and exact methods, and its experiment."""

from structip_web.papers.karyotyping.experiment import correction_rates, reproduce
from structip_web.papers.karyotyping.methods import METHODS

__all__ = ["METHODS", "correction_rates", "reproduce"]
