"""Vectors of numbers whose Python operators write instructions, through an engine's builder.

Running a formula on them, once, writes its kernel. Nothing is reordered or fused behind the
formula's back, so compensated arithmetic holds and results do not depend on an optimiser.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

FLAG, I32, I64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)
F32, F64 = ir.FloatType(), ir.DoubleType()
_FINITE = ("<", np.inf), (">", -np.inf)


def _arithmetic(on_floats: str, on_integers: str = "", flipped: bool = False) -> Callable[..., Any]:
    def operator(self: Lanes, other: Any) -> Any:
        if hasattr(other, "slope"):  # a dual number, which knows how
            return NotImplemented
        a, b = matched(self, other)
        emit = getattr(self.builder, on_floats if a.is_float else on_integers)
        return self.wrap(emit(b.value, a.value) if flipped else emit(a.value, b.value))

    return operator


def _comparison(sign: str) -> Callable[..., Any]:
    def operator(self: Lanes, other: Any) -> Any:
        if hasattr(other, "slope"):
            return NotImplemented
        if self.is_float and isinstance(other, float) and (sign, other) in _FINITE:
            # LLVM would merge this with a test of the sign, into one that is slow without AVX-512.
            largest = float(np.finfo(np.float32 if self.element == F32 else float).max)
            return self <= largest if sign == "<" else self >= -largest
        a, b = matched(self, other)
        builder = self.builder
        on_floats = builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered
        return self.wrap((on_floats if a.is_float else builder.icmp_signed)(sign, a.value, b.value))

    return operator


class Lanes:
    """A vector in the making. A single lane stands for the same number in all of them."""

    __array_ufunc__ = None  # NumPy's scalars defer to these operators, and its functions refuse

    def __init__(self, builder: Any, value: ir.Value) -> None:
        self.builder, self.value = builder, value
        self.element, self.count = value.type.element, value.type.count
        self.is_float = self.element in (F32, F64)

    @classmethod
    def of_scalar(cls, builder: Any, scalar: ir.Value) -> Lanes:
        empty = ir.VectorType(scalar.type, 1)(ir.Undefined)
        return cls(builder, builder.insert_element(empty, scalar, I32(0)))

    def wrap(self, value: ir.Value) -> Lanes:
        return Lanes(self.builder, value)

    def constant(self, number: Any, element: ir.Type) -> Lanes:
        if element == F32:
            with np.errstate(over="ignore"):
                number = np.float32(number)
        number = float(number) if element in (F32, F64) else int(number)
        return self.wrap(ir.VectorType(element, 1)([number]))

    def pick(self, lanes: list[int]) -> Lanes:
        order = ir.VectorType(I32, len(lanes))(lanes if any(lanes) else None)
        return self.wrap(self.builder.shuffle_vector(self.value, self.value, order))

    def lane(self, index: int) -> ir.Value:
        return self.builder.extract_element(self.value, I32(index))

    def spread(self, count: int) -> Lanes:
        return self if count == self.count else self.pick([0] * count)

    def cast(self, instruction: str, element: ir.Type) -> Lanes:
        if element == self.element:
            return self
        emit = getattr(self.builder, instruction)
        return self.wrap(emit(self.value, ir.VectorType(element, self.count)))

    def to(self, element: ir.Type) -> Lanes:
        """The same floats in another precision."""
        return self.cast("fptrunc" if element == F32 else "fpext", element)

    def bits(self) -> Lanes:
        return self.cast("bitcast", I32 if self.element == F32 else I64)

    def as_float(self) -> Lanes:
        return self.cast("bitcast", F32 if self.element == I32 else F64)

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on a value; use xp.where")

    def __neg__(self) -> Lanes:
        return self.wrap(self.builder.fneg(self.value))

    def __invert__(self) -> Lanes:
        return self ^ True

    def __abs__(self) -> Lanes:
        return intrinsic("fabs", self)

    def __mul__(self, other: Any) -> Lanes:
        is_one = isinstance(other, float) and other == 1
        return self if is_one else _arithmetic("fmul", "mul")(self, other)

    def __pow__(self, exponent: Any) -> Lanes:
        from kullback.engines.tracing.elementary import pow  # which is built on this class

        return pow(self, exponent)

    __rmul__ = __mul__
    __add__ = __radd__ = _arithmetic("fadd", "add")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", flipped=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv"), _arithmetic("fdiv", flipped=True)
    __and__ = __rand__ = _arithmetic("", "and_")
    __or__ = __ror__ = _arithmetic("", "or_")
    __xor__ = _arithmetic("", "xor")
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "ashr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = _comparison("=="), _comparison("!=")


def matched(*operands: Any, beside: Lanes | None = None) -> list[Lanes]:
    """The operands in one type and width, which is at least that of `beside`.

    The narrowest float wins, so a row's float64 totals do not widen a float32 sweep.
    """
    vectors = [x for x in operands if isinstance(x, Lanes)]
    elements = [x.element for x in vectors] or [F64]
    element = F32 if F32 in elements else elements[0]
    vectors += [] if beside is None else [beside]
    count = max(x.count for x in vectors)
    return [
        (x.to(element) if isinstance(x, Lanes) else vectors[0].constant(x, element)).spread(count)
        for x in operands
    ]


def intrinsic(name: str, *operands: Any) -> Lanes:
    """An elementwise function whose operands and result have one type."""
    vectors = matched(*operands)
    first = vectors[0]
    return first.wrap(first.builder.elementwise(name, *(x.value for x in vectors)))
