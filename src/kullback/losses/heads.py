"""A model's output head, run forwards and backwards on one chunk of tokens after another."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kullback.arrays import tensors


class Head:
    """`inputs` are the hidden states, weight and bias; `gradients` are filled where given.

    `shape` is that of the largest chunk's logits, whose memory all chunks share.
    """

    def __init__(
        self,
        inputs: Sequence[Any],
        gradients: Sequence[Tensor | None],
        shape: tuple[int, int],
        scale: float,
        cap: float,
    ) -> None:
        (hidden, weight, bias), self.size = inputs, shape[1]
        self.hidden, self.weight = hidden.reshape(-1, hidden.shape[-1]), weight[: self.size]
        self.bias = None if bias is None else bias[: self.size]
        self.gradients, self.scale, self.cap = gradients, scale, cap
        # Sixteen bits would put a floor under the loss, and lose later chunks' parts of a sum.
        wide = torch.promote_types(weight.dtype, torch.float32)
        self.logits = tensors.empty(shape, wide, weight.device)
        self.widening = {"out_dtype": wide} if weight.is_cuda and weight.dtype != wide else {}
        self.columns = (self.weight if self.widening else self.weight.to(wide)).T
        learns = any(x is not None for x in gradients)
        self.slopes = tensors.empty(shape, weight.dtype, weight.device) if learns else None
        self.sums = [
            x if x is None or x.dtype == wide else torch.empty_like(x, dtype=wide)
            for x in gradients[1:]
        ]
        self.is_first = True
        if gradients[0] is not None:
            gradients[0].zero_()

    def forward(self, rows: Tensor) -> Tensor:
        """The logits of these tokens. The caller puts the loss's slopes in them into `slopes`."""
        self.states, self.logits = self.hidden[rows], self.logits[: len(rows)]
        self.slopes = None if self.slopes is None else self.slopes[: len(rows)]
        states = self.states.to(self.columns.dtype)
        logits = torch.mm(states, self.columns, out=self.logits, **self.widening)
        if self.bias is not None:
            logits += self.bias
        if self.cap:
            return logits.mul_(self.scale / self.cap).tanh_().mul_(self.cap)
        return logits if self.scale == 1 else logits.mul_(self.scale)

    def backward(self, rows: Tensor) -> None:
        if (slopes := self.slopes) is None:
            return
        if self.cap:
            slopes.addcmul_(slopes, self.logits.square_(), value=-1 / self.cap**2)
        if self.scale != 1:
            slopes *= self.scale
        if (of_hidden := self.gradients[0]) is not None:
            of_hidden.view_as(self.hidden)[rows] = slopes @ self.weight
        of_weight, of_bias = (x if x is None else x[: self.size] for x in self.sums)
        if of_weight is not None and (self.widening or of_weight.dtype == slopes.dtype):
            options = {"beta": 0 if self.is_first else 1, **self.widening}
            torch.addmm(of_weight, slopes.T, self.states, out=of_weight, **options)
        elif of_weight is not None:
            self._add(of_weight, slopes.T @ self.states)
        if of_bias is not None:
            self._add(of_bias, slopes.sum(0, dtype=of_bias.dtype))
        self.is_first = False

    def _add(self, total: Tensor, part: Tensor) -> None:
        (total.copy_ if self.is_first else total.add_)(part)

    def finish(self) -> None:
        for gradient, total in zip(self.gradients[1:], self.sums, strict=True):
            if gradient is not None and total is not None:
                total[self.size :] = 0
                gradient.copy_(total)
