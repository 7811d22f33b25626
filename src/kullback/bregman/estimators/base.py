"""What the estimators share: their generator, and input checked as scikit-learn expects."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from kullback.bregman.catalogue import SquaredEuclidean
from kullback.bregman.generator import Generator, potential_of
from kullback.bregman.rows import checked_rows
from kullback.engines.portable.frameworks import is_lazy
from kullback.measures.generators.potential import Potential

_DEFAULT = SquaredEuclidean()
_controller = cache(ThreadpoolController)


@contextmanager
def on_own_threads() -> Iterator[None]:
    """Blocks are shared among threads, so each block's products should take only one."""
    with _controller().limit(limits=1, user_api="blas"):
        yield


class Estimator(BaseEstimator):  # type: ignore[misc]
    divergence: Generator | None
    _takes_sparse = True

    @property
    def _generator(self) -> Generator:
        return _DEFAULT if self.divergence is None else self.divergence

    @property
    def _potential(self) -> Potential:
        return potential_of(self._generator, "divergence")

    def _is_plain(self, X: Any, reset: bool) -> bool:
        """Whether scikit-learn's checks, which outlast a small search, have nothing to find."""
        plain = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.char in "fd"
        expected = plain and (reset or X.shape[1] == self.n_features_in_)
        return expected and not hasattr(self, "feature_names_in_")

    def _rows(self, X: Any, reset: bool = False) -> Any:
        if is_lazy(X):
            raise TypeError(f"{type(self).__name__} needs X in memory; pass X.compute()")
        if not reset:
            check_is_fitted(self)
        if self._is_plain(X, reset):
            self.n_features_in_: int = X.shape[1]
        else:
            X = validate_data(
                self,
                X,
                reset=reset,
                accept_sparse="csr" if self._takes_sparse else False,
                dtype=[np.float64, np.float32],
                allow_nd=self._potential.on_matrices,
                ensure_all_finite=False,
            )
        try:
            return checked_rows(self._potential, "X", X)
        except ValueError as error:
            if self._potential.domain.box.low >= 0 > X.min():  # scikit-learn looks for these words
                raise ValueError(f"Negative values in data: {error}") from None
            raise

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        box = getattr(self.divergence, "potential", SquaredEuclidean.definition).domain.box
        tags.input_tags.sparse = self._takes_sparse and box.admits(0.0)
        tags.input_tags.positive_only = box.low >= 0
        return tags
