"""The models and the text of the benchmarks."""

import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from kullback.models.documents import read_text

REFERENCE = "HuggingFaceTB/SmolLM2-135M"
CANDIDATE = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = [document.content for document in read_text(None).documents]  # each fits one window


def load(name):
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


def tokenised(name, texts):
    tokenizer = AutoTokenizer.from_pretrained(name)
    return [tokenizer(text, return_tensors="pt", verbose=False).input_ids for text in texts]


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start
