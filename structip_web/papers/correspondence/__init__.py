"""The interactive correspondence paper: its methods, its simulated user, and its experiment."""

from structip_web.papers.correspondence.experiment import reproduce
from structip_web.papers.correspondence.methods import METHODS, Answer, hungarian, icp, structip
from structip_web.papers.correspondence.users import Pair, correct_by_false, correct_by_set, set_every_point

__all__ = [
    "METHODS",
    "Answer",
    "Pair",
    "correct_by_false",
    "correct_by_set",
    "hungarian",
    "icp",
    "reproduce",
    "set_every_point",
    "structip",
]
