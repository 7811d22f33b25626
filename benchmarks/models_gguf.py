"""Writing a Llama model of transformers as a GGUF file, for the benchmark and the tests."""

import json

import gguf
import torch


def write_gguf(model, tokenizer, path, kind="F32"):
    """Every matrix is stored as `kind`, such as "Q8_0". The tokenizer is byte-level BPE."""
    writer = gguf.GGUFWriter(path, "llama")
    _add_shape(writer, model.config)
    _add_tokenizer(writer, tokenizer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    for name, weight in model.named_parameters():
        weight = weight.detach().float()
        if "q_proj" in name or "k_proj" in name:
            weight = _interleaved(weight, model.config.head_dim)
        stored = gguf.GGMLQuantizationType[kind if weight.ndim == 2 else "F32"]
        data = gguf.quantize(weight.numpy(), stored)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), data, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _interleaved(weight, head_size):
    """llama.cpp rotates neighbouring coordinates; transformers pairs the halves of a head."""
    first, second = weight.unflatten(0, (-1, head_size)).chunk(2, dim=1)
    return torch.stack([first, second], dim=2).flatten(0, 2)


def _add_shape(writer, config):
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])


def _add_tokenizer(writer, tokenizer):
    tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    special = tokenizer.get_added_vocab()
    kinds = [
        gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens
    ]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
