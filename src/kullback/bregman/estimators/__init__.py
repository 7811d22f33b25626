"""scikit-learn estimators that take a Bregman divergence."""

from kullback.extras import require

require("cluster", "sklearn")
