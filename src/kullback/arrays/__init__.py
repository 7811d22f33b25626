"""Measures on arrays: input is checked once, and an engine is chosen for it."""

from kullback.arrays.functions import divergence, entropy, measured, pairwise, surprisal, terms
from kullback.arrays.inception import InceptionScore, inception_score
from kullback.arrays.mixtures import js_many, mutual_information
from kullback.engines.rowwise import Kind

__all__ = [
    "InceptionScore",
    "Kind",
    "divergence",
    "entropy",
    "inception_score",
    "js_many",
    "measured",
    "mutual_information",
    "pairwise",
    "surprisal",
    "terms",
]
