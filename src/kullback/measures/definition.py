"""What a measure is: a term for one class, its limits at zero, and what becomes of the sum.

Formulas are written once, without branching on values, against a namespace `xp` that each engine
supplies. docs/architecture.md lists what it offers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

type Value = Any  # an array, or whatever stands for one while a kernel is compiled
type Namespace = Any
type Formula = Callable[..., Value]

# A term that grows as exp(y) has met its asymptote, to the last digit, at this y.
ASYMPTOTE = 40.0


class Pair(NamedTuple):
    """One class as a divergence's term sees it, each field accurate to its own last digits.

    `p` and `q` share an unknown factor, so a term must be homogeneous of degree one in them.
    """

    p: Value
    q: Value
    gap: Value  # p - q
    log_ratio: Value  # log(p / q)

    def swapped(self) -> Pair:
        return Pair(self.q, self.p, -self.gap, -self.log_ratio)


class Outcome(NamedTuple):
    """One class as an entropy's term sees it."""

    p: Value
    surprisal: Value  # -log q, or -log p where there is only one distribution


class Edge(NamedTuple):
    """How a term behaves where one of the two probabilities vanishes."""

    limit: Value  # the term, per unit of the other probability
    slope: Value = 0.0  # its derivative in the vanishing one; 0 stands for an infinite one
    growth: Value = 0.0  # g, if the term outgrows the other probability as exp(g |log_ratio|)

    @property
    def steep(self) -> bool:
        # While a kernel is compiled, a growth that is not zero is not a number yet.
        return not isinstance(self.growth, float) or self.growth > 0


class Logs(Protocol):
    """Reductions of `f(log max(p, q), log(p / q))` over the classes where p > 0.

    They serve values that a sum of terms cannot hold. An entropy has q = 1.
    """

    def largest(self, f: Formula, where_q_is_zero: Value) -> Value: ...

    def log_sum_exp(self, f: Formula, where_q_is_zero: Value) -> Value: ...


class Shortcut(NamedTuple):
    """A cheaper sum C for many pairs: total = C(p, q) - share C(p, p) - (1 - share) C(q, q).

    It cancels for close pairs, which are recomputed from the term. Give one of the two formulas.
    """

    share: float
    factors: Formula | None = None  # (xp, p, *parameters) -> lefts, rights; C = Σ left(p) right(q)
    summand: Formula | None = None  # (xp, p, q, *parameters) -> one class's part of C
    reversed: bool = False  # C is that of the measure with its arguments exchanged


@dataclass(frozen=True, repr=False)
class Measure:
    """A divergence or an entropy. Each formula takes `parameters` after its own arguments."""

    name: str
    term: Formula  # (xp, Pair or Outcome) -> one class's non-negative part of the total
    p_zero: Edge
    q_zero: Edge
    parameters: tuple[Value, ...] = ()
    finish: Formula | None = None  # (xp, total) -> the value, or NaN to ask for `rescue`
    rescue: Formula | None = None  # (xp, Logs) -> the value
    reads: Literal["pair", "outcome"] = "pair"
    nats: float = 1.0  # the value's unit is this power of a nat; 0 for a pure number
    symmetric: bool = False
    shortcut: Shortcut | None = None
    derivative: Formula | None = None  # (xp, Pair) -> the term's slopes in log p and log q
    needs_float64: bool = False  # the term itself may cancel, so float32 is not to be trusted
    balanced: tuple[bool, bool] = (False, False)  # whether a row's slopes in log p, log q sum to 0

    def __repr__(self) -> str:
        return f"<measure {self.name}>"

    def __hash__(self) -> int:
        return hash(self.name)  # every call looks its measure up, so this must be quick

    def but(self, **changes: Any) -> Measure:
        """A copy with some fields changed."""
        return Measure(**{**vars(self), **changes})

    def _become(self, definition: Measure) -> None:
        """Initialise a member of a family, such as `Renyi(2)`, from its definition."""
        Measure.__init__(self, **vars(definition))

    @property
    def steep(self) -> bool:
        """Whether the term grows as a power of the ratio, which magnifies its rounding."""
        return self.p_zero.steep or self.q_zero.steep


def polynomial(xp: Namespace, x: Value, coefficients: Sequence[Value]) -> Value:
    """c[0] + c[1] x + c[2] x² + ..., in two chains when it is long, which can run side by side."""
    if len(coefficients) > 5:
        evens, odds = (_horner(xp, x * x, coefficients[start::2]) for start in (0, 1))
        return xp.fma(odds, x, evens)
    return _horner(xp, x, coefficients)


def _horner(xp: Namespace, x: Value, coefficients: Sequence[Value]) -> Value:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = xp.fma(total, x, coefficient)
    return total


def series_near_zero(xp: Namespace, x: Value, series: Formula, elsewhere: Value) -> Value:
    """`series(x)` where x is so small that `elsewhere`, which cancels to order x², loses digits."""
    if not xp.uses_series:
        return elsewhere
    near = xp.abs(x) < xp.by_precision(x, single=1 / 2, double=1 / 16)
    return xp.where(near, series(xp.guard(near, x, 0.0)), elsewhere)


def family_name(family: str, parameter: float) -> str:
    """The name by which `resolve` finds a family's member again, such as "renyi:2"."""
    return f"{family}:{parameter!r}".removesuffix(".0")
