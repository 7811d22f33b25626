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
from kullback.bregman.centroids import (
    BiasVariance,
    bias_variance,
    centroid,
    information,
    jensen_gap,
)
from kullback.bregman.generator import Generator
from kullback.bregman.measuring import contributions, divergence, pairwise
from kullback.bregman.solving import ConvergenceError

if TYPE_CHECKING:
    from kullback.bregman.blocks import summarise
    from kullback.bregman.descent import Descent, mirror_descent
    from kullback.bregman.estimators.kmeans import KMeans as KMeans
    from kullback.bregman.estimators.neighbours import NearestNeighbors as NearestNeighbors
    from kullback.bregman.estimators.soft import SoftKMeans as SoftKMeans
    from kullback.bregman.lloyd import Summary
    from kullback.bregman.mean_check import Counterexample, MeanCheck, check_mean
    from kullback.bregman.projection import InfeasibleError, Multipliers, Projection, project
    from kullback.bregman.scoring import ScoringRule

# A star import takes only what needs no extra. `dir` also lists the estimators.
__all__ = [
    "Beta",
    "BiasVariance",
    "BinaryEntropy",
    "Burg",
    "ConvergenceError",
    "Counterexample",
    "Descent",
    "Generator",
    "InfeasibleError",
    "LogDet",
    "LogSumExp",
    "Mahalanobis",
    "MeanCheck",
    "Multipliers",
    "NegativeEntropy",
    "Projection",
    "ScoringRule",
    "SquaredEuclidean",
    "Summary",
    "bias_variance",
    "centroid",
    "check_mean",
    "contributions",
    "divergence",
    "information",
    "jensen_gap",
    "mirror_descent",
    "pairwise",
    "project",
    "summarise",
]

# These bring SciPy, Numba or scikit-learn with them, so each is imported when it is first used.
_NAMES = {
    "blocks": "summarise",
    "descent": "Descent mirror_descent",
    "estimators.kmeans": "KMeans",
    "estimators.neighbours": "NearestNeighbors",
    "estimators.soft": "SoftKMeans",
    "lloyd": "Summary",
    "mean_check": "Counterexample MeanCheck check_mean",
    "projection": "InfeasibleError Multipliers Projection project",
    "scoring": "ScoringRule",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kullback.bregman' has no attribute {name!r}")
    if _HOMES[name].startswith("estimators"):
        extras.require("cluster", "sklearn")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*__all__, *_HOMES})
