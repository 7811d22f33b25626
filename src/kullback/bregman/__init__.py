"""Bregman geometry: generators, centroids, projections, clustering, search and scoring rules."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kullback import extras
from kullback.bregman.catalogue import (
    Beta,
    BinaryEntropy,
    Burg,
    LogDet,
    LogSumExp,
    Mahalanobis,
    NegativeEntropy,
    SquaredEuclidean,
)
from kullback.bregman.centroids import bias_variance, centroid, information, jensen_gap
from kullback.bregman.generator import Generator
from kullback.bregman.measuring import contributions, divergence, pairwise
from kullback.bregman.solving import ConvergenceError

if TYPE_CHECKING:
    from kullback.bregman.descent import mirror_descent as mirror_descent
    from kullback.bregman.estimators.kmeans import KMeans as KMeans
    from kullback.bregman.estimators.neighbours import NearestNeighbors as NearestNeighbors
    from kullback.bregman.estimators.soft import SoftKMeans as SoftKMeans
    from kullback.bregman.lloyd import Summary as Summary
    from kullback.bregman.lloyd import summarise as summarise
    from kullback.bregman.mean_check import check_mean as check_mean
    from kullback.bregman.projection import InfeasibleError as InfeasibleError
    from kullback.bregman.projection import project as project
    from kullback.bregman.scoring import ScoringRule as ScoringRule

__all__ = [
    "Beta",
    "BinaryEntropy",
    "Burg",
    "ConvergenceError",
    "Generator",
    "LogDet",
    "LogSumExp",
    "Mahalanobis",
    "NegativeEntropy",
    "SquaredEuclidean",
    "bias_variance",
    "centroid",
    "contributions",
    "divergence",
    "information",
    "jensen_gap",
    "pairwise",
]

# These bring SciPy, Numba or scikit-learn with them, so each is imported when it is first used.
_HOMES = {
    "InfeasibleError": "projection",
    "KMeans": "estimators.kmeans",
    "NearestNeighbors": "estimators.neighbours",
    "ScoringRule": "scoring",
    "SoftKMeans": "estimators.soft",
    "Summary": "lloyd",
    "check_mean": "mean_check",
    "mirror_descent": "descent",
    "project": "projection",
    "summarise": "lloyd",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kullback.bregman' has no attribute {name!r}")
    if _HOMES[name].startswith("estimators"):
        extras.require("cluster", "sklearn")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*__all__, *_HOMES])
