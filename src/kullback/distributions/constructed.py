"""The two kinds of distribution that SciPy lacks: batches of normals, and mixtures of anything."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special, stats

from kullback.arrays.conversion import checked_weights
from kullback.distributions import draws, objects
from kullback.distributions.domains import FINITE, NON_NEGATIVE, common_shape
from kullback.distributions.formulas import can_look, numbers, widened
from kullback.distributions.matrices import covariance as forms
from kullback.distributions.matrices.covariance import Covariance
from kullback.distributions.matrices.gaussian import Gaussian
from kullback.distributions.matrices.low_rank import LowRank
from kullback.engines.portable.frameworks import Array


def _low_rank(variances: Any, loadings: Any) -> Covariance | LowRank:
    (variances,) = widened(NON_NEGATIVE.checked("variances", variances))
    loadings = (
        variances[..., None][..., :0] if loadings is None else FINITE.checked("loadings", loadings)
    )
    if variances.ndim == 0 or loadings.shape[-2:-1] != variances.shape[-1:]:
        raise ValueError(
            f"variances must be (..., size) and loadings (..., size, rank), "
            f"not {tuple(variances.shape)} and {tuple(loadings.shape)}"
        )
    spread = LowRank(*widened(loadings, variances))
    singular = can_look(variances) and (variances == 0).any()
    return forms.from_low_rank("variances", *spread) if singular else spread


class MultivariateNormal:
    """A batch of normals, from NumPy arrays or PyTorch tensors. They may be singular.

    Give one of `covariance`, its lower `cholesky` factor, `precision`, each `(..., size, size)`, or
    `variances`, `(..., size)`. With `loadings` W, `(..., size, rank)`, W Wᵀ is added to the last.
    """

    def __init__(
        self,
        mean: Any,
        covariance: Any = None,
        *,
        cholesky: Any = None,
        precision: Any = None,
        variances: Any = None,
        loadings: Any = None,
    ) -> None:
        choices: dict[str, Any] = {
            "covariance": (covariance, forms.from_matrix),
            "cholesky": (cholesky, forms.from_cholesky),
            "precision": (precision, forms.from_precision),
            "variances": (variances, lambda _, x: _low_rank(x, loadings)),
        }
        names = [name for name, (value, _) in choices.items() if value is not None]
        if len(names) != 1 or (loadings is not None and variances is None):
            raise TypeError(f"give exactly one of {', '.join(choices)}; loadings go with variances")
        name, (value, read) = names[0], choices[names[0]]
        mean, spread = FINITE.checked("mean", mean), read(name, value)
        if mean.shape[-1:] != spread[0].shape[-2:-1]:
            raise ValueError(
                f"mean has shape {tuple(mean.shape)}, but {name} has size {spread[0].shape[-2]}"
            )
        batches = {"mean": mean.shape[:-1], name: spread[0].shape[:-2]}
        if isinstance(spread, LowRank):
            batches |= {"loadings": batches[name], name: spread.variances.shape[:-1]}
        self.mean, self.member = mean, Gaussian(mean, spread)
        self.batch_shape, self.event_shape = common_shape(**batches), tuple(mean.shape[-1:])
        self.arrays = [x for x in (mean, value, loadings) if hasattr(x, "dtype")]

    @property
    def covariance(self) -> Array:
        """The full matrices, `(..., size, size)`, whichever form was given."""
        return self.member.full(widened(0.0, *self.arrays[-1:])[0]).dense()

    @cached_property
    def _single(self) -> Any:
        if self.batch_shape:
            raise ValueError("only a single MultivariateNormal can be drawn from or evaluated")
        mean = numbers(self.mean)
        if (full := self.member.full(mean)).flat is None:
            return stats.multivariate_normal(mean, stats.Covariance.from_cholesky(full.factor))
        return stats.multivariate_normal(mean, full.dense(), allow_singular=True)

    def logpdf(self, x: Any) -> Array:
        """The log-density of a single normal at each of x, `(..., size)`."""
        return self._single.logpdf(x)

    def rvs(self, size: int = 1, random_state: Any = 0) -> Array:
        """`size` draws from a single normal. `random_state` is a seed or a NumPy generator."""
        return self._single.rvs(size, random_state)


class Mixture:
    """A mixture of single distributions from SciPy or PyTorch, all of one dimension.

    `weights` are non-negative, need not sum to 1, and are equal by default.
    """

    batch_shape = ()

    def __init__(self, components: Sequence[Any], weights: Any = None) -> None:
        self.components = list(components)
        objects.require_distributions(
            **{f"components[{i}]": x for i, x in enumerate(self.components)}
        )
        kinds = {(objects.event_shape(x), objects.is_discrete(x)) for x in self.components}
        if len(kinds) != 1 or any(map(objects.batch_shape, self.components)):
            raise ValueError(
                "components must be one or more single distributions of one dimension, "
                "all discrete or all continuous"
            )
        self.event_shape, self.is_discrete = kinds.pop()
        weights = np.ones(len(self.components)) if weights is None else weights
        weights = checked_weights("weights", weights, len(self.components))
        self.weights, self.arrays = weights / weights.sum(), objects.arrays_of(self.components)

    def logpdf(self, x: Any) -> Array:
        """The log-density, or log-probability, at each draw in x."""
        x = np.asarray(x, float)
        rows = x.reshape(-1, *self.event_shape)
        logs = [numbers(draws.log_density(part, rows)) for part in self.components]
        mixed = special.logsumexp(logs, axis=0, b=self.weights[:, None])
        return mixed.reshape(x.shape[: x.ndim - len(self.event_shape)])

    def rvs(self, size: int = 1, random_state: Any = 0) -> Array:
        """`size` draws, one to a row. `random_state` is a seed or a NumPy generator."""
        generator = np.random.default_rng(random_state)
        counts = zip(self.components, generator.multinomial(size, self.weights), strict=True)
        parts = [numbers(draws.draw(part, count, generator)) for part, count in counts if count]
        return generator.permutation(np.concatenate(parts))
