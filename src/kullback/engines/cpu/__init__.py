"""The Numba engine: vector kernels on threads, for arrays in main memory, read where they lie."""

from kullback.engines.cpu.launch import Operand
from kullback.engines.cpu.measuring import can_compile, gradient, prepared, terms, values
from kullback.engines.cpu.pairs import pairwise
from kullback.engines.cpu.sums import row_sums

__all__ = [
    "Operand",
    "can_compile",
    "gradient",
    "pairwise",
    "prepared",
    "row_sums",
    "terms",
    "values",
]
