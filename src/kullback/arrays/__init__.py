"""Measures on arrays: input is checked once, and an engine is chosen for it."""

from kullback.arrays.functions import (
    contributions,
    cross_entropy,
    divergence,
    entropy,
    pairwise,
    perplexity,
    surprisal,
)
from kullback.arrays.inception import InceptionScore, inception_score
from kullback.arrays.mixtures import js_many, mutual_information
from kullback.engines.rowwise import Kind

__all__ = [
    "InceptionScore",
    "Kind",
    "contributions",
    "cross_entropy",
    "divergence",
    "entropy",
    "inception_score",
    "js_many",
    "mutual_information",
    "pairwise",
    "perplexity",
    "surprisal",
]
