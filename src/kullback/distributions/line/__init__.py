"""Integrals and sums over the real line, taken in logarithms, for any densities."""
