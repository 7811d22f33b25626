"""Each way to name a model, and each way to get it wrong."""

import copy
import json
import shutil
import weakref

import gguf
import peft
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from safetensors.torch import load_file, save_file
from torchao.quantization import Int8WeightOnlyConfig, quantize_

from benchmarks.models_gguf import write_gguf
from kullback.measures import FDivergence
from kullback.models import compare_models, loading
from kullback.models.variants import quantise
from tests.models import tiny


def check(result, reference, candidate):
    assert_allclose(result.token_kl, tiny.true_kl(reference, candidate), rtol=1e-5)


def lora(model, **options):
    config = peft.LoraConfig(task_type="CAUSAL_LM", r=2, init_lora_weights=False, **options)
    return peft.get_peft_model(model, config).eval()


def in_q8_0(weight):
    kind = gguf.GGMLQuantizationType.Q8_0
    return torch.from_numpy(gguf.dequantize(gguf.quantize(weight.numpy(), kind), kind))


def test_folders(reference, candidate, folders):
    (result,) = tiny.compare(*folders, tokenizer=None).candidates
    check(result, reference, candidate)
    assert result.size_bytes == (folders[1] / "model.safetensors").stat().st_size


def test_hub_names_with_a_revision_or_a_gguf_file(reference, candidate, folders, publish, tmp_path):
    write_gguf(candidate, tiny.tokenizer(), tmp_path / "f32.gguf")
    publish("owner/model", folders[0])
    publish("owner/model", folders[1], "tuned", "b" * 40)
    publish("owner/model-GGUF", tmp_path)
    names = ["owner/model@tuned", "owner/model-GGUF/f32.gguf"]
    comparison = tiny.compare("owner/model", names, tokenizer=None)
    for result in comparison.candidates:
        check(result, reference, candidate)
    revisions = (comparison.reference.revision, comparison.candidates[0].revision)
    assert revisions == ("a" * 40, "b" * 40)
    refused(reference, "owner/absent", "'owner/absent' not found")
    refused(reference, "owner/model-GGUF/q4.gguf", "q4.gguf' not found")


def test_sharded_weights(reference, candidate, tmp_path):
    candidate.save_pretrained(tmp_path, max_shard_size="20KB")
    check(tiny.compare(reference, tmp_path).candidates[0], reference, candidate)


def test_a_bfloat16_checkpoint_runs_in_float32(reference, tmp_path):
    tiny.save(reference.bfloat16(), tmp_path)
    comparison = tiny.compare(tmp_path, ["bfloat16", f"{tmp_path}:float32"])
    rounded, same = comparison.candidates
    assert (comparison.reference.dtype, rounded.dtype) == ("float32", "bfloat16")
    assert same.identical
    assert 1e-6 < rounded.kl.mean < 1e-2
    assert tiny.compare(tmp_path, tmp_path, dtype="auto").reference.dtype == "bfloat16"


@pytest.mark.parametrize("variant", ["bfloat16", "float16", "float64", "int4", "q5_1"])
def test_a_variant_is_the_same_from_memory_and_from_disk(reference, folders, variant):
    before = copy.deepcopy(reference.train().state_dict())
    loaded, stored = tiny.compare(reference, [variant, f"{folders[0]}:{variant}"]).candidates
    assert loaded.token_kl.tolist() == stored.token_kl.tolist()
    assert loaded.size_bytes == stored.size_bytes
    assert loaded.identical == (variant == "float64")
    assert reference.training
    torch.testing.assert_close(reference.state_dict(), before, rtol=0, atol=0)


def test_q8_0_rounds_the_body_as_gguf_does(reference):
    expected = copy.deepcopy(reference)
    for name, parameter in expected.named_parameters():
        if "proj" in name:
            parameter.data = in_q8_0(parameter.data)
    (result,) = tiny.compare(reference, "q8_0").candidates
    check(result, reference, expected)
    body = 4 * 32 * 32 + 3 * 32 * 64
    assert result.size_bytes == body * 34 / 32 + (result.parameters - body) * 4


@pytest.mark.parametrize(
    ("kind", "name", "input_axis"),
    [
        ("gpt2", "transformer.h.0.mlp.c_fc.weight", 0),
        ("mixtral", "model.layers.0.mlp.experts.down_proj", -1),
    ],
)
def test_int2_leaves_four_levels_in_each_group(kind, name, input_axis):
    model = tiny.model(kind)
    original = model.get_parameter(name).data.clone().movedim(input_axis, -1).flatten(0, -2)
    quantise(model, "int2", 4)
    rounded = model.get_parameter(name).data.movedim(input_axis, -1).flatten(0, -2)
    for before, after in zip(original, rounded, strict=True):
        levels = torch.linspace(before.min(), before.max(), 4)
        assert_allclose(after, levels[(before[:, None] - levels).abs().argmin(1)], atol=1e-6)


def test_gguf_as_candidate_and_as_reference(reference, tmp_path):
    words = tiny.tokenizer()
    exact = write_gguf(reference, words, tmp_path / "f32.gguf")
    quantised = write_gguf(reference, words, tmp_path / "Q8.GGUF", "Q8_0")
    expected = copy.deepcopy(reference)
    for parameter in expected.parameters():
        if parameter.ndim == 2:
            parameter.data = in_q8_0(parameter.data)
    (result,) = tiny.compare(exact, quantised, tokenizer=None).candidates
    check(result, reference, expected)
    assert result.size_bytes == quantised.stat().st_size
    assert tiny.compare(reference, exact).candidates[0].identical
    assert gguf.get_tensor_name_map is gguf.tensor_mapping.get_tensor_name_map


@pytest.mark.parametrize("targets", [["q_proj", "v_proj"], ["lm_head"]])
@pytest.mark.filterwarnings("ignore:Setting `save_embedding_layers`")
def test_an_adapter_folder(reference, folders, tmp_path, targets):
    base = transformers.AutoModelForCausalLM.from_pretrained(folders[0])
    adapted = lora(base, target_modules=targets)
    adapted.save_pretrained(tmp_path)
    result, quantised = tiny.compare(folders[0], [tmp_path, f"{tmp_path}:int8"]).candidates
    check(result, reference, adapted)
    assert quantised.kl.mean == pytest.approx(result.kl.mean, rel=0.1)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ({}, {"modules_to_save": ["embed_tokens", "lm_head"]}),
        ({"vocab_size": 320, "tie_word_embeddings": True}, {}),
    ],
)
@pytest.mark.filterwarnings("ignore:Setting `save_embedding_layers`", "ignore:Found unexpected")
def test_an_adapter_that_resized_the_vocabulary(tmp_path, shape, options):
    folder, words = tiny.save(tiny.model(**shape), tmp_path / "base"), tiny.tokenizer()
    words.add_special_tokens({"pad_token": "<pad>"})
    base = transformers.AutoModelForCausalLM.from_pretrained(folder)
    base.resize_token_embeddings(len(words), mean_resizing=False)
    adapted = lora(base, **options)
    adapter = tiny.save(adapted, tmp_path / "adapter", words)
    assert "adds 1 token" in tiny.compare(folder, adapter).candidates[0].notes[-1]
    assert tiny.compare(adapter, adapted, tokenizer=words).candidates[0].identical


def test_an_adapter_goes_on_the_revision_that_it_names(reference, folders, publish, tmp_path):
    publish("owner/model", folders[0])
    publish("owner/model", folders[1], "tuned", "b" * 40)
    base = transformers.AutoModelForCausalLM.from_pretrained("owner/model", revision="tuned")
    adapted = lora(base, revision="tuned")
    adapted.save_pretrained(tmp_path, save_embedding_layers=False)
    check(tiny.compare(reference, tmp_path).candidates[0], reference, adapted)


def test_an_adapter_that_lacks_weights(reference, folders, tmp_path):
    lora(transformers.AutoModelForCausalLM.from_pretrained(folders[0])).save_pretrained(tmp_path)
    file = tmp_path / "adapter_model.safetensors"
    save_file({key: each.clone() for key, each in load_file(file).items() if "q_" in key}, file)
    with pytest.raises(ValueError, match=r"missing adapter keys.*v_proj"):
        tiny.compare(reference, tmp_path)


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_the_size_counts_weights_that_are_not_parameters(reference, tmp_path):
    packed = torch.ao.quantization.quantize_dynamic(reference)
    packed.model.register_buffer("table", torch.zeros(1000, dtype=torch.uint8))
    comparison = tiny.compare(packed, reference, save_reference=tmp_path / "saved")
    saving = 3 * (4 * 32 * 32 + 3 * 32 * 64 + 32 * tiny.CLASSES)
    expected = comparison.candidates[0].size_bytes - saving + 1000
    assert comparison.reference.size_bytes == pytest.approx(expected, abs=100)


def test_a_base_model_that_peft_changed_in_place(reference):
    base = copy.deepcopy(reference)
    adapted = lora(base)
    result, quantised = tiny.compare(base, [adapted, "int8"]).candidates
    check(result, reference, adapted)
    check(tiny.compare(adapted, base).candidates[0], adapted, reference)
    assert quantised.kl == tiny.compare(reference, "int8").candidates[0].kl


def test_prompt_tuning(reference):
    config = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3)
    adapted = peft.get_peft_model(copy.deepcopy(reference), config).eval()
    check(tiny.compare(reference, adapted).candidates[0], reference, adapted)


def test_torchao(reference):
    quantised = copy.deepcopy(reference)
    quantize_(quantised, Int8WeightOnlyConfig())
    comparison = tiny.compare(reference, quantised)
    check(comparison.candidates[0], reference, quantised)
    assert comparison.candidates[0].size_bytes < 0.7 * comparison.reference.size_bytes


def test_torchao_quantises_nothing_in_the_body_of_gpt2():
    reference = tiny.model("gpt2")
    quantised = copy.deepcopy(reference)
    quantize_(quantised.transformer, Int8WeightOnlyConfig())
    (result,) = tiny.compare(reference, quantised).candidates
    assert result.identical
    assert "identical to the reference" in result.notes[0]


def test_a_device_map_that_offloads_the_head(reference, candidate, folders):
    places = {"model": "cpu", "lm_head": "disk"}
    check(tiny.compare(*folders, device=places).candidates[0], reference, candidate)


@pytest.mark.parametrize("device", ["cpu", {"model": "cpu", "lm_head": "disk"}])
def test_one_model_is_in_memory_at_a_time(folders, monkeypatch, device):
    weights, read = [], loading._read

    def watched(*arguments):
        assert not any(weight() is not None for weight in weights)
        model = read(*arguments)
        weights.extend(map(weakref.ref, model.parameters()))
        return model

    monkeypatch.setattr(loading, "_read", watched)
    assert len(tiny.compare(folders[0], [folders[1], "float16"], device=device).candidates) == 2


def test_padded_vocabularies(reference, candidate):
    padded = copy.deepcopy(candidate)
    padded.resize_token_embeddings(320, mean_resizing=False)
    check(tiny.compare(reference, padded).candidates[0], reference, padded)
    check(tiny.compare(padded, reference).candidates[0], padded, reference)


def test_a_candidate_with_a_token_of_its_own(reference, candidate, tmp_path):
    words = tiny.tokenizer()
    words.add_tokens(["<tool>"])
    candidate.resize_token_embeddings(len(words), mean_resizing=False)
    comparison = tiny.compare(
        reference, tiny.save(candidate, tmp_path, words), measures="reverse_kl"
    )
    sequences = words(tiny.TEXTS).input_ids
    log_p = tiny.log_probabilities(reference, sequences)
    log_q = tiny.log_probabilities(candidate, sequences, None)[:, :-1]
    (result,) = comparison.candidates
    assert_allclose(result.token_kl, (log_p.exp() * (log_p - log_q)).sum(-1), rtol=1e-5)
    assert comparison.to_dict()["candidates"][0]["measures"]["reverse_kl"]["mean"] == "inf"
    assert "adds 1 token" in result.notes[0]


def test_a_renamed_special_token(reference, folders, tmp_path):
    tiny.save(reference, tmp_path, tiny.tokenizer(special=["<s>", "</s>", "<|user|>"]))
    (result,) = compare_models(folders[0], tmp_path, text="Hello").candidates
    assert "renames 1 special token" in result.notes[1]


def refused(reference, candidate, message, error=ValueError, **options):
    """The error must come before the reference has run."""
    steps = []
    with pytest.raises(error, match=message):
        tiny.compare(reference, candidate, progress=lambda *step: steps.append(step), **options)
    assert steps == []


def test_different_tokenizers(reference, tmp_path):
    tiny.save(reference, tmp_path, tiny.tokenizer(reverse=True))
    refused(reference, tmp_path, "different tokenizers: id 3 is")
    refused(reference, tiny.model(vocab_size=200), "different tokenizers: it predicts 200")
    refused(tmp_path, reference, "the given tokenizer and the reference have different")
    refused(reference, reference, "comes without a tokenizer", tokenizer=None)


def test_missing_models(reference, folders, tmp_path):
    refused(reference, tmp_path / "absent", "absent' not found")
    refused(reference, "absent.gguf", "not found: there is no such file")
    refused(reference, tmp_path, "holds no model")
    refused(reference, f"{folders[0]}:int9", "unknown variant 'int9'")
    for near_miss in ("bf16", "fp8", "nf4", "int1", "Q4_K_M"):
        refused(reference, near_miss, f"unknown variant '{near_miss}'")
    refused("int4", reference, "the reference must be a model")
    refused(reference, None, "at least one candidate")
    refused(reference, [], "at least one candidate")
    refused(reference, [5], "not int", TypeError)
    refused(reference, reference.model, "LlamaModel is not a causal", TypeError)
    refused(reference, tiny.model("bert"), "not a causal language model")


def test_pickled_weights_are_never_loaded(reference, tmp_path):
    reference.config.save_pretrained(tmp_path)
    torch.save(reference.state_dict(), tmp_path / "pytorch_model.bin")
    refused(reference, tmp_path, "pickled")
    refused(tmp_path / "pytorch_model.bin", reference, "named by its folder")
    index = {"weight_map": dict.fromkeys(reference.state_dict(), "pytorch_model.bin")}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    refused(reference, tmp_path, "pickled")


def test_a_models_own_code_is_not_run_unasked(reference, folders, tmp_path):
    folder = shutil.copytree(folders[0], tmp_path / "custom")
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "own.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    refused(reference, folder, "trust_remote_code")
    assert not (tmp_path / "ran").exists()


def test_damaged_weights(reference, folders, tmp_path):
    file = shutil.copytree(folders[0], tmp_path / "damaged") / "model.safetensors"
    weights = {name: tensor.clone() for name, tensor in load_file(file).items()}
    del weights["model.norm.weight"]
    save_file(weights, file)
    with pytest.raises(ValueError, match=r"lack 1 of its weights, such as model\.norm"):
        tiny.compare(reference, file.parent)
    file.write_bytes(file.read_bytes()[:-10])
    refused(reference, file.parent, "model.safetensors is truncated or damaged")


@pytest.mark.parametrize("name", ["lm_head.weight", "model.norm.weight"])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_non_finite_logits(reference, candidate, name, value):
    candidate.get_parameter(name).data[3] = value
    refused(candidate, reference, "gives non-finite logits")
    with pytest.raises(ValueError, match="broken gives non-finite logits"):
        tiny.compare(reference, {"broken": candidate})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 1}, "window must be at least 2"),
        ({"batch_size": 1.5}, "batch_size must be a whole number"),
        ({"seed": None}, "seed must be a whole number"),
        ({"protocol": "half"}, "unknown protocol"),
        ({"dtype": "int8"}, "unknown dtype"),
        ({"device": "abacus"}, "device 'abacus' cannot be used"),
        ({"measures": ["kl2"]}, "kl2"),
        ({"measures": [FDivergence(lambda r, xp, n=n: n * (r - 1) ** 2) for n in (1, 2)]}, "two"),
        ({"samples": 2, "max_tokens": 5}, "scored whole"),
        ({"windows": 8}, "no option 'windows'"),
        ({"tokenizer": 5}, "tokenizer must be"),
    ],
)
def test_bad_options(reference, options, message):
    refused(reference, reference, message, (ValueError, TypeError), **options)
