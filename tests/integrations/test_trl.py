"""Our trainers beside TRL's own, through real training steps."""

import re
from pathlib import Path
from types import SimpleNamespace

import peft
import pytest
import torch
import trl
from torch import distributed
from torch.distributed.tensor import Shard, distribute_tensor
from torch.testing._internal.distributed.fake_pg import FakeStore
from trl.experimental import gkd

import kullback as kb
from kullback.integrations.trl import DistillationTrainer, GKDTrainer
from tests.integrations.training import build, train, words
from tests.models import tiny

THEIRS = {DistillationTrainer: trl.DistillationTrainer, GKDTrainer: gkd.GKDTrainer}
both = pytest.mark.parametrize("ours", THEIRS, ids=["distillation", "gkd"])


def assert_same(run, expected, tolerance=2e-5):
    assert "eval_loss" in run.logs[-1]
    assert run.logs == [pytest.approx(log, rel=tolerance) for log in expected.logs]
    errors = (run.gradients - expected.gradients).norm(dim=1) / expected.gradients.norm(dim=1)
    assert errors.max() < tolerance


def assert_follows_trl(ours, setting, tolerance=2e-5):
    """`setting` makes new models each time."""
    assert_same(*(train(build(cls, **setting())) for cls in (ours, THEIRS[ours])), tolerance)


@both
@pytest.mark.parametrize(
    ("beta", "measure"), [(0, "kl"), (0.3, kb.JensenShannon(0.3)), (1, "reverse_kl")]
)
def test_beta_and_its_measure_train_as_trl_does(ours, beta, measure):
    config = {"temperature": 1.7}
    expected = train(build(THEIRS[ours], config=config | {"beta": beta}))
    assert_same(train(build(ours, config=config | {"beta": beta})), expected)
    assert_same(train(build(ours, config=config, measure=measure)), expected)


def with_bias(seed):
    model = tiny.model("phi", seed)
    torch.nn.init.normal_(model.lm_head.bias)
    return model


def capped(seed, cap):
    return tiny.model("gemma2", seed, head_dim=16, final_logit_softcapping=cap)


def with_frozen_head():
    return {"peft_config": peft.LoraConfig(init_lora_weights=False, task_type="CAUSAL_LM")}


SETTINGS = {
    "biases": lambda: {"student": with_bias(0), "teacher": with_bias(1)},
    "caps and tied heads": lambda: {"student": capped(0, 2.0), "teacher": capped(1, 3.0)},
    "scales": lambda: {
        "student": tiny.model("granite", logits_scaling=2.0),
        "teacher": tiny.model("cohere", 1, logit_scale=1.5),
    },
    "padded head": lambda: {"student": tiny.model(unpadded_vocab_size=250)},
    "two teachers": lambda: {"teacher": {"a": tiny.model(seed=1), "b": capped(2, 3.0)}},
    "lora": with_frozen_head,
    "checkpointing": lambda: {"config": {"activation_checkpointing": True}},
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_what_changes_the_loss_through_the_heads(setting):
    assert_follows_trl(DistillationTrainer, SETTINGS[setting])


@pytest.mark.parametrize("config", [{"lmbda": 0}, {"lmbda": 1}, {"lmbda": 0, "seq_kd": True}])
def test_each_source_of_text_in_gkd(config):
    assert_follows_trl(GKDTrainer, lambda: {"config": config})


@both
def test_mixed_precision(ours):
    config = {"bf16": True, "max_steps": 1, "learning_rate": 0}
    assert_follows_trl(ours, lambda: {"config": config}, tolerance=2e-2)


@both
def test_a_teacher_in_bfloat16(ours):
    assert_follows_trl(ours, lambda: {"teacher": tiny.model(seed=1).bfloat16()})


def batch(kept):
    """For either trainer: four tokens of prompt, then five of which `kept` are in the loss."""
    ids = torch.randint(3, 250, (2, 9), generator=torch.Generator().manual_seed(0))
    ones = torch.ones_like(ids)
    return {
        "input_ids": ids,
        "attention_mask": ones,
        "labels": torch.cat([-100 * ones[:, :4], ids[:, 4:].where(kept, -100)], 1),
        "prompt_ids": ids[:, :4],
        "prompt_mask": ones[:, :4],
        "completion_ids": ids[:, 4:],
        "completion_mask": ones[:, 4:],
        "tool_mask": kept.long(),
    }


@both
def test_a_measure_that_trl_lacks_on_masked_tokens(ours):
    student, teacher = tiny.model(), tiny.model(seed=1)
    trainer = build(ours, student, teacher, measure="squared_hellinger")
    inputs = batch(kept := torch.tensor([[1, 0, 0, 1, 1], [0, 1, 1, 1, 0]]).bool())
    p, q = (
        model(inputs["input_ids"]).logits[:, 3:-1][kept].double().softmax(-1)
        for model in (teacher, student)
    )
    expected, loss = (1 - (p * q).sqrt().sum(-1)).mean(), trainer.compute_loss(student, inputs)
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    (truth,) = torch.autograd.grad(expected, student.lm_head.weight)
    loss.backward()
    assert (student.lm_head.weight.grad - truth).norm() < 1e-5 * truth.norm()
    assert all(x.grad is None for x in teacher.parameters())


@both
def test_a_batch_with_no_tokens_gives_zero(ours):
    trainer = build(ours, measure="js")
    loss = trainer.compute_loss(trainer.model, batch(torch.zeros(2, 5, dtype=torch.bool)))
    loss.backward()
    assert loss == 0
    assert not any(x.grad.any() for x in trainer.model.parameters())


def test_accumulation_does_not_change_the_result():
    def run(size, steps):
        config = {"per_device_train_batch_size": size, "gradient_accumulation_steps": steps}
        return train(build(GKDTrainer, config=config | {"lmbda": 0}, measure="kl"))

    assert_same(run(2, 3), run(6, 1))


@both
def test_beta_may_change_between_steps(ours):
    trainers = [build(cls) for cls in (ours, THEIRS[ours])]
    losses = []
    for trainer in trainers:
        trainer.beta = 0.8
        losses.append(trainer.compute_loss(trainer.model, batch(torch.ones(2, 5).bool())).item())
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)


@both
def test_a_wrong_measure_is_refused_at_once(ours):
    with pytest.raises(ValueError, match="unknown measure 'KL'"):
        ours("a model that is never loaded", measure="KL")
    with pytest.raises(ValueError, match=r"measure is kl, but beta=0.3 asks for js:0.3"):
        build(ours, config={"beta": 0.3}, measure="kl")
    assert build(ours, config={"beta": 0.0}, measure="kl").measure.name == "kl"


def test_heads_that_fsdp_has_split_are_gathered():
    student, teacher = with_bias(0), with_bias(1)
    trainer, inputs = build(DistillationTrainer, student, teacher), batch(torch.ones(2, 5).bool())
    expected = trainer.compute_loss(student, inputs)
    (truth,) = torch.autograd.grad(expected, student.lm_head.weight)
    distributed.init_process_group("fake", rank=0, world_size=1, store=FakeStore())
    try:
        mesh = distributed.init_device_mesh("cpu", (1,))
        for head in (student.lm_head, teacher.lm_head):
            head.weight, head.bias = (
                # An older fake process group scatters nothing.
                torch.nn.Parameter(distribute_tensor(x, mesh, [Shard(0)], src_data_rank=None))
                for x in (head.weight, head.bias)
            )
        (loss := trainer.compute_loss(student, inputs)).backward()
    finally:
        distributed.destroy_process_group()
    assert loss == expected
    assert torch.equal(student.lm_head.weight.grad.to_local(), truth)


def test_zero_stage_3_is_refused():
    trainer = build(DistillationTrainer)
    trainer.args.deepspeed_plugin = SimpleNamespace(zero_stage=3)
    with pytest.raises(ValueError, match="ZeRO stage 3"):
        trainer.compute_loss(trainer.model, batch(torch.ones(2, 5).bool()))


def test_a_trl_that_would_skip_the_measure_is_refused(monkeypatch):
    monkeypatch.setattr(trl.DistillationTrainer, "_compute_loss", lambda *_: None)
    with pytest.raises(RuntimeError, match="the loss cannot be replaced"):
        build(DistillationTrainer, measure="js").train()


def test_the_manual_trains_stand_ins():
    page = (Path(__file__).parents[2] / "docs/trl.md").read_text("utf-8")
    (example,) = re.findall(r"^```py\n(.*?)^```", page, re.S | re.M)
    for seed, name in enumerate(re.findall(r'model="(.*)"', example)):
        tiny.save(tiny.model(seed=seed), name, words())  # a folder comes before the hub
    exec(example, scope := {})
    trainer = scope["trainer"]
    assert (trainer.state.global_step, trainer.measure.name) == (2, "squared_hellinger")
    assert not torch.equal(trainer.model.lm_head.weight.cpu(), tiny.model().lm_head.weight)
