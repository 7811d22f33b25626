"""A comparison from start to finish: check everything, run the reference, run each candidate."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kullback.measures import KL, Measure
from kullback.measures.catalogue import Measures, by_name
from kullback.models import preflight, sampling
from kullback.models.checkpoints import is_gguf
from kullback.models.corpus import Corpus
from kullback.models.documents import Text, read_text
from kullback.models.heads import split
from kullback.models.loading import loaded, release
from kullback.models.preflight import Candidate
from kullback.models.protocols import cut
from kullback.models.results import CandidateResult, ModelComparison, Protocol
from kullback.models.saved import SavedReference, open_reference, write_reference
from kullback.models.scoring import Task, score
from kullback.models.settings import Settings
from kullback.models.sources import Source, find_candidates, find_source, unwrapped
from kullback.models.statistics import paired_tests
from kullback.models.summary import passages, summarise
from kullback.models.tensor_stream import partial_path
from kullback.models.vocabulary import Vocabulary
from kullback.models.weights import fingerprint

type Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class _Job:
    """What the caller asked for, apart from the models."""

    text: Text | None
    measures: list[Measure]
    save_to: Path | None
    progress: Progress
    settings: Settings


def compare_models(
    reference: Any,
    candidates: Any = (),
    *,
    text: Any = None,
    measures: Measures = (),
    save_reference: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> ModelComparison:
    """How far each candidate's next-token distributions are from the reference's.

    A model is a hub name, a folder, a GGUF file, a PEFT adapter or a loaded model, and the
    `reference` may also be a saved one. A name may end in a variant, as in `"gpt2:bfloat16"`.
    `candidates` is one model, a list of them or a dict of them by name; a variant alone, such as
    `"int4"`, is the reference under it.

    `text` is a string of text, the `Path` of a plain or JSON Lines file, a list of chat messages,
    or a list of those; by default, the built-in text. `measures` adds to KL(reference ‖ candidate)
    others such as `"js"`. `save_reference` names a file in which to keep the reference's run, to
    use in its place later. `progress` is called with a step's name, the work done and its total.

    The other keywords choose what is scored: `protocol` (`"all"` or `"llama.cpp"`), `window` (the
    most tokens in a sequence), `max_tokens`, `samples` and `seed` (to draw sequences from the
    reference), and `tokenizer`. `dtype`, `device`, `batch_size` and `trust_remote_code` say how
    the models run.
    """
    if unknown := settings.keys() - {each.name for each in fields(Settings)}:
        raise TypeError(f"compare_models has no option {min(unknown)!r}")
    job = _Job(
        None if text is None else read_text(text),
        list(({"kl": KL} | by_name(measures or ())).values()),
        None if save_reference is None else Path(save_reference).expanduser(),
        progress or (lambda step, done, total: None),
        Settings(**settings),
    )
    if _is_saved(reference):
        return _against_saved(open_reference(Path(reference).expanduser()), candidates, job)
    return _against_model(find_source(reference, job.settings), candidates, job)


def _is_saved(reference: Any) -> bool:
    if not isinstance(reference, str | os.PathLike):
        return False
    path = Path(reference).expanduser()
    if path.suffix == ".partial" or (not path.exists() and partial_path(path).exists()):
        raise ValueError(f"{path} is unfinished; run the command that was saving it again")
    return path.is_file() and not is_gguf(path)


def _against_saved(saved: SavedReference, given: Any, job: _Job) -> ModelComparison:
    if job.save_to:
        raise ValueError(f"{saved.path} is a saved reference already")
    preflight.check_saved(saved, job.text, job.settings)
    sources = unwrapped(find_candidates(given, None, saved.model.name, job.settings))
    preflight.check_purpose(sources, job.save_to)
    try:
        candidates = preflight.matched(sources, saved.vocabulary, job.settings)
        preflight.check_context(sources, int(saved.corpus.lengths.max()))
    except ValueError as error:
        raise ValueError(f"the saved reference {saved.path} does not fit: {error}") from error
    del sources
    return _compare(saved, candidates, job)


def _against_model(source: Source, given: Any, job: _Job) -> ModelComparison:
    source = preflight.with_tokenizer(source, job.settings)
    source, *sources = unwrapped(
        [source, *find_candidates(given, source, source.name, job.settings)]
    )
    preflight.check_purpose(sources, job.save_to)
    vocabulary = Vocabulary.of(source.tokenizer, source.classes)
    candidates = preflight.matched(sources, vocabulary, job.settings)
    sequences = _plan_text(source, sources, job)
    del sources  # their tokenizers, tens of MB each, have done their work
    with TemporaryDirectory(prefix="kullback-", ignore_cleanup_errors=True) as scratch:
        path = job.save_to or Path(scratch) / "reference.safetensors"
        saved = _run_reference(source, sequences, vocabulary, path, job)
        release()
        return _compare(saved, candidates, job)


def _plan_text(
    reference: Source, candidates: list[Source], job: _Job
) -> Callable[[Any], tuple[Corpus, Protocol]]:
    """Check the text now, and return what gives its sequences once the reference is loaded."""
    writer = preflight.template_owner(job.text, [reference, *candidates])
    source = replace(reference, tokenizer=writer.tokenizer)
    if job.settings.samples:
        plan = sampling.plan(job.text, source, job.settings)
        preflight.check_context([reference, *candidates], plan.window)
        report = partial(job.progress, f"sampling from {source.name}")
        return lambda model: sampling.sample(model, source, plan, job.settings, report)
    corpus, protocol = cut(job.text or read_text(None), source, job.settings)
    if writer is not reference:
        protocol = replace(protocol, rule=f"{protocol.rule} The chat template is {writer.name}'s.")
    preflight.check_context([reference, *candidates], int(corpus.lengths.max()))
    return lambda model: (corpus, protocol)


def _run_reference(
    source: Source,
    sequences: Callable[[Any], tuple[Corpus, Protocol]],
    vocabulary: Vocabulary,
    path: Path,
    job: _Job,
) -> SavedReference:
    with loaded(source, job.settings) as (model, info):
        corpus, protocol = sequences(model)
        saved = SavedReference(path, info, protocol, corpus, vocabulary)
        write_reference(
            saved,
            split(source.name, model, corpus.longest()),
            fingerprint(model) if job.save_to else None,
            job.settings.batch_size,
            partial(job.progress, f"{source.name} (reference)"),
        )
    return saved


def _compare(saved: SavedReference, candidates: list[Candidate], job: _Job) -> ModelComparison:
    results = []
    for candidate in candidates:
        results.append(_run_candidate(saved, candidate, job))
        release()
    ranked = {each.name: each.token_kl for each in sorted(results, key=lambda each: each.kl.mean)}
    tests = paired_tests(ranked, saved.corpus.row_sequences)
    return ModelComparison(
        saved.model, saved.protocol, results, list(ranked), tests, passages(saved)
    )


def _run_candidate(saved: SavedReference, candidate: Candidate, job: _Job) -> CandidateResult:
    name, corpus = candidate.source.name, saved.corpus
    task = Task(candidate.classes, job.measures, job.settings.batch_size)
    with loaded(candidate.source, job.settings) as (model, info):
        parts = split(name, model, corpus.longest())
        scores = score(saved, parts, task, partial(job.progress, name))
    others = [measure.name for measure in job.measures[1:]]
    return summarise(saved, info, scores, others, candidate.notes)
