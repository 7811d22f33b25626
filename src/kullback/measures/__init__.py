"""The definitions: every divergence and entropy, each stated once."""

from kullback.measures.catalogue import CHOICES, FAMILIES, NAMED, resolve
from kullback.measures.custom import FDivergence
from kullback.measures.definition import Edge, Measure, Outcome, Pair, Shortcut
from kullback.measures.divergences import KL
from kullback.measures.entropies import ENTROPY, PERPLEXITY, PROBABILITY, SURPRISAL, renyi_entropy
from kullback.measures.estimate import Estimate
from kullback.measures.jensen_shannon import JS, JensenShannon
from kullback.measures.powers import Alpha, Renyi

__all__ = [
    "CHOICES",
    "ENTROPY",
    "FAMILIES",
    "JS",
    "KL",
    "NAMED",
    "PERPLEXITY",
    "PROBABILITY",
    "SURPRISAL",
    "Alpha",
    "Edge",
    "Estimate",
    "FDivergence",
    "JensenShannon",
    "Measure",
    "Outcome",
    "Pair",
    "Renyi",
    "Shortcut",
    "renyi_entropy",
    "resolve",
]
