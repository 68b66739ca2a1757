"""What the band mapper saw in one object, in the compact form that is stored with it."""

import zlib
from base64 import b64decode, b64encode
from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.structure.genome import BIN_TOTAL
from structip_web.karyotype.structure.kinds import ABNORMAL_KIND_COUNT, BREAKPOINT_COUNT, LOCATED_KIND_COUNT, Kind

BREAKPOINTS_SHAPE = (LOCATED_KIND_COUNT, BREAKPOINT_COUNT, BIN_TOTAL)
MIN_STORED_PROBABILITY = 0.004  # of a bin; the rest is spread evenly
MIN_STORED_LOG_RATIO = -3.5  # of a kind; the breakpoints of a less likely one are omitted
_LEVELS_PER_NAT = 3


class StructureEvidence(BaseModel):
    """The band mapper's reading of one object.

    Attributes
    ----------
    class_scores : tuple of float
        The log-probability of each of `classes.CLASSES`, given that it is a normal chromosome.
    log_ratios : tuple of float
        The log-likelihood of each abnormal `Kind`, relative to a normal chromosome.
    breakpoints : str
        The encoded probability of each genome bin, for each breakpoint of each located kind.
    artefact_probability : float
        The probability that its outline is not that of one whole chromosome.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    class_scores: Annotated[tuple[float, ...], Field(min_length=len(CLASSES), max_length=len(CLASSES))]
    log_ratios: Annotated[tuple[float, ...], Field(min_length=ABNORMAL_KIND_COUNT, max_length=ABNORMAL_KIND_COUNT)]
    breakpoints: str
    artefact_probability: float


def encode_breakpoints(probabilities: np.ndarray, log_ratios: np.ndarray) -> str:
    """Quantize and compress `probabilities`, which have BREAKPOINTS_SHAPE. Most objects take a few dozen bytes."""
    relative = np.maximum(probabilities / MIN_STORED_PROBABILITY, 1)
    levels = np.round(_LEVELS_PER_NAT * np.log(relative)).astype(np.uint8)
    levels[log_ratios[:LOCATED_KIND_COUNT] < MIN_STORED_LOG_RATIO] = 0
    levels[np.arange(LOCATED_KIND_COUNT) != Kind.INSERTION, 2] = 0
    return b64encode(zlib.compress(levels.tobytes())).decode() if levels.any() else ""


@lru_cache(maxsize=1024)  # 44 KB each
def decode_breakpoints(text: str) -> np.ndarray:
    """Return the read-only probabilities that `encode_breakpoints` stored in `text`. None of them is zero."""
    probabilities = np.zeros(BREAKPOINTS_SHAPE, np.float32)
    if text:
        levels = np.frombuffer(zlib.decompress(b64decode(text)), np.uint8).reshape(BREAKPOINTS_SHAPE)
        probabilities[levels > 0] = MIN_STORED_PROBABILITY * np.exp(levels[levels > 0] / _LEVELS_PER_NAT)
    remainders = np.maximum(1 - probabilities.sum(2, keepdims=True), 0.02)
    probabilities += remainders / BIN_TOTAL
    probabilities /= probabilities.sum(2, keepdims=True)
    probabilities.flags.writeable = False
    return probabilities
