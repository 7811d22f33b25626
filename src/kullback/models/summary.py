"""From a record for each token to the figures and examples of a report."""

from functools import cache

import numpy as np

from kullback.models.corpus import Corpus, Integers
from kullback.models.results import (
    CandidateResult,
    DocumentResult,
    Guess,
    ModelInfo,
    Passage,
    Perplexity,
    PositionRange,
    ProbabilityChange,
    Spread,
    WorstToken,
)
from kullback.models.saved import SavedReference
from kullback.models.statistics import Floats, clustered_mean, difference, exponential, quantiles
from kullback.models.vocabulary import Vocabulary

_ROUNDING = 1e-8  # the largest KL at one token that float32 arithmetic alone explains
_WORST_TOKENS = 10
_WORST_FIRST_TOKENS = 2
_CONTEXT_TOKENS = 24
_PASSAGE_TOKENS = 20_000
_IDENTICAL = (
    "It is identical to the reference on this text. If it was meant to be quantised or "
    "fine-tuned, that step changed nothing."
)


def summarise(
    reference: SavedReference,
    model: ModelInfo,
    scores: np.ndarray,
    measures: list[str],
    notes: list[str],
) -> CandidateResult:
    """`measures` names the columns of divergences that follow KL."""
    corpus, sequences = reference.corpus, reference.corpus.row_sequences
    kl, *others = np.ascontiguousarray(scores["divergences"].T)
    identical = bool(kl.max() <= _ROUNDING)
    sums = np.bincount(sequences, kl).astype(float)
    sampled = reference.protocol.name == "sampled"
    log_p, log_q = scores["reference"]["log_true"], scores["candidate"]["log_true"]
    worst_rows = [] if identical else _worst_rows(kl, corpus)
    return CandidateResult(
        **vars(model),
        identical=identical,
        notes=[*([_IDENTICAL] if identical else _first_position_notes(kl, corpus)), *notes],
        kl=_spread(kl, sequences),
        measures={name: _spread(v, sequences) for name, v in zip(measures, others, strict=True)},
        sequence_kl=clustered_mean(sums, np.arange(len(sums)), 0.0) if sampled else None,
        top1=clustered_mean(scores["top1"], sequences, 0.0, 1.0),
        top5=clustered_mean(scores["top5"], sequences, 0.0, 1.0),
        perplexity=Perplexity(
            reference=exponential(clustered_mean(-log_p, sequences, 0.0)),
            candidate=exponential(clustered_mean(-log_q, sequences, 0.0)),
            ratio=exponential(clustered_mean(difference(log_p, log_q), sequences)),
        ),
        probability_change=_probability_change(np.exp(log_q) - np.exp(log_p), sequences),
        by_position=_by_position(kl, corpus),
        by_document=_by_document(kl, scores["top1"], corpus),
        worst_tokens=[_worst_token(reference, row, scores[row]) for row in worst_rows],
        token_kl=kl,
        favourites=_favourites(reference, scores),
    )


def passages(reference: SavedReference) -> list[Passage]:
    """The opening sequences as text, as many as a page can show."""
    corpus = reference.corpus
    tokens = corpus.tokens[:_PASSAGE_TOKENS]
    scored = corpus.scored[:_PASSAGE_TOKENS]
    rows = np.where(scored, np.cumsum(scored) - 1, -1)
    spans = zip(corpus.documents, corpus.starts, corpus.starts[1:], strict=False)
    return [
        Passage(
            corpus.document_names[document],
            reference.vocabulary.pieces(tokens[start:end].tolist()),
            rows[start:end].tolist(),
        )
        for document, start, end in spans
        if start < len(tokens)
    ]


def _first_position_notes(kl: Floats, corpus: Corpus) -> list[str]:
    """The first position soaks up attention, and its own prediction can be very fragile."""
    first = corpus.row_positions == 1
    if first.mean() > 0.05 or not np.isfinite(kl.sum()) or kl[first].sum() < kl.sum() / 4:
        return []
    return [
        f"The first prediction of each sequence holds {kl[first].sum() / kl.sum():.0%} of its KL. "
        f"Over the other tokens, the mean is {kl[~first].mean():.3g}."
    ]


def _spread(values: Floats, sequences: Integers) -> Spread:
    mean = clustered_mean(values, sequences, 0.0)
    return Spread(mean.value, mean.low, mean.high, *quantiles(values, [0.5, 0.9, 0.99, 0.999, 1]))


def _probability_change(change: Floats, sequences: Integers) -> ProbabilityChange:
    mean = clustered_mean(change, sequences, -1.0, 1.0)
    return ProbabilityChange(
        mean, float(np.mean(change**2) ** 0.5), *quantiles(change, [0.01, 0.99])
    )


def _by_position(kl: Floats, corpus: Corpus) -> list[PositionRange]:
    """In ranges that double, or in eight equal ones where the positions span too little."""
    positions = corpus.row_positions
    first, end = positions.min(), positions.max() + 1
    edges = 2.0 ** np.arange(32) if end >= 16 * first else np.linspace(first, end, 9)
    ranges = np.digitize(positions, edges)
    return [
        PositionRange(
            int(positions[inside].min()),
            int(positions[inside].max()),
            int(inside.sum()),
            clustered_mean(kl[inside], corpus.row_sequences[inside], 0.0),
        )
        for inside in (ranges == each for each in np.unique(ranges))
    ]


def _by_document(kl: Floats, top1: Floats, corpus: Corpus) -> list[DocumentResult]:
    documents = corpus.documents[corpus.row_sequences]
    totals = (np.bincount(documents, weights).tolist() for weights in (None, kl, top1))
    return [
        DocumentResult(name, count, kl_sum / count, agreed / count)
        for name, count, kl_sum, agreed in zip(corpus.document_names, *totals, strict=False)
        if count
    ]


def _worst_rows(kl: Floats, corpus: Corpus) -> list[int]:
    """Only a few are a sequence's first prediction, or those would often crowd out the rest."""
    order = np.argsort(-kl, kind="stable")
    first = corpus.row_positions[order] == 1
    return order[~first | (np.cumsum(first) <= _WORST_FIRST_TOKENS)][:_WORST_TOKENS].tolist()


def _worst_token(reference: SavedReference, row: int, score: np.void) -> WorstToken:
    corpus, vocabulary = reference.corpus, reference.vocabulary
    offset, position = corpus.row_offsets[row], int(corpus.row_positions[row])
    context = corpus.tokens[offset - min(position, _CONTEXT_TOKENS) : offset]
    return WorstToken(
        kl=float(score["divergences"][0]),
        document=corpus.document_names[corpus.documents[corpus.row_sequences[row]]],
        position=position,
        context="".join(vocabulary.pieces(context)),
        token=vocabulary.label(corpus.tokens[offset]),
        reference=_guesses(vocabulary, score["reference"]),
        candidate=_guesses(vocabulary, score["candidate"]),
    )


def _guesses(vocabulary: Vocabulary, prediction: np.void) -> list[Guess]:
    pairs = zip(prediction["guesses"].tolist(), prediction["probabilities"].tolist(), strict=True)
    return [Guess(vocabulary.label(token), probability) for token, probability in pairs]


def _favourites(reference: SavedReference, scores: np.ndarray) -> list[tuple[Guess, Guess]]:
    shown = scores[: reference.corpus.scored[:_PASSAGE_TOKENS].sum()]
    label = cache(reference.vocabulary.label)

    def best(side: str) -> list[Guess]:
        labels = map(label, shown[side]["guesses"][:, 0].tolist())
        return list(map(Guess, labels, shown[side]["probabilities"][:, 0].tolist(), strict=True))

    return list(zip(best("reference"), best("candidate"), strict=True))
