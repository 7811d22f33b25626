"""The token sequences that every model reads, and which of their tokens are scored."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Integers = NDArray[np.integer]
type Mask = NDArray[np.bool_]


class Sequence(NamedTuple):
    """Tokens that are read together. `scored[i]` says whether the prediction of token i counts."""

    document: int
    tokens: Integers
    scored: Mask


class Batch(NamedTuple):
    """Sequences padded on the right, where a causal model cannot see the padding."""

    tokens: Integers
    predicting: Mask  # the positions whose next token is scored
    rows: Integers  # where those stand among all scored tokens


@dataclass(frozen=True)
class Corpus:
    """All sequences end to end, in reading order."""

    tokens: Integers
    scored: Mask
    starts: Integers  # of each sequence, then the total length
    documents: Integers  # of each sequence
    document_names: list[str]

    @classmethod
    def of(cls, sequences: list[Sequence], document_names: list[str]) -> Corpus:
        return cls(
            np.concatenate([sequence.tokens for sequence in sequences]).astype(np.int32),
            np.concatenate([sequence.scored for sequence in sequences]),
            np.cumsum([0, *(len(sequence.tokens) for sequence in sequences)], dtype=np.int64),
            np.array([sequence.document for sequence in sequences], np.int32),
            document_names,
        )

    @cached_property
    def lengths(self) -> Integers:
        return np.diff(self.starts)

    @cached_property
    def row_offsets(self) -> Integers:
        """The index in `tokens` of each scored token."""
        return np.flatnonzero(self.scored)

    @cached_property
    def row_sequences(self) -> Integers:
        """The sequence of each scored token."""
        return np.searchsorted(self.starts, self.row_offsets, side="right") - 1

    @cached_property
    def row_positions(self) -> Integers:
        """How many tokens of context each scored token has."""
        return self.row_offsets - self.starts[self.row_sequences]

    def longest(self) -> Integers:
        sequence = self.lengths.argmax()
        return self.tokens[self.starts[sequence] : self.starts[sequence + 1]]

    def batches(self, size: int | None, token_budget: int) -> Iterator[Batch]:
        """Batches of `size` sequences, or else of as many as fit the budget.

        The longest come first, which keeps padding small and shows at once whether memory
        suffices. Saved references store their rows in this order, so it cannot change.
        """
        waiting = np.argsort(-self.lengths, kind="stable")
        while len(waiting):
            count = size or max(1, token_budget // self.lengths[waiting[0]])
            yield self._batch(waiting[:count])
            waiting = waiting[count:]

    def _batch(self, sequences: Integers) -> Batch:
        steps = np.arange(self.lengths[sequences].max())
        last = self.starts[sequences + 1, None] - 1
        offsets = np.minimum(self.starts[sequences, None] + steps, last)
        following = np.minimum(offsets + 1, last)
        predicting = self.scored[following] & (offsets < last)
        rows = np.searchsorted(self.row_offsets, following[predicting])
        return Batch(self.tokens[offsets].astype(np.int64), predicting, rows)
