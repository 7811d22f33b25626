"""One member of a batch of one-dimensional distributions, as pieces."""

from collections.abc import Callable
from dataclasses import replace
from math import inf, pi
from typing import Any

import numpy as np
from scipy import stats

from kullback.distributions import members, objects, tables
from kullback.distributions.classics import Classic, classic, is_random_variable, is_scipys
from kullback.distributions.families.family import Member
from kullback.distributions.formulas import numbers, widened
from kullback.distributions.line.locating import located
from kullback.distributions.line.pieces import Floats, Piece
from kullback.distributions.line.tails import WITHOUT_UNDERFLOW
from kullback.engines.portable import frameworks

Index = tuple[int, ...]
_QUARTILES = np.array([0.25, 0.5, 0.75])
_SHIFTED_BY_LOC = ("Normal", "Laplace", "Cauchy", "StudentT", "Gumbel")
_LARGE = 1e4  # from here on, the libraries' log-densities lose digits that matter


def own_index(index: Index, shape: tuple[int, ...]) -> Index:
    """Where, in a batch of this shape, an index of a broadcast batch falls."""
    return tuple(
        min(i, size - 1) for i, size in zip(index[len(index) - len(shape) :], shape, strict=True)
    )


def law_of(dist: Any, index: Index = (), tracked: bool = False) -> list[Piece]:
    """With `tracked`, PyTorch's log-densities are tensors that carry their gradients."""
    if objects.is_torch(dist):
        return _torch_law(dist, own_index(index, dist.batch_shape), tracked)
    if parts := classic(dist):
        return [_classic(parts, index)]
    if hasattr(dist, "pieces"):
        return dist.pieces(tracked)
    if hasattr(dist, "components"):
        return _mixed([law_of(x, index, tracked) for x in dist.components], np.log(dist.weights))
    kind = objects.kind_of(dist)
    if kind == "gaussian_kde":
        width = float(np.sqrt(dist.covariance[0, 0]))
        centres = np.unique(np.round(dist.dataset / (4 * width))) * (4 * width)
        return [Piece(dist.logpdf, -inf, inf, centres, width)]
    if kind == "multivariate_normal":
        return law_of(stats.norm(dist.mean[0], np.sqrt(dist.cov[0, 0])))
    if kind == "multivariate_t":
        return law_of(stats.t(dist.df, dist.loc[0], np.sqrt(dist.shape[0, 0])))
    if not is_random_variable(dist):
        raise TypeError(f"a {kind} does not say where its support lies, so it cannot be integrated")
    return [_random_variable(dist, index)]


def _mixed(laws: list[list[Piece]], log_weights: Any) -> list[Piece]:
    return [
        replace(piece, log_weight=piece.log_weight + log_weight)
        for law, log_weight in zip(laws, log_weights, strict=True)
        for piece in law
        if log_weight > -inf
    ]


def _piece(
    log_density: Callable[[Floats], Any],
    support: tuple[float, float],
    discrete: bool,
    quartiles: Floats | None = None,
    **fields: Any,
) -> Piece:
    low, high = map(float, support)
    if quartiles is None or not np.isfinite(quartiles).all():
        quartiles = located(lambda z: numbers(log_density(z)), low, high, discrete)
    width = max((quartiles[2] - quartiles[0]) / 2, 1.0 if discrete else 1e-50)
    margin = discrete / 2
    return Piece(
        log_density, low - margin, high + margin, quartiles[1:2], width, discrete, **fields
    )


def _accurate(member: Any, discrete: bool) -> Callable[[Floats], Any] | None:
    """The family's own log-density, where the library's would cancel or is clamped."""
    if not isinstance(member, Member) or member.family.log_density is None:
        return None
    if not discrete and max(float(numbers(x)) for x in member.values) < _LARGE:
        return None
    return member.log_density


def _classic(parts: Classic, index: Index) -> Piece:
    """The methods that `rv_continuous` has its subclasses define skip its costly checks."""
    *shapes, loc, scale = (np.asarray(x)[own_index(index, np.shape(x))] for x in parts.values)
    generator, discrete = parts.generator, isinstance(parts.generator, stats.rv_discrete)
    shapes = [float(x) if x.dtype.kind == "f" or not discrete else x for x in shapes]
    placed: dict[str, Any] = {"loc": float(loc), "scale": float(scale)}
    if _overrides_public(generator) and (loc != 0 or scale != 1):
        raise TypeError(
            f"{type(generator).__name__} overrides a public density, which may give loc and scale "
            "another meaning; override _logpdf or _logpmf instead"
        )
    support = generator._get_support(*shapes)

    def called(method: Callable[..., Floats], z: Floats) -> Floats:
        values = method(z, *(np.full(z.shape, x) for x in shapes))
        return values if np.shape(values) == z.shape else np.broadcast_to(values, z.shape)

    if parts.name == "vonmises":  # its density repeats along the line, so loc is only a phase
        phase = placed.pop("loc") / scale
        return _piece(lambda z: called(generator._logpdf, z - phase), (-pi, pi), False, **placed)
    if hasattr(generator, "xk"):
        return _listed(generator.xk, np.log(generator.pk), float(loc))
    if isinstance(generator, stats.rv_histogram):
        bins = np.asarray(generator._hbins, float)
        width = np.diff(bins).min()
        return Piece(_own_density(generator, False), bins[0], bins[-1], bins, width, **placed)
    standard = Classic(generator, dict(zip(parts.shapes, shapes, strict=True)))
    method = WITHOUT_UNDERFLOW.get(standard.name) or _own_density(generator, discrete)
    density = _accurate(members.of_classic(standard), discrete) or (lambda z: called(method, z))
    # The inherited quantile function searches, and may sum a heavy tail term by term.
    has_quantiles = type(generator)._ppf not in (stats.rv_continuous._ppf, stats.rv_discrete._ppf)
    quartiles = called(generator._ppf, _QUARTILES) if has_quantiles else None
    return _piece(density, support, discrete, quartiles, **placed)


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


def _listed(outcomes: Any, logs: Any, loc: float = 0.0) -> Piece:
    if np.any(outcomes % 1):
        raise TypeError("a mixture or an expectation needs listed outcomes to be whole numbers")

    def log_density(z: Floats) -> Any:
        at = np.searchsorted(outcomes, z).clip(0, len(outcomes) - 1)
        return logs[at] + widened(np.where(outcomes[at] == z, 0.0, -inf), logs)[0]

    centres = np.unique(outcomes // 16 * 16.0).clip(outcomes[0])
    return Piece(log_density, outcomes[0] - 0.5, outcomes[-1] + 0.5, centres, 8.0, True, loc)


def _random_variable(dist: Any, index: Index) -> Piece:
    shape, discrete = objects.batch_shape(dist), objects.is_discrete(dist)
    index = own_index(index, shape)

    def called(method: Callable[[Floats], Any], z: Floats) -> Floats:
        return method(z.reshape(-1, *[1] * len(shape)))[:, *index]

    low, high = (np.asarray(end)[index] for end in dist.support())
    method = dist.logpmf if discrete else dist.logpdf
    quartiles = None if discrete else called(dist.icdf, _QUARTILES)
    return _piece(lambda z: called(method, z), (low, high), discrete, quartiles)


def _torch_law(batch: Any, index: Index, tracked: bool) -> list[Piece]:
    import torch

    from kullback.distributions.torch_objects import member

    def plain(x: Any) -> Any:
        return x if tracked else numbers(x)

    if objects.torch_family(batch) == "MixtureSameFamily":
        mixing = batch.mixture_distribution
        weights: Any = tables.categorical(
            member(mixing, own_index(index, mixing.batch_shape), tracked)
        )
        logs = plain(weights.log_probabilities())
        parts = [
            law_of(batch.component_distribution, (*index, k), tracked) for k in range(len(logs))
        ]
        return _mixed(parts, logs)
    dist = member(batch, index, tracked)
    if table := tables.categorical(dist):
        return [_listed(np.arange(table.values.shape[-1]), plain(table.log_probabilities()))]
    ends, discrete, loc = objects.support(dist), objects.is_discrete(dist), 0.0
    support = float(numbers(ends[0])), float(numbers(ends[1]))
    if isinstance(dist, torch.distributions.VonMises):  # its density repeats along the line
        support = -pi, pi
    elif objects.torch_family(dist) in _SHIFTED_BY_LOC:
        loc, dist.loc = float(dist.loc.detach()), dist.loc - dist.loc.detach()
    accurate = _accurate(members.read(dist), discrete)

    def log_density(z: Floats) -> Any:
        return plain(accurate(z) if accurate else dist.log_prob(torch.from_numpy(z)))

    moving = tuple(
        end for end in ends if not discrete and frameworks.carries_gradient(end) and end.isfinite()
    )
    return [_piece(log_density, support, discrete, loc=loc, moving_ends=moving)]
