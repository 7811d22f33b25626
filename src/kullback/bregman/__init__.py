"""Bregman geometry: generators, centroids, projections, clustering, search and scoring rules."""

from lazy_loader import attach_stub

__getattr__, __dir__, _names = attach_stub(__name__, __file__)
# A star import takes only what needs no extra.
__all__ = [name for name in _names if name not in ("KMeans", "NearestNeighbors", "SoftKMeans")]
