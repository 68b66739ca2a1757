"""Structural rearrangements: their products as segments of normal chromosomes, and their records in a cell."""

from structip_web.karyotype.rearrangements.products import Product, Rearrangement, parse_rearrangement
from structip_web.karyotype.rearrangements.records import RearrangementRecord, build_record, select_valid_records
from structip_web.karyotype.rearrangements.segments import Segment

__all__ = [
    "Product",
    "Rearrangement",
    "RearrangementRecord",
    "Segment",
    "build_record",
    "parse_rearrangement",
    "select_valid_records",
]
