"""scikit-learn estimators that take a Bregman divergence."""
