"""Dicts and pandas objects, whose classes are matched by label rather than by position."""

import sys
from collections.abc import Callable, Mapping
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np


class Labels(NamedTuple):
    """The labels of aligned inputs, and how to put them back on a result."""

    classes: Any
    rows: Any  # those of a DataFrame's distributions, else None
    as_dict: bool

    def on_values(self, values: Any) -> Any:
        if self.rows is None or values.ndim != 1:
            return values
        return sys.modules["pandas"].Series(values, index=self.rows)

    def on_terms(self, terms: Any, transposed: bool) -> Any:
        if self.as_dict and terms.ndim == 1:
            return dict(zip(self.classes, terms.tolist(), strict=True))
        if self.as_dict:
            return [self.on_terms(row, False) for row in (terms.T if transposed else terms)]
        pandas = sys.modules["pandas"]
        if terms.ndim == 1:
            return pandas.Series(terms, index=self.classes)
        if terms.ndim != 2:
            return terms
        if transposed:
            return pandas.DataFrame(terms, index=self.classes, columns=self.rows)
        return pandas.DataFrame(terms, index=self.rows, columns=self.classes)


def _is_pandas(x: Any, type_name: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(x, getattr(pandas, type_name))


def is_labelled(x: Any) -> bool:
    return isinstance(x, Mapping) or _is_pandas(x, "Series") or _is_pandas(x, "DataFrame")


def holds_labelled(x: Any) -> bool:
    """Whether x is a list of distributions with labels."""
    is_nested = isinstance(x, (list, tuple)) and len(x) > 0 and not isinstance(x[0], (int, float))
    return is_nested and any(is_labelled(row) for row in x)


def last_labels(x: Any) -> list[Any] | None:
    """A dict's keys, a Series's index or a DataFrame's columns."""
    return list(x if isinstance(x, Mapping) else x.axes[-1]) if is_labelled(x) else None


def in_order(name: str, x: Any, labels: Any) -> Any:
    """x in the order of `labels`, if both have any. A dict gives the list of its values."""
    own = last_labels(x)
    if own is not None and labels is not None and own != (labels := list(labels)):
        if len(own) != len(set(own)) or set(own) != set(labels):
            raise ValueError(
                f"the labels of {name} do not match; pass an array to match by position"
            )
        x = (
            {key: x[key] for key in labels}
            if isinstance(x, Mapping)
            else x.reindex(labels, axis=x.ndim - 1)
        )
    return list(x.values()) if isinstance(x, Mapping) else x


def in_one_order(**given: Any) -> list[Any]:
    """Each in the order of the first that has labels."""
    labels = next(filter(None, map(last_labels, given.values())), None)
    return [in_order(name, x, labels) for name, x in given.items()]


def align(
    inputs: dict[str, Any], absent: float, axis: int, match_rows: bool
) -> tuple[dict[str, Any], Labels]:
    """The inputs as arrays over the union of their classes. A class one lacks is `absent` there."""
    if lists := {name: x for name, x in inputs.items() if holds_labelled(x)}:
        rows = {name: {f"{name}[{i}]": row for i, row in enumerate(x)} for name, x in lists.items()}
        flat = {
            key: row for name, x in inputs.items() for key, row in rows.get(name, {name: x}).items()
        }
        flat, labels = align(flat, absent, axis, match_rows)
        for name, keys in rows.items():
            flat[name] = np.stack([flat[key] for key in keys], -1 if axis in (0, -2) else 0)
        return {name: flat[name] for name in inputs}, labels
    labelled = {name: x for name, x in inputs.items() if is_labelled(x)}
    dicts = [name for name, x in labelled.items() if isinstance(x, Mapping)]
    if dicts and (plain := [name for name in inputs if name not in labelled]):
        raise TypeError(
            f"{dicts[0]} is a dict but {plain[0]} has no labels to match it by; "
            "give both as dicts, or both as arrays"
        )
    if len(dicts) == len(labelled):
        return _align_dicts(inputs, absent)

    pandas, transposed = sys.modules["pandas"], axis in (0, -2)
    tables = {name: pandas.Series(x) if name in dicts else x for name, x in labelled.items()}
    tables = {name: x.T if transposed else x for name, x in tables.items()}
    classes = _common({name: x.axes[-1] for name, x in tables.items()}, _union)
    frames = {name: x.index for name, x in tables.items() if x.ndim == 2}
    shared = _common(frames, _same_rows) if frames and match_rows else None

    aligned = dict(inputs)
    for name, table in tables.items():
        if shared is not None and table.ndim == 2 and not table.index.equals(shared):
            table = table.reindex(shared)
        values = _numbers(name, table)
        if not table.axes[-1].equals(classes):
            places = table.axes[-1].get_indexer(classes)
            values = np.where(places >= 0, values[..., places], absent)
        aligned[name] = values.T if transposed else values
    return aligned, Labels(classes, shared, as_dict=False)


def _align_dicts(inputs: dict[str, Any], absent: float) -> tuple[dict[str, Any], Labels]:
    """Each dict adds its new labels at the end, so the earlier ones need only be padded."""
    known: list[Any] = []
    rows = {}
    for name, x in inputs.items():
        new = dict(x)
        rows[name] = [*map(new.pop, known, repeat(absent)), *new.values()]
        known += new
    for row in rows.values():
        row += [absent] * (len(known) - len(row))
    return rows, Labels(known, None, as_dict=True)


def _common(indexes: dict[str, Any], merge: Callable[[Any, Any], Any]) -> Any:
    common, *others = indexes.values()
    if all(common.equals(other) for other in others):
        return common
    for name, index in indexes.items():
        if not index.is_unique:
            repeated = index[index.duplicated()][0]
            raise ValueError(
                f"{name} has the label {repeated!r} more than once, so it cannot be matched; "
                "sum the repeats, or pass arrays to match by position"
            )
        common = merge(common, index)
    return common


def _union(first: Any, second: Any) -> Any:
    return first.append(second[first.get_indexer(second) < 0])


def _same_rows(first: Any, second: Any) -> Any:
    if len(unmatched := first.symmetric_difference(second, sort=False)):
        raise ValueError(
            f"only one of the DataFrames has a distribution labelled {unmatched[0]!r}; "
            "select the ones they share, or pass arrays to match by position"
        )
    return first


def _numbers(name: str, table: Any) -> Any:
    values = table.to_numpy()
    try:
        return table.to_numpy(float, na_value=np.nan) if values.dtype == object else values
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"{name} must hold numbers ({error}); for a sample of categories, "
            'pass its value_counts() with kind="counts"'
        ) from None
