from pathlib import Path
from types import SimpleNamespace

import peft
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from kullback.models import compare_models
from tests.models import tiny

VERSION_1 = Path(__file__).with_name("version-1")


@pytest.fixture
def saved(reference, tmp_path):
    path = tmp_path / "saved.safetensors"
    tiny.compare(reference, save_reference=path)
    return path


def test_it_stands_in_for_the_reference(reference, candidate, saved):
    direct, later = (tiny.compare(each, [candidate, reference]) for each in (reference, saved))
    assert later.to_dict() == direct.to_dict()
    assert later.candidates[1].kl.max == 0
    assert compare_models(saved, reference, batch_size=3).candidates[0].kl.max < 1e-9


def test_it_holds_states_and_the_head_once(reference, saved):
    tensors = load_file(saved)
    assert tensors["states"].shape == (len(tiny.true_kl(reference, reference)), 32)
    assert torch.equal(tensors["head.weight"], reference.lm_head.weight)
    assert saved.stat().st_size < tensors["states"].nbytes + tensors["head.weight"].nbytes + 5000


def clamped(model):
    """A cap that the configuration does not declare, and that this text's logits never reach."""
    model.lm_head.register_forward_hook(lambda module, inputs, logits: logits.clamp(max=15))
    return model


def with_bfloat16_head(model):
    model.lm_head.bfloat16()
    model.model.norm.register_forward_hook(lambda module, inputs, states: states.bfloat16())
    return model


def rounding_inside_the_head(model):
    model.lm_head.register_forward_hook(lambda module, inputs, logits: logits.half().float())
    return model


@pytest.mark.parametrize(
    ("change", "width"),
    [
        (torch.nn.Module.bfloat16, 32),
        (torch.nn.Module.half, 32),
        (with_bfloat16_head, 32),
        (clamped, tiny.CLASSES),
        (rounding_inside_the_head, tiny.CLASSES),
    ],
)
def test_logits_are_kept_whole_only_where_the_head_cannot_give_them(
    reference, candidate, tmp_path, change, width
):
    reference, path = change(reference), tmp_path / "saved"
    tiny.compare(reference, save_reference=path)
    assert load_file(path)["states"].shape[1] == width
    changed, itself = tiny.compare(path, [candidate, reference]).candidates
    assert_allclose(changed.token_kl, tiny.true_kl(reference, candidate), rtol=1e-5)
    assert itself.kl.max == 0


def interrupt(reference, path):
    def progress(step, done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tiny.compare(reference, save_reference=path, progress=progress)
    return Path(f"{path}.partial")


@pytest.mark.parametrize(
    ("kept_bytes", "batches"), [(None, 2), (-7, 2), (3000, 3), (20, 3), (0, 3)]
)
def test_an_interrupted_run_resumes(reference, saved, tmp_path, kept_bytes, batches):
    path, steps = tmp_path / "again.safetensors", []
    partial = interrupt(reference, path)
    partial.write_bytes(partial.read_bytes()[:kept_bytes])
    with pytest.raises(ValueError, match=r"again\.safetensors is unfinished"):
        compare_models(path, reference)
    tiny.compare(reference, save_reference=path, progress=lambda *step: steps.append(step))
    assert len(steps) == batches + 1
    assert path.read_bytes() == saved.read_bytes()
    assert not partial.exists()


def test_a_last_batch_torn_by_a_power_cut_is_redone(reference, saved, tmp_path):
    partial = interrupt(reference, tmp_path / "again")
    partial.write_bytes(partial.read_bytes()[:-4096] + bytes(4096))
    tiny.compare(reference, save_reference=tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_a_run_that_the_disk_cannot_hold_does_not_start(reference, saved, tmp_path, monkeypatch):
    disk, path = SimpleNamespace(free=saved.stat().st_size - 1), tmp_path / "again"
    monkeypatch.setattr("shutil.disk_usage", lambda folder: disk)
    with pytest.raises(ValueError, match="more than is free in"):
        tiny.compare(reference, save_reference=path)
    assert list(tmp_path.iterdir()) == [saved]
    disk.free += 1
    tiny.compare(reference, save_reference=path)
    assert path.read_bytes() == saved.read_bytes()


def test_another_model_does_not_resume_it(reference, tmp_path):
    partial = interrupt(reference, tmp_path / "saved")
    before = partial.read_bytes()
    reference.model.norm.weight.data[0] += 1e-3
    with pytest.raises(ValueError, match=r"saved\.partial exists and was not saved from this"):
        tiny.compare(reference, save_reference=tmp_path / "saved")
    assert partial.read_bytes() == before


def test_the_same_weights_under_another_configuration_are_another_model(reference, saved):
    other = tiny.model(rope_parameters={"rope_type": "default", "rope_theta": 50.0})
    torch.testing.assert_close(other.state_dict(), reference.state_dict())
    with pytest.raises(ValueError, match="was not saved from this model"):
        tiny.compare(other, other, save_reference=saved)


def test_an_adapters_scale_is_part_of_its_identity(tmp_path):
    def save(alpha):
        config = peft.LoraConfig(lora_alpha=alpha, init_lora_weights=False)
        tiny.compare(peft.get_peft_model(tiny.model(), config), save_reference=tmp_path / "saved")

    save(8)
    save(8)
    with pytest.raises(ValueError, match="was not saved from this model"):
        save(16)


def test_offloaded_weights_are_part_of_the_identity(reference, tmp_path):
    options = {"device": {"model": "cpu", "lm_head": "disk"}, "save_reference": tmp_path / "saved"}
    tiny.compare(tiny.save(reference, tmp_path / "model"), **options)
    tiny.compare(tmp_path / "model", **options)
    reference.lm_head.weight.data[0] += 1
    with pytest.raises(ValueError, match="was not saved from this model"):
        tiny.compare(tiny.save(reference, tmp_path / "model"), **options)


def test_max_tokens_must_ask_for_the_saved_tokens(reference, saved, tmp_path):
    assert compare_models(saved, reference, max_tokens=5000).protocol.tokens == 160
    short = tiny.compare(reference, save_reference=tmp_path / "short", max_tokens=20)
    assert "stops at token 20" in short.protocol.rule
    assert compare_models(tmp_path / "short", reference, max_tokens=20).protocol.tokens == 20
    for path, limit in [(saved, 20), (tmp_path / "short", 5000)]:
        with pytest.raises(ValueError, match=f"not {limit}; leave max_tokens out"):
            compare_models(path, reference, max_tokens=limit)


def test_an_existing_file_is_reused_or_left_alone(reference, candidate, saved, tmp_path):
    before = saved.stat().st_mtime_ns
    assert tiny.compare(reference, reference, save_reference=saved).candidates[0].identical
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    for model, path, options in [
        (candidate, saved, {}),
        (reference, saved, {"window": 9}),
        (reference, notes, {}),
    ]:
        with pytest.raises(ValueError, match=f"{path.name} exists"):
            tiny.compare(model, save_reference=path, **options)
    assert (saved.stat().st_mtime_ns, notes.read_text()) == (before, "mine")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-100], "is a truncated saved reference"),
        (lambda data: data[:50], "is a truncated saved reference"),
        (lambda data: b"", "is a truncated saved reference"),
        (lambda data: data[:-100] + bytes(8) + data[-92:], "is damaged"),
        (lambda data: data.replace(b'"version": "1"', b'"version": "2"'), "has version 2"),
    ],
)
def test_a_damaged_file_is_refused_by_name(reference, saved, damage, message):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ValueError, match=rf"saved\.safetensors {message}"):
        compare_models(saved, reference)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": "Other words."}, "was made from another text"),
        ({"window": 64}, "has window=512, not 64"),
        ({"protocol": "llama.cpp"}, "has protocol=all"),
        ({"samples": 3}, "has samples=None"),
        ({"save_reference": "again"}, "is a saved reference already"),
    ],
)
def test_a_mismatch_is_refused_by_name(reference, saved, options, message):
    with pytest.raises(ValueError, match=rf"saved\.safetensors {message}"):
        compare_models(saved, reference, **options)


def test_other_misuses(reference, saved, tmp_path):
    other = tiny.save(reference, tmp_path / "other", tiny.tokenizer(reverse=True))
    with pytest.raises(ValueError, match=r"saved\.safetensors .* different tokenizers"):
        compare_models(saved, other)
    with pytest.raises(ValueError, match="as in LlamaForCausalLM:int8"):
        compare_models(saved, "int8")
    save_file({"weight": torch.zeros(2)}, tmp_path / "weights.safetensors")
    with pytest.raises(ValueError, match="is not a saved reference"):
        compare_models(tmp_path / "weights.safetensors", reference)


def test_version_1_still_opens():
    """The file holds this text as read by the stored model. Never write it again."""
    path, folder = VERSION_1 / "reference.safetensors", VERSION_1 / "model"
    with safe_open(path, "pt") as file:
        assert file.metadata()["version"] == "1"
    reference = AutoModelForCausalLM.from_pretrained(folder)
    candidate = tiny.nudged(reference, 0.1)
    changed, itself = compare_models(path, [candidate, reference], text=tiny.TEXTS).candidates
    assert_allclose(changed.token_kl, tiny.true_kl(reference, candidate), rtol=1e-3)
    assert itself.kl.max < 1e-9
