"""Arithmetic without rounding error."""

from kullback.measures.definition import Value

LOG_2_HIGH, LOG_2_LOW = 355 / 512, -2.1219444005469058e-4  # multiples of the first are exact


def two_difference(a: Value, b: Value) -> tuple[Value, Value]:
    """The rounded a - b, and what the rounding lost."""
    rounded = a - b
    taken = a - rounded
    return rounded, (a - (rounded + taken)) + (taken - b)


def leading_part(x: Value, dropped_bits: int) -> Value:
    """x rounded to fewer bits. Its products are exact, so fusing them with a sum cannot harm it."""
    shifted = x * 2.0**dropped_bits
    return (shifted + x) - shifted


def shifted_difference(a: Value, b: Value, shift: Value, shift_error: Value) -> Value:
    """a - b - (shift + shift_error). A large shift does not round away the digits that remain."""
    difference, error = two_difference(a, b)
    return (difference - shift) + (error - shift_error)
