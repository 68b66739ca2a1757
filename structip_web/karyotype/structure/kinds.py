"""The kinds of object that the band mapper tells apart."""

from enum import IntEnum

BREAKPOINT_COUNT = 3  # the most that one kind has


class Kind(IntEnum):
    """The order is that of the network's outputs and of stored evidence. Comments name each kind's breakpoints."""

    TRANSLOCATION = 0  # in the chromosome that keeps its centromere; in the donor of the distal segment
    DELETION = 1  # the start and the end of the segment
    DUPLICATION = 2  # likewise
    INVERSION = 3  # likewise
    INSERTION = 4  # in the recipient; the start and the end of the donor's segment
    WHOLE_ARM = 5  # the middle of each arm, in genome order
    ISOCHROMOSOME = 6  # the middle of the arm, twice
    DICENTRIC = 7  # in each chromosome, in genome order
    RING = 8
    FRAGMENT = 9
    MARKER = 10
    NORMAL = 11  # including the normal variants
    ARTEFACT = 12  # part of a chromosome, several chromosomes, or debris


LOCATED_KIND_COUNT = int(Kind.RING)  # the kinds before this index have breakpoints
ABNORMAL_KIND_COUNT = int(Kind.NORMAL)
