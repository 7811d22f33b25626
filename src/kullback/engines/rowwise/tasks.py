"""What an engine is asked for, and the part of that which a kernel's code depends on."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any, Literal, NamedTuple

from kullback.engines.rowwise.evaluation import Care, Evaluation, Terms
from kullback.engines.rowwise.gradient import Gradient
from kullback.engines.rowwise.rows import Kind, Rows
from kullback.measures.definition import Edge, Formula, Measure, Value

Output = Literal["values", "terms"] | int  # a number asks for the gradient in that input as well


class Job(NamedTuple):
    """A measure, and how to read its inputs."""

    measure: Measure
    kind: Kind
    tolerances: tuple[float, ...]  # how far from 1 each input may sum, as probabilities
    temperature: float = 1.0  # which divides logits

    def task(self, care: Care, output: Output) -> Task:
        measure = self.measure
        formulas = measure.term, measure.finish, measure.rescue, measure.derivative, measure.reads
        sizes = len(measure.parameters), (measure.p_zero.steep, measure.q_zero.steep)
        kind: Kind = "logits" if self.kind == "logits" else "probs"
        return Task(*formulas, measure.balanced, *sizes, kind, self.temperature != 1, care, output)

    def numbers(self) -> list[float]:
        """Those that the task reads as it runs, in its order."""
        edges = (*self.measure.p_zero, *self.measure.q_zero)
        # To a kernel, counts are probabilities that may have any sum.
        tolerances = [inf if self.kind == "counts" else x for x in self.tolerances]
        return [*tolerances, 1 / self.temperature, *edges, *self.measure.parameters]


def evaluate(rows: Rows, measure: Measure, kind: Kind, care: Care, output: Output) -> Value:
    if isinstance(output, int):
        return Gradient(rows, measure, kind, care, side=output).run()
    return (Terms if output == "terms" else Evaluation)(rows, measure, kind, care).run()


@dataclass(frozen=True)
class Task:
    """A job less its numbers, so that a whole family of measures shares one kernel."""

    term: Formula
    finish: Formula | None
    rescue: Formula | None
    derivative: Formula | None
    reads: Any
    balanced: tuple[bool, bool]
    parameter_count: int
    steep_edges: tuple[bool, bool]
    kind: Kind
    tempered: bool
    care: Care
    output: Output

    @property
    def compact(self) -> bool:
        """Few values need care, so that kernel had best be short rather than quick."""
        return self.care == "careful" and self.output != "terms"

    def __call__(self, rows: Rows, next_number: Callable[[], Value]) -> Value:
        rows.tolerances = [next_number() for _ in range(rows.inputs)]
        sharpness = rows.narrow(next_number())
        rows.sharpness = sharpness if self.tempered else 1.0
        edges = [Edge(*(next_number() for _ in Edge._fields)) for _ in self.steep_edges]
        p_zero, q_zero = (
            edge if steep else edge._replace(growth=0.0)
            for edge, steep in zip(edges, self.steep_edges, strict=True)
        )
        parameters = tuple(next_number() for _ in range(self.parameter_count))
        formulas = self.finish, self.rescue, self.reads
        slopes: dict[str, Any] = {"derivative": self.derivative, "balanced": self.balanced}
        measure = Measure("", self.term, p_zero, q_zero, parameters, *formulas, **slopes)
        return evaluate(rows, measure, self.kind, self.care, self.output)
