"""Exact, fast entropy and divergences. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kullback import bounds as bounds
    from kullback import bregman as bregman
    from kullback import distributions as distributions
    from kullback import losses as losses
    from kullback import plot as plot
    from kullback import processes as processes
    from kullback import samples as samples
    from kullback.api import *  # noqa: F403
    from kullback.api.estimating import estimate as estimate
    from kullback.arrays import InceptionScore as InceptionScore
    from kullback.arrays import inception_score as inception_score
    from kullback.arrays import js_many as js_many
    from kullback.arrays import mutual_information as mutual_information
    from kullback.arrays import surprisal as surprisal
    from kullback.measures import *  # noqa: F403
    from kullback.models import compare_models as compare_models
    from kullback.tables import compare_tables as compare_tables

_NAMES = {
    "api": "contributions cross_entropy divergence entropy js kl pairwise perplexity",
    "api.estimating": "estimate",
    "arrays": "InceptionScore inception_score js_many mutual_information surprisal",
    "measures": "Alpha Estimate FDivergence JensenShannon Measure Renyi",
    "models": "compare_models",
    "tables": "compare_tables",
}
_HOMES = {name: package for package, names in _NAMES.items() for name in names.split()}
_PACKAGES = ("bounds", "bregman", "distributions", "losses", "plot", "processes", "samples")
# A star import takes only what needs no extra.
__all__ = sorted(name for name in _HOMES if not name.startswith("compare_"))


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"kullback.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'kullback' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"kullback.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_PACKAGES])
