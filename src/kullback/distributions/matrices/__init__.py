"""Families built on a covariance matrix: the multivariate normal and Wishart's."""
