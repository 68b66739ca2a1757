"""ISCN 2024 karyotype strings: parsing them, writing them from counts, and comparing them with counts."""

from structip_web.karyotype.iscn.case import CaseSummary, CellLine, NonClonalFinding, case_iscn, summarise_case
from structip_web.karyotype.iscn.check import check_against_counts
from structip_web.karyotype.iscn.parser import parse_iscn
from structip_web.karyotype.iscn.syntax import IscnError, Karyotype
from structip_web.karyotype.iscn.writer import cell_iscn

__all__ = [
    "CaseSummary",
    "CellLine",
    "IscnError",
    "Karyotype",
    "NonClonalFinding",
    "case_iscn",
    "cell_iscn",
    "check_against_counts",
    "parse_iscn",
    "summarise_case",
]
