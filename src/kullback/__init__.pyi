from . import (
    bounds as bounds,
    bregman as bregman,
    distributions as distributions,
    losses as losses,
    plot as plot,
    processes as processes,
    samples as samples,
)
from .api.estimating import estimate as estimate
from .api.measuring import (
    contributions as contributions,
    cross_entropy as cross_entropy,
    divergence as divergence,
    entropy as entropy,
    js as js,
    kl as kl,
    pairwise as pairwise,
    perplexity as perplexity,
)
from .arrays import (
    InceptionScore as InceptionScore,
    inception_score as inception_score,
    js_many as js_many,
    mutual_information as mutual_information,
    surprisal as surprisal,
)
from .measures import (
    Alpha as Alpha,
    Estimate as Estimate,
    FDivergence as FDivergence,
    JensenShannon as JensenShannon,
    Measure as Measure,
    Renyi as Renyi,
)
from .models import compare_models as compare_models
from .tables import compare_tables as compare_tables
