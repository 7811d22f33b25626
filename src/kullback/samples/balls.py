"""Exact distances to the nearest neighbours, from a k-d tree that 32 points walk together.

SciPy's tree takes one point at a time, and several times as long.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from kullback.samples.cells import divide
from kullback.samples.compiling import compiled, helper

FARTHEST = 10  # the last neighbour sought
_LEAF = 32


@compiled("f8[:, ::1](f8[:, ::1], b1[::1])", fastmath={"nnan", "nsz", "contract"})
def squared_radii(points: Any, asked: Any) -> Any:
    """Row k has each asked point's squared distance to its kth nearest, of (columns, points)."""
    order, spans, boxes = _plant(points)
    places = [place for place in range(len(order)) if asked[order[place]]]
    radii, best = np.empty((FARTHEST + 1, len(order))), np.empty((FARTHEST + 1) * _LEAF)
    group, squares = np.empty((len(points), _LEAF)), np.empty(_LEAF)
    for start in range(0, len(places), _LEAF):
        size, waiting, best[:] = min(_LEAF, len(places) - start), [1], np.inf
        for column in range(len(points)):
            for i in range(size):
                group[column, i] = points[column, order[places[start + i]]]
        while waiting:
            node = waiting.pop()
            if not _reaches(group, size, boxes[node, :, 0], boxes[node, :, 1], best, squares):
                continue
            if 2 * node < len(spans):
                nearer = 2 * node + (places[start] >= spans[2 * node + 1, 0])
                waiting.append(nearer ^ 1)
                waiting.append(nearer)
                continue
            for point in order[spans[node, 0] : spans[node, 1]]:
                if _reaches(group, size, points[:, point], points[:, point], best, squares):
                    for i in range(size):  # an insertion sort without branches
                        square = squares[i]
                        for rank in range(FARTHEST + 1):
                            held = best[rank * _LEAF + i]
                            best[rank * _LEAF + i], square = min(held, square), max(held, square)
        for rank in range(FARTHEST + 1):
            for i in range(size):
                radii[rank, order[places[start + i]]] = best[rank * _LEAF + i]
    return radii


@register_jitable(forceinline=True, fastmath={"nnan", "nsz", "contract"})
def _reaches(group: Any, size: int, lows: Any, highs: Any, best: Any, squares: Any) -> bool:
    """Fill in the group's squared distances to a box, and tell whether any is among its best."""
    for i in range(size):
        squares[i] = 0
    for column in range(len(group)):
        low, high = lows[column], highs[column]
        for i in range(size):
            squares[i] += (min(max(group[column, i], low), high) - group[column, i]) ** 2
    nearer = 0
    for i in range(size):
        nearer += squares[i] < best[FARTHEST * _LEAF + i]
    return nearer > 0


@helper
def _plant(points: Any) -> tuple[Any, Any, Any]:
    """The points' order, and each node's span of it and box. Node j divides into 2j and 2j + 1."""
    order, leaves = np.arange(points.shape[1]), 1
    while leaves * _LEAF < len(order):
        leaves *= 2
    spans, boxes = np.empty((2 * leaves, 2), np.intp), np.empty((2 * leaves, len(points), 2))
    spans[1, 0], spans[1, 1] = 0, len(order)
    for node in range(1, 2 * leaves):
        start, end = spans[node, 0], spans[node, 1]
        for column in range(len(points)):
            low, high = np.inf, -np.inf
            for point in order[start:end]:
                low, high = min(low, points[column, point]), max(high, points[column, point])
            boxes[node, column, 0], boxes[node, column, 1] = low, high
        if node < leaves:
            middle = start + (end - start + _LEAF - 1) // (2 * _LEAF) * _LEAF  # whole leaves
            divide(points, order[start:end], middle - start)
            spans[2 * node], spans[2 * node + 1] = (start, middle), (middle, end)
    return order, spans, boxes
