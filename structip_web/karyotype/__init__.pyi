from .analysis import analyze, analyze_cutouts, analyze_spread
from .cell import Cell, Chromosome, Finding, find_rearrangements, solve
from .iscn import case_iscn, cell_iscn, parse_iscn
from .rearrangements import Segment, parse_rearrangement
from .single import analyze_chromosome
from .structure.pooling import PooledRearrangement
from .vision.cutouts import is_cutouts

__all__ = [
    "Cell",
    "Chromosome",
    "Finding",
    "PooledRearrangement",
    "Segment",
    "analyze",
    "analyze_chromosome",
    "analyze_cutouts",
    "analyze_spread",
    "case_iscn",
    "cell_iscn",
    "find_rearrangements",
    "is_cutouts",
    "parse_iscn",
    "parse_rearrangement",
    "solve",
]
