"""Exact, fast entropy and divergences."""

from lazy_loader import attach_stub as _attach_stub

# The stub beside this file lists the names, and each is imported when it is first used.
__getattr__, __dir__, _names = _attach_stub(__name__, __file__)
# A star import takes only what needs no extra, and no package.
_PACKAGES = ("bounds", "bregman", "distributions", "losses", "plot", "processes", "samples")
__all__ = [name for name in _names if not name.startswith("compare_") and name not in _PACKAGES]
