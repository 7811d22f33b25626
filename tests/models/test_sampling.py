from itertools import product

import numpy as np
import pytest
import torch
from scipy import stats

from kullback.models.saved import open_reference
from tests.models import tiny


def drawn(model, path, **options):
    tiny.compare(model, save_reference=path, **{"text": None, "batch_size": None} | options)
    corpus = open_reference(path).corpus
    return [each.tolist() for each in np.split(corpus.tokens, corpus.starts[1:-1])]


def test_samples_ignore_the_models_own_generation_settings(tmp_path):
    model = tiny.model(initializer_range=0.1)
    model.generation_config.update(
        do_sample=True, top_k=2, temperature=0.3, suppress_tokens=list(range(100))
    )
    samples = drawn(model, tmp_path / "saved", samples=5000, window=2, batch_size=5000)
    expected = tiny.log_probabilities(model, [[0, 0]])[0].exp().numpy() * 5000
    counts = np.bincount([tokens[1] for tokens in samples], minlength=tiny.CLASSES)
    assert stats.chisquare(counts, expected).pvalue > 0.01
    assert model.generation_config.top_k == 2


def test_sums_estimate_the_kl_of_whole_sequences():
    """With five likely tokens, one of which ends the text, every sequence can be listed."""
    reference = tiny.model("phi", initializer_range=0.15)
    reference.lm_head.bias.data[5:] = -50
    candidate = tiny.nudged(reference, 0.1)
    truth = 0.0
    for rest in {path[: [*path, 1].index(1) + 1] for path in product(range(5), repeat=3)}:
        log_p, log_q = (
            tiny.log_probabilities(model, [[0, *rest]])[range(len(rest)), rest].sum()
            for model in (reference, candidate)
        )
        truth += float(log_p.exp() * (log_p - log_q))
    options = {"text": None, "samples": 3000, "window": 4, "batch_size": 1000}
    estimate = tiny.compare(reference, candidate, **options).candidates[0].sequence_kl
    assert abs(estimate.value - truth) < estimate.high - estimate.low  # four standard errors
    assert estimate.high - estimate.low < 0.1 * truth


def test_only_the_seed_changes_the_samples(reference, tmp_path):
    options = {"text": ["Hi", "A longer prompt"], "samples": 5, "window": 24}
    state = torch.get_rng_state()
    first = drawn(reference, tmp_path / "a", **options)
    assert torch.equal(state, torch.get_rng_state())
    assert drawn(reference, tmp_path / "b", batch_size=1, **options) == first
    assert drawn(reference, tmp_path / "c", seed=1, **options) != first


def test_prompts_are_read_but_not_scored(reference):
    text = ["Once", {"messages": [{"role": "user", "content": "Hi"}]}]
    comparison = tiny.compare(reference, "int8", text=text, samples=3, window=30)
    unscored = [
        "".join(piece for piece, row in zip(each.pieces, each.rows, strict=True) if row < 0)
        for each in comparison.passages
    ]
    assert unscored == ["Once", "<|turn|>user\nHi</s>\n<|turn|>assistant\n", "Once"]


def test_a_prompt_that_fills_the_window(reference):
    with pytest.raises(ValueError, match="leaves no room"):
        tiny.compare(reference, "int8", text="abcdef", samples=1, window=6)
