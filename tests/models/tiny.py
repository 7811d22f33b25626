"""Small random models, a tokenizer for them, and float64 answers to test against."""

import copy

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

from kullback.models import compare_models

TEXTS = [
    "The harbour froze that winter, and the boats stayed where they were until March.",
    "def area(r):\n    return 3.14159 * r * r",
    "Les feuilles tombent déjà. 秋が来た。",
]
SPECIAL = ["<s>", "</s>", "<|turn|>"]
CLASSES = len(SPECIAL) + 257
TEMPLATE = (
    "{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}</s>{{ '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant{{ '\n' }}{% endif %}"
)
SHAPE = {
    "vocab_size": CLASSES,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "initializer_range": 0.3,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": None,
}


def tokenizer(*, bos=False, template=TEMPLATE, reverse=False, special=SPECIAL):
    """One token for each byte, so that a test can count tokens by eye."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet(), reverse=reverse)
    tokens = {token: index for index, token in enumerate([*special, *alphabet, "ÿÿ"])}
    backend = Tokenizer(models.BPE(tokens, [("ÿ", "ÿ")]))  # GGUF needs a merge; no text has this
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(special)
    if bos:
        backend.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 0)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=template
    )


def model(kind="llama", seed=0, **changes):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(kind, **{**SHAPE, **changes})
    return transformers.AutoModelForCausalLM.from_config(config).eval()


@torch.no_grad()
def nudged(original, amount=0.02):
    torch.manual_seed(1)
    changed = copy.deepcopy(original)
    for parameter in changed.parameters():
        parameter += amount * torch.randn_like(parameter)
    return changed


def save(weights, folder, words=None):
    weights.save_pretrained(folder)
    (words or tokenizer()).save_pretrained(folder)
    return folder


@torch.no_grad()
def log_probabilities(weights, sequences, classes=CLASSES):
    """Of each token after a sequence's first, from the model's ordinary forward pass."""
    logits = [
        weights(input_ids=torch.tensor([each])).logits[0, -len(each) : -1] for each in sequences
    ]
    return torch.cat(logits)[:, :classes].double().log_softmax(-1)


def true_kl(reference, candidate, sequences=None):
    sequences = sequences or tokenizer()(TEXTS).input_ids
    log_p, log_q = (log_probabilities(each, sequences) for each in (reference, candidate))
    return (log_p.exp() * (log_p - log_q)).sum(-1).numpy()


def compare(reference, candidates=(), **options):
    """One sequence at a time, as in `true_kl`, so that both start from the same logits."""
    usual = {"text": TEXTS, "tokenizer": tokenizer(), "batch_size": 1}
    return compare_models(reference, candidates, **usual | options)


def scored_text(comparison):
    """The scored pieces of each sequence, joined."""
    return [
        "".join(piece for piece, row in zip(each.pieces, each.rows, strict=True) if row >= 0)
        for each in comparison.passages
    ]
