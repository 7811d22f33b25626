"""Samples as users hold them, checked and turned into columns of numbers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kullback.arrays.conversion import to_numpy
from kullback.engines.portable import frameworks

_PLAIN = np.dtype(np.float64), np.dtype(np.int64)
_ABSENT = ("NoneType", "NAType", "NaTType")
_KINDS = {"f": "numbers", "M": "dates", "m": "durations"} | dict.fromkeys("biu", "whole numbers")


class Table(NamedTuple):
    """The rows of one or more samples, end to end."""

    columns: NDArray[Any]  # (columns, rows); integers only if no column holds floats
    categorical: NDArray[np.bool_]  # the columns whose numbers only name categories
    sizes: tuple[int, ...]


def table_of(**samples: Any) -> Table:
    """Columns are matched by name where every sample has names, else by position."""
    table = _plain_table(samples) or _mixed_table(samples)
    columns, _, sizes = table
    if columns.dtype.kind == "f" and not np.isfinite(columns).all():
        row, column = np.argwhere(~np.isfinite(columns.T))[0].tolist()
        name, value = next(iter(samples)), columns[column, row]
        if row >= sizes[0]:
            name, row = list(samples)[1], row - sizes[0]
        names = [_column_names(sample) for sample in samples.values()]
        label = (names[0] if all(names) else range(len(columns)))[column]
        place = f"row {row}" + (f", column {label!r}" if len(columns) > 1 else "")
        raise ValueError(f"{name} is {value} at {place}; drop or fill such rows")
    return table


def _plain_table(samples: dict[str, Any]) -> Table | None:
    """A short way for NumPy's default arrays, whose estimate may take less time than the checks."""
    first = next(iter(samples.values()))
    for sample in samples.values():
        if type(sample) is not np.ndarray or sample.dtype not in _PLAIN:
            return None
        if sample.dtype != first.dtype or sample.shape[1:] != first.shape[1:]:
            return None
    blocks = [_array(name, sample) for name, sample in samples.items()]
    sizes = tuple([block.shape[1] for block in blocks])
    columns = np.empty((len(blocks[0]), sum(sizes)), first.dtype)
    return Table(np.concatenate(blocks, axis=1, out=columns), np.zeros(len(columns), bool), sizes)


def _mixed_table(samples: dict[str, Any]) -> Table:
    blocks = _matched_blocks(samples)
    joined = [
        _joined(dict(zip(blocks, parts, strict=True)))
        for parts in zip(*blocks.values(), strict=True)
    ]
    sizes = tuple(parts[0].shape[1] for parts in blocks.values())
    columns = joined[0][0] if len(joined) == 1 else np.concatenate([block for block, _ in joined])
    return Table(columns, np.array([flag for block, flag in joined for _ in block]), sizes)


def _matched_blocks(samples: dict[str, Any]) -> dict[str, list[NDArray[Any]]]:
    """Each sample's columns, in blocks that correspond."""
    names = [_column_names(sample) for sample in samples.values()]
    if all(names) and any(set(own) != set(names[0]) for own in names):
        lone = next(name for own in names for name in own if not all(name in x for x in names))
        raise ValueError(f"only one of the samples has the column {lone!r}; select those shared")
    blocks = {
        name: _blocks(name, sample, names[0] if all(names) else own)
        for (name, sample), own in zip(samples.items(), names, strict=True)
    }
    widths = {name: sum(map(len, parts)) for name, parts in blocks.items()}
    if len(set(widths.values())) > 1:
        told = " and ".join(f"{name} has {width}" for name, width in widths.items())
        raise ValueError(f"samples need the same columns, with an observation a row, but {told}")
    if len({len(parts) for parts in blocks.values()}) > 1:
        return {name: [x[None] for part in parts for x in part] for name, parts in blocks.items()}
    return blocks


def _column_names(sample: Any) -> list[Any]:
    if isinstance(sample, np.ndarray):
        return list(sample.dtype.names or ())
    return list(getattr(sample, "column_names", getattr(sample, "columns", ())))


def _blocks(name: str, sample: Any, columns: list[Any]) -> list[NDArray[Any]]:
    """Arrays of (columns, rows), each of one type."""
    if len(set(columns)) < len(columns):
        repeated = next(column for column in columns if columns.count(column) > 1)
        raise ValueError(f"{name} has more than one column named {repeated!r}")
    if columns:
        return [_array(name, sample[column]) for column in columns]
    array = _array(name, sample)
    return [column[None] for column in array] if array.dtype == object else [array]


def _array(name: str, sample: Any) -> NDArray[Any]:
    if type(sample) is not np.ndarray:
        sample = _converted(name, sample)
    if sample.ndim not in (1, 2) or sample.size == 0:
        raise ValueError(
            f"{name} must be a vector of observations or a table with one in each row, "
            f"but its shape is {sample.shape}"
        )
    return sample.reshape(len(sample), -1).T


def _converted(name: str, sample: Any) -> NDArray[Any]:
    if isinstance(sample, Mapping | Iterator | str | bytes | set):
        raise TypeError(
            f"{name} must be a list, array or frame of observations, not a {type(sample).__name__}"
        )
    if hasattr(sample, "toarray"):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
    if np.ma.isMaskedArray(sample) and np.ma.is_masked(sample):
        raise ValueError(f"{name} has masked entries; drop or fill such rows")
    try:
        array = to_numpy(sample) if frameworks.is_torch(sample) else np.asarray(sample)
    except ValueError as error:
        raise ValueError(f"the rows of {name} must be of equal length: {error}") from None
    if array.dtype.kind in "US" and isinstance(sample, list | tuple):
        return np.asarray(sample, dtype=object)  # NumPy would turn numbers among them into text
    if getattr(getattr(sample, "dtype", None), "name", "") == "category":
        return _Categories.of(array)
    return array


class _Categories(np.ndarray):
    """Values that are declared to be categories, even if they are numbers."""

    @classmethod
    def of(cls, array: NDArray[Any]) -> NDArray[Any]:
        return array.astype(object).view(cls)


def _joined(parts: dict[str, NDArray[Any]]) -> tuple[NDArray[Any], bool]:
    """One block of all the samples, and whether it holds categories."""
    declared = any(isinstance(part, _Categories) for part in parts.values())
    arrays = [_natural(name, part) for name, part in parts.items()]
    kinds = {_kind(array) for array in arrays}
    if len(kinds) > 1 and not declared and kinds != {"whole numbers", "numbers"}:
        told = " and ".join(
            f"{name} holds {_kind(x)}" for name, x in zip(parts, arrays, strict=True)
        )
        raise TypeError(f"a column must be of one type in both samples, but {told}")
    if declared or kinds == {"categories"}:
        return np.array([_codes(parts, column) for column in range(len(arrays[0]))]), True
    if kinds <= {"dates", "durations"}:
        times = np.concatenate(arrays, axis=1)
        ticks = times.view(np.int64)
        return np.where(np.isnat(times), np.nan, ticks - ticks.max()), False
    shape = (len(arrays[0]), sum(array.shape[1] for array in arrays))
    block = np.empty(shape, np.int64 if kinds == {"whole numbers"} else np.float64)
    return np.concatenate(arrays, axis=1, out=block, casting="unsafe"), False


def _kind(array: NDArray[Any]) -> str:
    if array.dtype.type.__name__ == "bfloat16":
        return "numbers"
    return _KINDS.get(array.dtype.kind, "categories")


def _natural(name: str, part: NDArray[Any]) -> NDArray[Any]:
    """Python's numbers and dates as NumPy's."""
    if part.dtype.kind == "c":
        raise TypeError(f"{name} is complex; give its real and imaginary parts as two columns")
    if part.dtype != object:
        return part
    types = set(map(type, part.flat))
    if any(kind.__name__ in _ABSENT for kind in types):
        raise _missing(name, part)
    if all(hasattr(kind, "timestamp") for kind in types):
        return np.array([[time.timestamp() * 1e6 for time in part.flat]]).astype("datetime64[us]")
    if all(hasattr(kind, "toordinal") for kind in types):
        return part.astype("datetime64[D]")
    if all(issubclass(kind, Real | Decimal) for kind in types):
        numbers = np.array(part.tolist())
        return numbers.astype(float) if numbers.dtype == object else numbers
    return part


def _missing(name: str, part: NDArray[Any]) -> ValueError:
    absent = [type(value).__name__ in _ABSENT or value != value for value in part.flat]
    return ValueError(f"{name} has no value at row {absent.index(True)}; drop or fill such rows")


def _codes(parts: dict[str, NDArray[Any]], column: int) -> NDArray[np.int64]:
    known: dict[Any, int] = defaultdict(count().__next__)
    codes = []
    for name, part in parts.items():
        try:
            codes.append(np.fromiter(map(known.__getitem__, part[column].tolist()), np.int64))
        except TypeError as error:
            raise TypeError(f"{name} must hold numbers or categories: {error}") from None
        if any(value != value for value in known):
            raise _missing(name, part)
    return np.concatenate(codes)
