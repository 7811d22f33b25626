"""Some members of a batch of one-dimensional distributions, as pieces."""

from collections.abc import Callable
from dataclasses import replace
from math import inf, pi, prod
from typing import Any

import numpy as np
from scipy import stats

from kullback.distributions import members, objects, tables
from kullback.distributions.classics import Classic, classic, is_random_variable, is_scipys
from kullback.distributions.families.family import Member
from kullback.distributions.formulas import Floats, numbers, widened
from kullback.distributions.line.locating import QUARTILES, located
from kullback.distributions.line.pieces import Indices, LogDensity, Piece
from kullback.distributions.line.tails import WITHOUT_UNDERFLOW
from kullback.engines.portable import frameworks

_SHIFTED_BY_LOC = ("Normal", "Laplace", "Cauchy", "StudentT", "Gumbel")
_LARGE = 1e4  # from here on, the libraries' log-densities lose digits that matter


def whole_batch(shape: tuple[int, ...] = ()) -> Indices:
    """An index of members has a row for each axis of their batch, and a column for each of them."""
    return np.indices(shape).reshape(len(shape), prod(shape))


def own_index(index: Indices, shape: tuple[int, ...]) -> tuple[Indices, ...]:
    """Where, in a batch of this shape, an index of a broadcast batch falls."""
    return tuple(i % size for i, size in zip(index[len(index) - len(shape) :], shape, strict=True))


def _picked(x: Any, index: Indices) -> Floats:
    x = numbers(x)
    return x[own_index(index, x.shape)] if x.ndim else x.repeat(index.shape[1])


def law_of(dist: Any, index: Indices, tracked: bool = False) -> list[Piece]:
    """With `tracked`, PyTorch's log-densities are tensors that carry their gradients."""
    if objects.is_torch(dist):
        return _torch_law(dist, index, tracked)
    if parts := classic(dist):
        return [_classic(parts, index)]
    if hasattr(dist, "pieces"):
        return dist.pieces(index, tracked)
    if hasattr(dist, "components"):
        return _mixed([law_of(x, index, tracked) for x in dist.components], np.log(dist.weights))
    kind = objects.kind_of(dist)
    if kind == "gaussian_kde":
        width = float(np.sqrt(dist.covariance[0, 0]))
        peaks = np.unique(np.round(dist.dataset / (4 * width))) * (4 * width), width
        return [_piece(_flatly(dist.logpdf), index, (-inf, inf), False, peaks=peaks)]
    if kind == "multivariate_normal":
        return law_of(stats.norm(dist.mean[0], np.sqrt(dist.cov[0, 0])), index)
    if kind == "multivariate_t":
        return law_of(stats.t(dist.df, dist.loc[0], np.sqrt(dist.shape[0, 0])), index)
    if not is_random_variable(dist):
        raise TypeError(f"a {kind} does not say where its support lies, so it cannot be integrated")
    return [_random_variable(dist, index)]


def _mixed(laws: list[list[Piece]], log_weights: Any) -> list[Piece]:
    return [
        replace(piece, log_factor=sum(widened(piece.log_factor, log_weight)))
        for law, log_weight in zip(laws, log_weights, strict=True)
        for piece in law
        if log_weight.max() > -inf
    ]


def _piece(
    log_density: LogDensity,
    index: Indices,
    support: Any,
    discrete: bool,
    loc: Any = 0.0,
    scale: Any = 1.0,
    *,
    quantiles: LogDensity | None = None,
    peaks: tuple[Floats, float] | None = None,  # centres and a width that all members share
) -> Piece:
    zeros = np.zeros(index.shape[1])
    support, loc, scale = np.array([zeros + end for end in support]), zeros + loc, zeros + scale
    if peaks:
        centres, width = peaks[0][:, None] + zeros, peaks[1] + zeros
    else:
        quartiles: Any = quantiles and quantiles(QUARTILES + zeros, np.arange(len(zeros)))
        if quantiles is None or not np.isfinite(quartiles).all():
            quartiles = located(log_density, support, discrete)
        centres = quartiles[1:2]
        width = np.maximum((quartiles[2] - quartiles[0]) / 2, 1.0 if discrete else 1e-50)
    support += [[-0.5 * discrete], [0.5 * discrete]]
    edges = loc + scale * support
    return Piece(log_density, support, edges, centres, width, loc, scale, -np.log(scale), discrete)


def _flatly(method: Callable[..., Floats], *shapes: Floats) -> LogDensity:
    """SciPy's methods expect vectors of one length."""

    def called(z: Floats, owner: Indices) -> Floats:
        values = method(z.ravel(), *(x[owner][None].repeat(len(z), 0).ravel() for x in shapes))
        return (
            values.reshape(z.shape) if np.size(values) == z.size > 1 else np.full(z.shape, values)
        )

    return called


def _needs_own_density(member: Any, discrete: bool) -> bool:
    """Whether the family has a log-density, and the library's would cancel or is clamped."""
    if not isinstance(member, Member) or member.family.log_density is None:
        return False
    return discrete or max(numbers(x).max() for x in member.values) >= _LARGE


def _classic(parts: Classic, index: Indices) -> Piece:
    """The methods that `rv_continuous` has its subclasses define skip its costly checks."""
    *shapes, loc, scale = (_picked(x, index) for x in parts.values)
    generator, discrete = parts.generator, isinstance(parts.generator, stats.rv_discrete)
    shapes = [x.astype(float) if x.dtype.kind == "f" or not discrete else x for x in shapes]
    if _overrides_public(generator) and (loc.any() or (scale != 1).any()):
        raise TypeError(
            f"{type(generator).__name__} overrides a public density, which may give loc and scale "
            "another meaning; override _logpdf or _logpmf instead"
        )
    if hasattr(generator, "xk"):
        return _listed(generator.xk, np.log(generator.pk)[None], index, loc)

    def member(*shapes: Floats) -> Any:
        return members.of_classic(Classic(generator, dict(zip(parts.shapes, shapes, strict=True))))

    def of_family(z: Floats, owner: Indices) -> Floats:
        return member(*(x[owner] for x in shapes)).log_density(z)

    density = _flatly(
        WITHOUT_UNDERFLOW.get(parts.name) or _own_density(generator, discrete), *shapes
    )
    if parts.name == "vonmises":  # its density repeats along the line, so loc is only a phase
        phase = loc / scale.astype(float)
        return _piece(lambda z, i: density(z - phase[i], i), index, (-pi, pi), False, scale=scale)
    known: dict[str, Any] = {}
    if isinstance(generator, stats.rv_histogram):
        known["peaks"] = generator._hbins, np.diff(generator._hbins).min()
    # The inherited quantile function searches, and may sum a heavy tail term by term.
    elif type(generator)._ppf not in (stats.rv_continuous._ppf, stats.rv_discrete._ppf):
        known["quantiles"] = _flatly(generator._ppf, *shapes)
    density = of_family if _needs_own_density(member(*shapes), discrete) else density
    return _piece(density, index, generator._get_support(*shapes), discrete, loc, scale, **known)


def _overrides_public(generator: Any) -> bool:
    if is_scipys(generator):
        return False
    names = "pdf", "logpdf", "pmf", "logpmf"
    methods = (getattr(generator, name) for name in names if hasattr(generator, name))
    return not all(method.__module__.startswith("scipy.") for method in methods)


def _own_density(generator: Any, discrete: bool) -> Callable[..., Floats]:
    """The log of the density that its class was the last to define, in public or in private."""
    name = "pmf" if discrete else "pdf"
    methods = f"log{name}", name, f"_log{name}", f"_{name}"
    users = (kind for kind in type(generator).__mro__ if not kind.__module__.startswith("scipy."))
    method = next((x for kind in users for x in methods if x in vars(kind)), f"_log{name}")
    density = getattr(generator, method)
    return density if "log" in method else lambda *given: np.log(density(*given))


def _listed(outcomes: Floats, logs: Any, index: Indices, loc: Any = 0.0) -> Piece:
    """`logs` has a row for each member, or one for all."""
    if np.any(outcomes % 1):
        raise TypeError("a mixture or an expectation needs listed outcomes to be whole numbers")

    def log_density(z: Floats, owner: Indices) -> Any:
        at = np.searchsorted(outcomes, z).clip(0, len(outcomes) - 1)
        found = logs[np.tile(owner % len(logs), (len(z), 1)), at]
        return sum(widened(found, np.where(outcomes[at] == z, 0.0, -inf)))

    centres = np.unique(outcomes // 16 * 16.0).clip(outcomes[0])
    return _piece(log_density, index, outcomes[[0, -1]], True, loc, peaks=(centres, 8.0))


def _random_variable(dist: Any, index: Indices) -> Piece:
    shape, discrete = objects.batch_shape(dist), objects.is_discrete(dist)

    def by_member(method: Callable[[Floats], Any]) -> LogDensity:
        """Such an object cannot be indexed, so all of its batch is evaluated for each member."""

        def called(z: Floats, owner: Indices) -> Floats:
            values = np.empty(z.shape)
            for each in np.unique(owner):
                own = np.s_[:, owner == each]
                found = method(z[own][..., *[None] * len(shape)])
                values[own] = found[..., *own_index(index[:, each], shape)]
            return values

        return called if shape else _flatly(method)

    density = by_member(dist.logpmf if discrete else dist.logpdf)
    support = [_picked(end, index) for end in dist.support()]
    quantiles = None if discrete else by_member(dist.icdf)
    return _piece(density, index, support, discrete, quantiles=quantiles)


def _torch_law(batch: Any, index: Indices, tracked: bool) -> list[Piece]:
    import torch

    from kullback.distributions.torch_objects import picked

    def plain(x: Any) -> Any:
        return x if tracked else numbers(x)

    def chosen(batch: Any) -> Any:
        return picked(batch, own_index(index, batch.batch_shape), tracked)

    def log_chances(table: Any) -> Any:
        return plain(torch.atleast_2d(table.log_probabilities()))

    if objects.torch_family(batch) == "MixtureSameFamily":
        logs = log_chances(tables.categorical(chosen(batch.mixture_distribution))).T
        indices = (np.insert(index, len(index), k, axis=0) for k in range(len(logs)))
        return _mixed([law_of(batch.component_distribution, x, tracked) for x in indices], logs)
    dist = chosen(batch)
    if table := tables.categorical(dist):
        return [_listed(np.arange(table.values.shape[-1]), log_chances(table), index)]
    ends, discrete, loc = objects.support(dist), objects.is_discrete(dist), 0.0
    if isinstance(dist, torch.distributions.VonMises):  # its density repeats along the line
        ends = -pi, pi
    elif objects.torch_family(dist) in _SHIFTED_BY_LOC:
        loc, dist.loc = numbers(dist.loc), dist.loc - dist.loc.detach()
    of_family = _needs_own_density(members.read(dist), discrete)

    def log_density(z: Floats, owner: Indices) -> Any:
        own = picked(dist, (owner,), tracked) if dist.batch_shape else dist
        return plain(
            members.read(own).log_density(z) if of_family else own.log_prob(torch.tensor(z))
        )

    piece = _piece(log_density, index, map(numbers, ends), discrete, loc)
    moving = [x for x in ends if not discrete and frameworks.carries_gradient(x)]
    moving = [x.clip(-1e100, 1e100).expand(index.shape[1]) for x in moving if x.isfinite().any()]
    return [replace(piece, moving_ends=tuple(moving))]
