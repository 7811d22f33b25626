"""A closed form's slope in one of its arguments, from the formula itself."""

from collections.abc import Sequence

from kullback.engines.rowwise.duals import Dual, DualNamespace, slope_of, value_of
from kullback.measures.definition import Formula, Namespace, Value


class _Namespace(DualNamespace):
    """What closed forms need beyond a measure's term, in which every argument varies."""

    def guard(self, needed: Value, x: Value, harmless: Value) -> Value:
        return self.where(needed, x, harmless)  # PyTorch may differentiate the slope in turn

    def detach(self, x: Value) -> Value:
        return value_of(x)

    def round(self, x: Value) -> Value:
        return self.base.round(value_of(x))

    def exp_and_expm1(self, x: Value) -> tuple[Value, Value]:
        return super().exp_and_expm1(x) if isinstance(x, Dual) else self.base.exp_and_expm1(x)

    def product_difference(self, a: Value, b: Value, c: Value, d: Value) -> Value:
        value = self.base.product_difference(*map(value_of, (a, b, c, d)))
        return Dual(self.base, value, slope_of(a * b - c * d))


def with_slope(
    xp: Namespace, formula: Formula, arguments: Sequence[Value], variable: int
) -> tuple[Value, Value]:
    """`formula(xp, *arguments)`, and its derivative in the argument at that place."""
    given = list(arguments)
    one = xp.where(given[variable] > 0, 1.0, 1.0)
    given[variable] = Dual(xp, given[variable], one)
    result = formula(_Namespace(xp), *given)
    return value_of(result), slope_of(result) * one
