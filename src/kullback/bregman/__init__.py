"""Bregman geometry: generators, centroids, projections, clustering, search and scoring rules."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kullback import extras

if TYPE_CHECKING:
    from kullback.bregman.blocks import summarise as summarise
    from kullback.bregman.catalogue import Beta as Beta
    from kullback.bregman.catalogue import BinaryEntropy as BinaryEntropy
    from kullback.bregman.catalogue import Burg as Burg
    from kullback.bregman.catalogue import LogDet as LogDet
    from kullback.bregman.catalogue import LogSumExp as LogSumExp
    from kullback.bregman.catalogue import Mahalanobis as Mahalanobis
    from kullback.bregman.catalogue import NegativeEntropy as NegativeEntropy
    from kullback.bregman.catalogue import SquaredEuclidean as SquaredEuclidean
    from kullback.bregman.centroids import BiasVariance as BiasVariance
    from kullback.bregman.centroids import bias_variance as bias_variance
    from kullback.bregman.centroids import centroid as centroid
    from kullback.bregman.centroids import information as information
    from kullback.bregman.centroids import jensen_gap as jensen_gap
    from kullback.bregman.descent import Descent as Descent
    from kullback.bregman.descent import mirror_descent as mirror_descent
    from kullback.bregman.estimators.kmeans import KMeans as KMeans
    from kullback.bregman.estimators.neighbours import NearestNeighbors as NearestNeighbors
    from kullback.bregman.estimators.soft import SoftKMeans as SoftKMeans
    from kullback.bregman.generator import Generator as Generator
    from kullback.bregman.lloyd import Summary as Summary
    from kullback.bregman.mean_check import Counterexample as Counterexample
    from kullback.bregman.mean_check import MeanCheck as MeanCheck
    from kullback.bregman.mean_check import check_mean as check_mean
    from kullback.bregman.measuring import contributions as contributions
    from kullback.bregman.measuring import divergence as divergence
    from kullback.bregman.measuring import pairwise as pairwise
    from kullback.bregman.projection import InfeasibleError as InfeasibleError
    from kullback.bregman.projection import Multipliers as Multipliers
    from kullback.bregman.projection import Projection as Projection
    from kullback.bregman.projection import project as project
    from kullback.bregman.scoring import ScoringRule as ScoringRule
    from kullback.bregman.solving import ConvergenceError as ConvergenceError

# Most bring SciPy, Numba or scikit-learn with them, so each is imported when it is first used.
_NAMES = {
    "blocks": "summarise",
    "catalogue": "Beta BinaryEntropy Burg LogDet LogSumExp Mahalanobis "
    "NegativeEntropy SquaredEuclidean",
    "centroids": "BiasVariance bias_variance centroid information jensen_gap",
    "descent": "Descent mirror_descent",
    "estimators.kmeans": "KMeans",
    "estimators.neighbours": "NearestNeighbors",
    "estimators.soft": "SoftKMeans",
    "generator": "Generator",
    "lloyd": "Summary",
    "mean_check": "Counterexample MeanCheck check_mean",
    "measuring": "contributions divergence pairwise",
    "projection": "InfeasibleError Multipliers Projection project",
    "scoring": "ScoringRule",
    "solving": "ConvergenceError",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
# A star import takes only what needs no extra.
__all__ = [name for name, module in _HOMES.items() if not module.startswith("estimators")]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kullback.bregman' has no attribute {name!r}")
    if name not in __all__:
        extras.require("cluster", "sklearn")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(_HOMES)
