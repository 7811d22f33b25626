"""Every figure of a report, against float64 arithmetic on the models' ordinary logits."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy

from kullback.measures import KL
from kullback.models.heads import split
from kullback.models.scoring import compare_logits
from tests.models import tiny

EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
ARCHITECTURES = {
    "gpt2": {},
    "llama": {},
    "gemma2": {"head_dim": 16, "final_logit_softcapping": 3.0},
    "gemma3_text": {"head_dim": 16},
    "qwen2": {},
    "qwen3_moe": EXPERTS,
    "mixtral": {"num_local_experts": 4},
    "cohere": {"logit_scale": 0.7},
    "granite": {"logits_scaling": 3.0},
    "phi": {},  # its head has a bias
    "mamba": {},
}


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_token_kl_of_each_architecture(kind):
    reference = tiny.nudged(tiny.model(kind, **ARCHITECTURES[kind]))
    candidate = tiny.nudged(reference)
    changed, itself = tiny.compare(reference, [candidate, reference]).candidates
    assert_allclose(changed.token_kl, tiny.true_kl(reference, candidate), rtol=1e-5)
    assert (itself.kl.max, itself.identical, changed.identical) == (0, True, False)
    with torch.no_grad():
        assert split(kind, reference, np.arange(8)).width == 32


@pytest.mark.parametrize("amount", [1e-5, 1e-3, 1.0])
def test_token_kl_from_very_close_to_far(reference, amount):
    candidate = tiny.nudged(reference, amount)
    (result,) = tiny.compare(reference, candidate).candidates
    assert_allclose(result.token_kl, tiny.true_kl(reference, candidate), rtol=1e-5)


def test_summary_figures(reference, candidate):
    sequences = tiny.tokenizer()(tiny.TEXTS).input_ids
    p, q = (tiny.log_probabilities(m, sequences).exp().numpy() for m in (reference, candidate))
    true = np.concatenate([each[1:] for each in sequences])
    p_true, q_true = p[np.arange(len(true)), true], q[np.arange(len(true)), true]
    kl = entropy(p, q, axis=1)

    (result,) = tiny.compare(reference, candidate, measures=["js", "reverse_kl"]).candidates

    spread, change = result.kl, result.probability_change
    assert_allclose(
        [spread.mean, spread.median, spread.p90, spread.p99, spread.p999, spread.max],
        [kl.mean(), *np.percentile(kl, [50, 90, 99, 99.9, 100])],
        rtol=1e-5,
    )
    assert_allclose(result.measures["reverse_kl"].mean, entropy(q, p, axis=1).mean(), rtol=1e-5)
    assert_allclose(
        result.measures["js"].mean, (jensenshannon(p, q, axis=1) ** 2).mean(), rtol=1e-5
    )
    assert result.top1.value == pytest.approx(np.mean(p.argmax(1) == q.argmax(1)))
    in_top5 = (np.argsort(-q)[:, :5] == p.argmax(1)[:, None]).any(1)
    assert result.top5.value == pytest.approx(in_top5.mean())
    perplexities = np.exp([-np.log(p_true).mean(), -np.log(q_true).mean()])
    assert_allclose(
        [each.value for each in vars(result.perplexity).values()],
        [*perplexities, perplexities[1] / perplexities[0]],
        rtol=1e-6,
    )
    moved = q_true - p_true
    assert_allclose(
        [change.mean.value, change.rms, change.p1, change.p99],
        [moved.mean(), np.sqrt(np.mean(moved**2)), *np.percentile(moved, [1, 99])],
        rtol=1e-4,
    )


def test_breakdowns_and_worst_tokens(reference, candidate):
    texts = [tiny.TEXTS[1], tiny.TEXTS[0]]
    sequences = tiny.tokenizer()(texts).input_ids
    kls = [tiny.true_kl(reference, candidate, [each]) for each in sequences]

    (result,) = tiny.compare(reference, candidate, text=texts).candidates

    assert_allclose([each.kl for each in result.by_document], [kl.mean() for kl in kls], rtol=1e-5)
    assert sum(part.tokens for part in result.by_position) == sum(map(len, kls))
    for part in result.by_position:
        inside = np.concatenate([kl[part.first - 1 : part.last] for kl in kls])
        assert part.kl.value == pytest.approx(inside.mean(), rel=1e-5)
    document = np.argmax([kl.max() for kl in kls])
    position, worst = kls[document].argmax() + 1, result.worst_tokens[0]
    assert (worst.document, worst.position) == (f"text {document + 1}", position)
    assert texts[document][: position + 1].endswith(worst.context + worst.token)
    for model, guesses in ((reference, worst.reference), (candidate, worst.candidate)):
        best = tiny.log_probabilities(model, [sequences[document]])[position - 1].exp().topk(5)
        assert_allclose([guess.probability for guess in guesses], best.values, rtol=1e-5)


@pytest.mark.parametrize("batch_size", [None, 2, 100])
def test_batching_and_padding_change_only_rounding(reference, candidate, batch_size):
    (result,) = tiny.compare(reference, candidate, batch_size=batch_size).candidates
    assert_allclose(result.token_kl, tiny.true_kl(reference, candidate), rtol=1e-3)


def test_a_batch_with_more_rows_than_a_chunk(reference, candidate):
    texts = [text * 3 for text in tiny.TEXTS] * 4
    (result,) = tiny.compare(reference, candidate, text=texts, batch_size=12).candidates
    truth = tiny.true_kl(reference, candidate, tiny.tokenizer()(texts).input_ids)
    assert_allclose(result.token_kl, truth, rtol=1e-3)


def records(p, q):
    p, q = torch.as_tensor(p).float(), torch.as_tensor(q).float()
    return compare_logits(p, q, torch.zeros(len(p), dtype=int), [KL], ("p", "q"))


def test_ties_agree_whichever_token_comes_first():
    p = [[3, 3, 0, 0, 0, 0, 0], [0, 3, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, 3], [3, 3, 0, 0, 0, 0, 0]]
    q = [[0, 3, 0, 0, 0, 0, 0], [3, 3, 0, 0, 0, 0, 0], [5, 1, 1, 1, 1, 1, 1], [0, 0, 1, 1, 1, 1, 1]]
    scores = records(p, q)
    assert scores["top1"].tolist() == [True, True, False, False]
    assert scores["top5"].tolist() == [True, True, True, False]


@pytest.mark.parametrize("classes", [640, 1000, 50257])
def test_best_guesses_in_a_large_vocabulary(classes):
    torch.manual_seed(0)
    logits = torch.randn(20, classes)
    logits[0, -5:] += 10
    logits[1, 130:135] += 10
    guesses = records(logits, logits)["candidate"]["guesses"]
    assert guesses.tolist() == logits.argsort(descending=True)[:, :5].tolist()


def test_a_fragile_first_position_is_pointed_out(reference):
    candidate = tiny.nudged(reference, 1e-4)

    def disturb(module, inputs, states):
        states[:, 0] *= 2

    candidate.model.norm.register_forward_hook(disturb)
    (result,) = tiny.compare(reference, candidate).candidates
    assert "first prediction of each sequence holds 100%" in result.notes[0]
    assert [worst.position == 1 for worst in result.worst_tokens] == [True] * 2 + [False] * 8
