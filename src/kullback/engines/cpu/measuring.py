"""A measure over rows: the cheapest level of care first, and the next for the rows it declines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kullback.engines import rowwise
from kullback.engines.cpu.assembly import Plan, assemble
from kullback.engines.cpu.launch import Launch, Operand, for_one_row
from kullback.engines.cpu.memory import Storage
from kullback.engines.rowwise import Care, Kind, Rows
from kullback.measures import Edge, Measure
from kullback.measures.definition import Formula, Value


@dataclass(frozen=True)
class _Task:
    """A measure less its numbers, so that a whole family shares one kernel."""

    term: Formula
    finish: Formula | None
    rescue: Formula | None
    reads: Any
    parameter_count: int
    steep_edges: tuple[bool, bool]
    kind: Kind
    care: Care
    store: bool

    @property
    def is_rare(self) -> bool:
        return self.care == "careful"

    def __call__(self, rows: Rows, next_number: Callable[[], Value]) -> Value:
        numbers = [[next_number() for _ in Edge._fields] for _ in self.steep_edges]
        p_zero, q_zero = (
            Edge(limit, slope, growth if steep else 0.0)
            for (limit, slope, growth), steep in zip(numbers, self.steep_edges, strict=True)
        )
        parameters = tuple(next_number() for _ in range(self.parameter_count))
        measure = Measure(
            "", self.term, p_zero, q_zero, parameters, self.finish, self.rescue, self.reads
        )
        return rowwise.evaluate(rows, measure, self.kind, self.care, self.store)


class _Attempt(NamedTuple):
    task: _Task
    numbers: NDArray[np.float64]
    single: bool


@lru_cache(maxsize=256)
def _attempts(
    measure: Measure,
    kind: Kind,
    dtypes: tuple[np.dtype[Any], ...],
    tolerances: tuple[float, ...],
    store: bool,
) -> list[_Attempt]:
    floats = all(dtype.kind not in "iub" for dtype in dtypes)
    single = floats and all(dtype.itemsize <= 4 for dtype in dtypes) and not measure.needs_float64
    cares: list[Care] = ["careful"] if store else ["quick", "careful"]
    # Sixteen bits never sum closely enough to 1 to be trusted.
    trust = kind == "probs" and all(d.itemsize >= 4 for d in dtypes)
    if trust and not store:
        cares.insert(0, "trusting")
    numbers = np.array([*tolerances, *measure.p_zero, *measure.q_zero, *measure.parameters])
    formulas = (
        measure.term,
        measure.finish,
        measure.rescue,
        measure.reads,
        len(measure.parameters),
    )
    steep_edges = (measure.p_zero.steep, measure.q_zero.steep)
    return [
        _Attempt(
            _Task(*formulas, steep_edges, kind, care, store), numbers, single and care != "careful"
        )
        for care in cares
    ]


def values_of_rows(
    measure: Measure, inputs: list[Operand], kind: Kind, tolerances: tuple[float, ...]
) -> tuple[NDArray[np.float64], int]:
    """The value for each row, and the number of rows that are invalid and so NaN."""
    dtypes = tuple(x.array.dtype for x in inputs)
    first, *later = _attempts(measure, kind, dtypes, tolerances, False)
    out = np.empty(inputs[0].size)
    declined = Launch(first.task, first.numbers, inputs, first.single).run(out)
    for task, numbers, single in later:
        if not declined:
            break
        rows = np.flatnonzero(np.isnan(out))
        redone = np.empty(rows.size)
        declined = Launch(task, numbers, [x.rows(rows) for x in inputs], single).run(redone)
        out[rows] = redone
    return out, declined


def values(
    measure: Measure,
    arrays: list[NDArray[Any]],
    leading: tuple[int, ...],
    kind: Kind,
    tolerances: tuple[float, ...],
) -> tuple[NDArray[np.float64], int]:
    """As `values_of_rows`, for arrays whose last axis is the classes."""
    out, invalid = values_of_rows(
        measure, [Operand.of(x, leading) for x in arrays], kind, tolerances
    )
    return out.reshape(leading), invalid


def for_vectors(
    measure: Measure, arrays: list[NDArray[Any]], kind: Kind, tolerances: tuple[float, ...]
) -> Callable[[NDArray[Any], NDArray[Any]], Any]:
    """The first attempt alone, as a function of any short vectors that are laid out like these."""
    first, *_ = _attempts(measure, kind, tuple(x.dtype for x in arrays), tolerances, False)
    inputs = [Operand.of(x, ()) for x in arrays]
    return for_one_row(Launch(first.task, first.numbers, inputs, first.single))


def terms(
    measure: Measure,
    arrays: list[NDArray[Any]],
    leading: tuple[int, ...],
    kind: Kind,
    tolerances: tuple[float, ...],
    dtype: Any,
) -> NDArray[Any]:
    """Each class's term; NaN throughout an invalid row."""
    ((task, numbers, _),) = _attempts(
        measure, kind, tuple(x.dtype for x in arrays), tolerances, True
    )
    out = np.empty((*leading, arrays[0].shape[-1]), dtype)
    inputs = [Operand.of(x, leading) for x in arrays]
    Launch(task, numbers, inputs, False, Operand.of(out, leading)).run(np.empty(prod(leading)))
    return out


@lru_cache(maxsize=256)
def can_compile(measure: Measure) -> bool:
    """Whether a kernel can hold the measure. A user's formula may call what no kernel has."""
    if not measure.needs_float64:
        return True
    (attempt,) = _attempts(measure, "logits", (np.dtype(float),) * 2, (0.0, 0.0), True)
    try:
        assemble(Plan(attempt.task, "across", (Storage("float64", True),) * 2, False))
    except (AttributeError, TypeError, ValueError):
        return False
    return True
