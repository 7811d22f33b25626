"""The Inception Score: the exponential of the mutual information of image and predicted class."""

from math import exp
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kullback.arrays import conversion, dispatch
from kullback.arrays.inputs import Inputs, checked_kind
from kullback.arrays.mixtures import spread, widened
from kullback.engines.rowwise import Kind
from kullback.measures import ENTROPY
from kullback.measures.options import checked_integer

_BLOCK_ENTRIES = 1 << 17


def _on_host(outputs: Any) -> NDArray[Any]:
    outputs = conversion.as_array("outputs", outputs)
    if outputs.ndim != 2:
        raise ValueError(
            f"outputs must have the shape (samples, classes), not {tuple(outputs.shape)}"
        )
    return conversion.to_numpy(outputs)


class InceptionScore:
    """The score of a sample that arrives in batches, in memory that does not grow with it."""

    def __init__(self, *, kind: Kind | None = None) -> None:
        self.kind = checked_kind(kind)
        self.count = 0
        self._mixture = np.empty(0)
        self._information = 0.0

    def update(self, outputs: Any) -> None:
        """Add a classifier's outputs, `(samples, classes)`. A refused batch adds nothing."""
        outputs = _on_host(outputs)
        self._add(outputs, np.arange(len(outputs)))

    def compute(self) -> float:
        """The score of everything added so far."""
        if not self.count:
            raise ValueError("outputs is empty: the Inception Score needs at least one sample")
        return exp(self._information)

    def _add(self, outputs: NDArray[Any], chosen: NDArray[np.intp]) -> None:
        classes = outputs.shape[1]
        if self.count and classes != self._mixture.size:
            raise ValueError(
                f"outputs has {classes} classes, but earlier ones had {self._mixture.size}"
            )
        count, mixture, information = self.count, self._mixture, self._information
        step = _BLOCK_ENTRIES // max(classes, 1) or 1
        for start in range(0, len(chosen), step):
            block = outputs[chosen[start : start + step]]
            probs = self._probabilities(block, outputs)
            within, mean = spread(block, probs, np.full(len(block), 1 / len(block)), self.kind)
            # The information of two groups is that within each, plus that between their means.
            shares = np.array([count, len(block)]) / (count + len(block))
            means = np.stack([mixture if count else mean, mean])
            between, mixture = spread(means, means, shares, "counts")
            information = float(shares @ (information, within) + between)
            count += len(block)
        self.count, self._mixture, self._information = count, mixture, information

    def _probabilities(self, block: NDArray[Any], whole: NDArray[Any]) -> NDArray[np.float64]:
        try:
            return widened(Inputs({"outputs": block}, self.kind, -1))
        except ValueError:
            # Read whole, it fails again, and the error names the true row.
            dispatch.values(Inputs({"outputs": whole}, self.kind, -1), ENTROPY)
            raise


def inception_score(
    outputs: Any, *, kind: Kind | None = None, splits: int = 1, seed: int = 0
) -> float:
    """exp of the mean KL of each sample's class distribution from their average.

    `outputs` is `(samples, classes)`. With `splits`, the samples are shuffled by `seed` and the
    scores of that many groups are averaged; smaller groups score lower.
    """
    outputs = _on_host(outputs)
    if checked_integer("splits", splits) > max(len(outputs), 1):
        raise ValueError(f"splits must be a whole number from 1 to {len(outputs)}, not {splits!r}")
    order = np.arange(len(outputs))
    if splits > 1:
        np.random.default_rng(seed).shuffle(order)
    scores = []
    for group in np.array_split(order, splits):
        score = InceptionScore(kind=kind)
        score._add(outputs, group)
        scores.append(score.compute())
    return float(np.mean(scores))
