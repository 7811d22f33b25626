"""What every form of the model report says, as sentences and tables of strings."""

from collections.abc import Callable
from itertools import pairwise

from kullback.models.results import CandidateResult, Guess, ModelComparison, PairedTest, Spread
from kullback.reports.parts import Opening, Table
from kullback.reports.text import counted, interval, number, p_value, size

_INTERVAL = "95% interval"
_MOST_DOCUMENTS = 20
_GUESSES = 3
_CONTEXT = 60


def opening(comparison: ModelComparison) -> Opening:
    used, reference = comparison.protocol, comparison.reference
    intervals = "Intervals are clustered by sequence."
    if used.sequences == 1:
        intervals = "One sequence gives no intervals; use more text or a smaller window."
    protocol = (
        f"{counted(used.tokens, 'token')} scored, in {counted(used.sequences, 'sequence')} of "
        f'{used.text}. Protocol "{used.name}": {used.rule} {intervals} The reference ran in '
        f"{reference.dtype}, and its weights take {size(reference.size_bytes)}."
    )
    notes = []
    for candidate in comparison.candidates:
        notes += [f"{candidate.name}: {note}" for note in candidate.notes]
        if candidate.dtype != reference.dtype and candidate.dtype not in candidate.name:
            notes.append(f"{candidate.name}: It ran in {candidate.dtype}, unlike the reference.")
    return Opening(f"KL divergence from {reference.name}", protocol, notes)


def ranked(comparison: ModelComparison) -> list[CandidateResult]:
    if not comparison.candidates:
        raise ValueError("a report needs at least one candidate")
    by_name = {candidate.name: candidate for candidate in comparison.candidates}
    return [by_name[name] for name in comparison.ranking]


def overview(comparison: ModelComparison, label: Callable[[str], str] = str) -> list[Table]:
    """The tables with a row for each candidate, closest first. `label` shortens names."""
    candidates = ranked(comparison)

    def table(title: str, cells: Callable[[CandidateResult], dict[str, str]]) -> Table:
        rows = [[label(candidate.name), *cells(candidate).values()] for candidate in candidates]
        return Table(title, ["Candidate", *cells(candidates[0])], rows)

    def measure_table(name: str) -> Table:
        return table(f"{name} per token", lambda each: _measure_cells(each.measures[name]))

    tables = [table("KL(reference ‖ candidate) per token, in nats", _summary_cells)]
    if len(candidates) > 1:
        tables.append(_ranking(comparison, label))
    if candidates[0].sequence_kl:
        tables.append(table("KL of whole sequences, in nats", _sequence_cells))
    return [
        *tables,
        table("KL over the tokens", lambda each: _quantile_cells(each.kl)),
        *map(measure_table, candidates[0].measures),
        table("Perplexity", _perplexity_cells),
        table("Change in the true token's probability, in percentage points", _change_cells),
    ]


def details(candidate: CandidateResult) -> list[Table]:
    """Where one candidate differs. These tables quote the text."""
    if candidate.identical:
        return []
    tables = [_worst_tokens(candidate), _by_document(candidate), _by_position(candidate)]
    return [table for table in tables if table.rows]


def guess(guess: Guess) -> str:
    return f"“{guess.token}”\N{NO-BREAK SPACE}{guess.probability:.0%}"


def _summary_cells(candidate: CandidateResult) -> dict[str, str]:
    return {
        "Mean": number(candidate.kl.mean),
        _INTERVAL: interval(candidate.kl),
        "Top-1": f"{candidate.top1.value:.1%}",
        "Top-5": f"{candidate.top5.value:.1%}",
        "Size": size(candidate.size_bytes),
    }


def _sequence_cells(candidate: CandidateResult) -> dict[str, str]:
    estimate = candidate.sequence_kl
    assert estimate
    return {"Mean": number(estimate.value), _INTERVAL: interval(estimate)}


def _quantile_cells(spread: Spread) -> dict[str, str]:
    values = (spread.median, spread.p90, spread.p99, spread.p999, spread.max)
    return dict(zip(("Median", "90%", "99%", "99.9%", "Max"), map(number, values), strict=True))


def _measure_cells(spread: Spread) -> dict[str, str]:
    quantiles = _quantile_cells(spread)
    kept = {name: quantiles[name] for name in ("99%", "Max")}
    return {"Mean": number(spread.mean), _INTERVAL: interval(spread), **kept}


def _perplexity_cells(candidate: CandidateResult) -> dict[str, str]:
    perplexity = candidate.perplexity
    return {
        "Reference": number(perplexity.reference.value, 5),
        "Its own": number(perplexity.candidate.value, 5),
        "Ratio": number(perplexity.ratio.value, 5),
        _INTERVAL: interval(perplexity.ratio, lambda value: number(value, 5)),
    }


def _change_cells(candidate: CandidateResult) -> dict[str, str]:
    def points(value: float) -> str:
        return f"{100 * value:+z.2f}"

    change = candidate.probability_change
    return {
        "Mean": points(change.mean.value),
        _INTERVAL: interval(change.mean, points),
        "RMS": f"{100 * change.rms:.2f}",
        "1%": points(change.p1),
        "99%": points(change.p99),
    }


def _ranking(comparison: ModelComparison, label: Callable[[str], str]) -> Table:
    def row(test: PairedTest) -> list[str]:
        verdict = "yes" if test.significant else "not shown"
        gap = number(test.difference.value)
        return [label(test.better), label(test.worse), gap, p_value(test.p_value), verdict]

    tests = {(test.better, test.worse): test for test in comparison.paired_tests}
    return Table(
        "Is each closer than the next? (paired test, adjusted for all pairs)",
        ["Candidate", "Next", "KL gap", "p", "Closer"],
        [row(tests[pair]) for pair in pairwise(comparison.ranking)],
        words=(0, 1),
    )


def _worst_tokens(candidate: CandidateResult) -> Table:
    rows = [
        [
            number(worst.kl),
            f"{_ending(worst.context)}⟦{worst.token}⟧",
            ", ".join(map(guess, worst.reference[:_GUESSES])),
            ", ".join(map(guess, worst.candidate[:_GUESSES])),
        ]
        for worst in candidate.worst_tokens
    ]
    header = ["KL", "Context and ⟦true token⟧", "Reference's guesses", "Candidate's guesses"]
    return Table("Worst tokens", header, rows, words=(1, 2, 3))


def _ending(context: str) -> str:
    return context if len(context) <= _CONTEXT else f"…{context[1 - _CONTEXT :]}"


def _by_document(candidate: CandidateResult) -> Table:
    documents = sorted(candidate.by_document, key=lambda document: -document.kl)
    title = "By document"
    if len(documents) > _MOST_DOCUMENTS:
        title += f" (the worst {_MOST_DOCUMENTS} of {len(documents):,})"
    rows = [
        [each.name, f"{each.tokens:,}", number(each.kl), f"{each.top1:.1%}"]
        for each in documents[:_MOST_DOCUMENTS]
    ]
    return Table(title, ["Document", "Tokens", "Mean KL", "Top-1"], rows)


def _by_position(candidate: CandidateResult) -> Table:
    rows = [
        [
            f"{each.first}–{each.last}" if each.first < each.last else str(each.first),
            f"{each.tokens:,}",
            number(each.kl.value),
            interval(each.kl),
        ]
        for each in candidate.by_position
    ]
    return Table("By position", ["Tokens of context", "Tokens", "Mean KL", _INTERVAL], rows)
