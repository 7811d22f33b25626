"""Bregman generators, each stated once against a namespace `xp`."""

from kullback.measures.generators.coupled import LOG_DET, LOG_SUM_EXP, NORM, Quadratic
from kullback.measures.generators.domains import REALS, Domain, Interval
from kullback.measures.generators.potential import Potential, Sum, Transformed
from kullback.measures.generators.separable import (
    BINARY_ENTROPY,
    BURG,
    NEGATIVE_ENTROPY,
    SQUARES,
    power,
)

__all__ = [
    "BINARY_ENTROPY",
    "BURG",
    "LOG_DET",
    "LOG_SUM_EXP",
    "NEGATIVE_ENTROPY",
    "NORM",
    "REALS",
    "SQUARES",
    "Domain",
    "Interval",
    "Potential",
    "Quadratic",
    "Sum",
    "Transformed",
    "power",
]
