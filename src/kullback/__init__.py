"""Exact, fast entropy and divergences. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kullback.api import *  # noqa: F403
    from kullback.arrays import *  # noqa: F403
    from kullback.measures import *  # noqa: F403
    from kullback.models import *  # noqa: F403

_NAMES = {
    "api": "js kl",
    "arrays": "InceptionScore contributions cross_entropy divergence entropy inception_score "
    "js_many mutual_information pairwise perplexity surprisal",
    "measures": "Alpha Estimate FDivergence JensenShannon Measure Renyi",
    "models": "compare_models",
}
_HOMES = {name: package for package, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kullback' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"kullback.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
