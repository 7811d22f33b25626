"""Short, real training runs of tiny models, by TRL's trainers or by ours."""

import random
from typing import NamedTuple

import torch
import transformers
import trl
from datasets import Dataset
from trl.experimental import gkd

from tests.models import tiny

CHATS = [
    [{"role": "user", "content": text[:length]}, {"role": "assistant", "content": text[-length:]}]
    for text, length in zip(tiny.TEXTS * 2, (3, 9, 5, 12, 2, 7), strict=True)
]
USUAL = {
    "output_dir": "out",
    "use_cpu": True,
    "bf16": False,
    "max_steps": 2,
    "per_device_train_batch_size": 2,
    "gradient_accumulation_steps": 2,
    "activation_checkpointing": False,
    "optim": "sgd",
    "learning_rate": 0.02,
    "max_grad_norm": 0,
    "logging_steps": 1,
    "save_strategy": "no",
    "report_to": "none",
    "disable_tqdm": True,
}


def words():
    tokenizer = tiny.tokenizer()
    tokenizer.pad_token, tokenizer.padding_side = "<s>", "left"
    return tokenizer


def build(cls, student=None, teacher=None, config=None, **keywords):
    """The student stops at any of many tokens, so its completions differ in length."""
    student = student or tiny.model()
    student.generation_config.eos_token_id = list(range(1, 60))
    teacher = teacher or tiny.model(seed=1, hidden_size=48)
    if issubclass(cls, gkd.GKDTrainer):
        args = gkd.GKDConfig(**USUAL | {"max_new_tokens": 4} | (config or {}))
        columns = {"messages": CHATS}
    else:
        args = trl.DistillationConfig(**USUAL | {"max_completion_length": 4} | (config or {}))
        columns = {"prompt": [chat[:1] for chat in CHATS]}
        if isinstance(teacher, dict):
            columns["teacher_id"] = [*teacher] * 3
    data = Dataset.from_dict(columns)
    given = {"train_dataset": data, "eval_dataset": data.select(range(2))}
    return cls(student, teacher, args, processing_class=words(), **given, **keywords)


class Run(NamedTuple):
    logs: list[dict]
    gradients: torch.Tensor  # a row for each step


def train(trainer):
    gradients = []

    class Recorder(transformers.TrainerCallback):
        def on_pre_optimizer_step(self, *_, model, **__):
            trained = [x.grad.flatten() for x in model.parameters() if x.requires_grad]
            gradients.append(torch.cat(trained).float())

    trainer.add_callback(Recorder())
    random.seed(0)
    trainer.train()
    trainer.evaluate()
    names = ("loss", "entropy", "jsd")
    logs = [
        {name: value for name, value in log.items() if name.endswith(names)}
        for log in trainer.state.log_history
    ]
    return Run(logs, torch.stack(gradients))
