"""Pictures of Bregman geometry, drawn with Matplotlib."""

from kullback.plot.curve import Tangent, tangent
from kullback.plot.regions import balls, cells

__all__ = ["Tangent", "balls", "cells", "tangent"]
