"""What an engine provides."""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol

from kullback.measures.definition import Formula, Namespace, Value

Kind = Literal["probs", "counts", "logits"]


class Rows(Protocol):
    """One or two inputs whose rows are distributions. A formula gets one class from each."""

    xp: Namespace
    inputs: int
    single: bool  # whether sweeps compute in float32; results for a whole row may be wider
    tolerances: Sequence[Value]  # how far from 1 each input may sum, as probabilities
    sharpness: Value  # what logits are multiplied by
    factor: Value  # what a row's gradient is multiplied by
    # For an output of 16 bits, an engine may offer to store a class's value in a sweep of `sum`.
    draft: Callable[[Value], None] | None

    def sum(self, f: Formula) -> tuple[Value, ...]:
        """For each row, the sum over its classes of each of f's results."""

    def max(self, f: Formula, sample: bool = False) -> tuple[Value, ...]:
        """Likewise the maximum, undefined if one is NaN. A `sample` may skip most classes."""

    def remember(self, f: Formula, count: int) -> Formula:
        """f, whose `count` results the next sweep may keep for later ones."""

    def store(self, f: Formula) -> None:
        """Keep f of every class as the engine's output."""

    def narrow(self, value: Value) -> Value:
        """A result for a whole row, rounded as it will be when a sweep uses it."""
