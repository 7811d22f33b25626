"""The Numba engine: vector kernels on threads, for arrays in main memory, read where they lie."""

from kullback.engines.cpu.measuring import can_compile, terms, values
from kullback.engines.cpu.pairs import pairwise

__all__ = ["can_compile", "pairwise", "terms", "values"]
