"""The sum of a formula along rows, which are neither checked nor normalised."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kullback.engines.cpu.launch import Launch, Operand
from kullback.engines.rowwise import Rows
from kullback.measures.definition import Formula, Value


@dataclass(frozen=True)
class _Sum:
    formula: Formula
    parameter_count: int

    def __call__(self, rows: Rows, next_number: Callable[[], Value]) -> Value:
        parameters = [next_number() for _ in range(self.parameter_count)]
        return rows.sum(lambda *entries: (self.formula(rows.xp, *entries, *parameters),))[0]


def row_sums(
    formula: Formula, inputs: list[Operand], parameters: Sequence[float] = (), single: bool = False
) -> NDArray[np.float64]:
    """Σ formula(xp, *entries, *parameters) for each row of one or two inputs."""
    out = np.empty(inputs[0].size)
    numbers = np.array(parameters, float)
    Launch(_Sum(formula, len(parameters)), numbers, inputs, single).run(out)
    return out
