"""A formula and its slopes from one compiled kernel, as a step that PyTorch can differentiate."""

from typing import Any

import torch

from kullback.distributions.formulas import filled, numbers, on_arrays
from kullback.distributions.slopes import with_slope
from kullback.engines.cpu.elementwise import elementwise
from kullback.measures.definition import Formula, Namespace, Value


def _with_slopes(xp: Namespace, formula: Formula, variables: Any, *entries: Value) -> Value:
    # The compiler merges the steps that these runs have in common.
    runs = [with_slope(xp, formula, entries, variable) for variable in variables]
    return runs[0][0], *(slope for _, slope in runs)


class Compiled(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, formula: Formula, single: bool, *values: Any) -> Any:
        variables = tuple(i for i, needed in enumerate(context.needs_input_grad[2:]) if needed)
        results = elementwise(
            filled(_with_slopes, formula, variables), [*map(numbers, values)], single
        )
        result, *context.slopes = map(torch.from_numpy, results)
        context.formula, context.variables = formula, variables
        context.constants = [None if i in variables else x for i, x in enumerate(values)]
        context.save_for_backward(*(values[i] for i in variables))
        return result

    @staticmethod
    def backward(context: Any, outer: Any) -> tuple[Any, ...]:
        tracked = context.saved_tensors
        if torch.is_grad_enabled():  # higher derivatives need the formula's own graph
            tracked = [x.view_as(x) for x in tracked]
            by_place = dict(zip(context.variables, tracked, strict=True))
            values = [by_place.get(i, x) for i, x in enumerate(context.constants)]
            result = on_arrays(context.formula, *values)
            slopes = torch.autograd.grad(
                result, tracked, outer, create_graph=True, allow_unused=True
            )
        else:
            slopes = [
                (outer * slope).sum_to_size(x.shape)
                for slope, x in zip(context.slopes, tracked, strict=True)
            ]
        by_place = dict(zip(context.variables, slopes, strict=True))
        return None, None, *(by_place.get(i) for i in range(len(context.constants)))
