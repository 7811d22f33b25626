"""The result of comparing models. Field names are the keys of the JSON."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kullback.json_form import NOT_IN_JSON, json_form
from kullback.measures import Estimate

VERSION = 1


@dataclass(frozen=True)
class ModelInfo:
    """Which model ran. Saved references store these fields, so a new one needs a default."""

    name: str
    revision: str | None
    dtype: str
    parameters: int
    size_bytes: int


@dataclass(frozen=True)
class Protocol:
    """Which tokens were scored. Saved references store these fields too."""

    name: str
    rule: str
    window: int
    seed: int | None
    text: str
    text_sha256: str
    documents: int
    sequences: int
    tokens: int
    truncated: bool = False  # whether `max_tokens` ended the text


@dataclass(frozen=True)
class Spread:
    """A divergence over the scored tokens, in nats. `low` and `high` bound its mean."""

    mean: float
    low: float
    high: float
    median: float
    p90: float
    p99: float
    p999: float
    max: float


@dataclass(frozen=True)
class Perplexity:
    """Of each model on the text. `ratio` is the candidate's over the reference's."""

    reference: Estimate
    candidate: Estimate
    ratio: Estimate


@dataclass(frozen=True)
class ProbabilityChange:
    """The candidate's probability of the true token, less the reference's."""

    mean: Estimate
    rms: float
    p1: float
    p99: float


@dataclass(frozen=True)
class PositionRange:
    """The tokens that have from `first` to `last` tokens of context."""

    first: int
    last: int
    tokens: int
    kl: Estimate


@dataclass(frozen=True)
class DocumentResult:
    """The mean KL and the top-1 agreement over one document's scored tokens."""

    name: str
    tokens: int
    kl: float
    top1: float


@dataclass(frozen=True)
class Guess:
    """A next token, with the probability that a model gives it."""

    token: str
    probability: float


@dataclass(frozen=True)
class WorstToken:
    """A place where the models differ most, with the best guesses of each."""

    kl: float
    document: str
    position: int
    context: str
    token: str
    reference: list[Guess]
    candidate: list[Guess]


@dataclass(frozen=True)
class Passage:
    """A sequence as text. `rows[i]` is piece i's index among the scored tokens, or -1."""

    document: str
    pieces: list[str]
    rows: list[int]


@dataclass(frozen=True)
class CandidateResult(ModelInfo):
    """How far one candidate is from the reference.

    `identical` says that no token's KL is above rounding, and `token_kl` has the KL of every scored
    token in reading order.
    """

    identical: bool
    notes: list[str]
    kl: Spread
    measures: dict[str, Spread]
    sequence_kl: Estimate | None  # only where the reference drew the sequences
    top1: Estimate
    top5: Estimate
    perplexity: Perplexity
    probability_change: ProbabilityChange
    by_position: list[PositionRange]
    by_document: list[DocumentResult]
    worst_tokens: list[WorstToken]
    token_kl: NDArray[np.floating] = field(repr=False, compare=False, metadata=NOT_IN_JSON)
    # The reference's and the candidate's best guess at each scored token of the passages.
    favourites: list[tuple[Guess, Guess]] = field(repr=False, metadata=NOT_IN_JSON)


@dataclass(frozen=True)
class PairedTest:
    """Whether one candidate is closer than another. `difference` is the gap in mean KL."""

    better: str
    worse: str
    difference: Estimate
    p_value: float
    significant: bool


@dataclass(frozen=True)
class ModelComparison:
    """How far each candidate is from the reference, as `compare_models` returns it.

    The candidates stand in the order given; `ranking` names them from the closest on.
    """

    reference: ModelInfo
    protocol: Protocol
    candidates: list[CandidateResult]
    ranking: list[str]
    paired_tests: list[PairedTest]
    passages: list[Passage] = field(repr=False, metadata=NOT_IN_JSON)

    def to_dict(self) -> dict[str, Any]:
        """The JSON report, with infinity as "inf"."""
        return {"version": VERSION, **json_form(self)}
