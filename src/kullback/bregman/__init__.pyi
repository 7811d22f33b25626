from .blocks import summarise as summarise
from .catalogue import (
    Beta as Beta,
    BinaryEntropy as BinaryEntropy,
    Burg as Burg,
    LogDet as LogDet,
    LogSumExp as LogSumExp,
    Mahalanobis as Mahalanobis,
    NegativeEntropy as NegativeEntropy,
    SquaredEuclidean as SquaredEuclidean,
)
from .centroids import (
    BiasVariance as BiasVariance,
    bias_variance as bias_variance,
    centroid as centroid,
    information as information,
    jensen_gap as jensen_gap,
)
from .descent import Descent as Descent, mirror_descent as mirror_descent
from .estimators.kmeans import KMeans as KMeans
from .estimators.neighbours import NearestNeighbors as NearestNeighbors
from .estimators.soft import SoftKMeans as SoftKMeans
from .generator import Generator as Generator
from .lloyd import Summary as Summary
from .mean_check import (
    Counterexample as Counterexample,
    MeanCheck as MeanCheck,
    check_mean as check_mean,
)
from .measuring import (
    contributions as contributions,
    divergence as divergence,
    pairwise as pairwise,
)
from .projection import (
    InfeasibleError as InfeasibleError,
    Multipliers as Multipliers,
    Projection as Projection,
    project as project,
)
from .scoring import ScoringRule as ScoringRule
from .solving import ConvergenceError as ConvergenceError
