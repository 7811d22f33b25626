"""Estimates and tests from data. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kullback.samples.entropies import entropy
    from kullback.samples.information import mutual_information
    from kullback.samples.power_divergence import Significance, goodness_of_fit, independence_test
    from kullback.samples.two_sample import two_sample_test

__all__ = [
    "Significance",
    "entropy",
    "goodness_of_fit",
    "independence_test",
    "mutual_information",
    "two_sample_test",
]
_HOMES = {
    "entropy": "entropies",
    "mutual_information": "information",
    "two_sample_test": "two_sample",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'kullback.samples' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'power_divergence')}"), name)


def __dir__() -> list[str]:
    return __all__
